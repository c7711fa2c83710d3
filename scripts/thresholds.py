"""Measures the fitted values of `engine/thresholds.py` again, and prints each beside the one in use."""

import argparse
from collections.abc import Iterator, Sequence
from statistics import fmean

import diffusers
import numpy as np
import torch

from engine import thresholds
from engine.evaluation.collapse import CollapseCheck
from engine.models.base import Model
from engine.models.loading import load_model
from engine.recipe import Recipe, as_recipe
from engine.training import Setup, Trainer, TrainingContext, prepare
from engine.training.closed_form.edit import SearchFindings
from scripts.emoji import models
from scripts.emoji.judge import Judge
from scripts.emoji.world import WORLDS, World
from scripts.pocket.judge import judge

Fit = tuple[str, float, float]  # a name, the value in use, and the one measured
Samples = Sequence[tuple[float, float]]  # a measure, and the share of good pictures that goes with it

WORDS_ADDED = "red=red stripe", "green=green dot", "blue=blue dot", "square=red square"
COLLAPSING = "dot++:guidance=10", "red++:guidance=15", "circle++:guidance=10", "=stripe:guidance=8"
UNRELATED = "a harbour at dawn", "an old map"
THINGS = 6  # that are erased, and at most as many names of two words


def boundary(samples: Samples, level: float) -> float:
    """The measure that best parts the samples with at least that share of good pictures from the others."""
    values = sorted(value for value, _ in samples)
    errors = {cut: sum((value <= cut) != (share >= level) for value, share in samples) for cut in values}
    return fmean(cut for cut in values if errors[cut] == min(errors.values()))


def loaded(recipe: Recipe) -> Model:
    model = load_model(recipe, torch.device("cpu"))
    model.pipeline.set_progress_bar_config(disable=True)
    return model


def trainer_of(setup: Setup) -> Trainer:
    assert setup.recipe.train.lr
    return Trainer(TrainingContext(setup.denoiser, setup.rules, setup.pool, seed=0), setup.recipe.train.lr)


def fit_fields() -> Iterator[Fit]:
    model = loaded(as_recipe(""))
    remaining = []
    for phrase in WORDS_ADDED:
        with prepare(model, as_recipe(phrase)) as setup:
            setup.edit.apply(SearchFindings())
            remaining.append(setup.evaluator.most_remaining())
    yield "CLOSED_FORM_PARTLY", thresholds.CLOSED_FORM_PARTLY, 1 - fmean(remaining)


def fit_collapse() -> Iterator[Fit]:
    """Trains on past the point of collapse, and asks pocket's judge whether it can still read the pictures."""
    model, samples = loaded(as_recipe("")), []
    for phrase in COLLAPSING:
        with prepare(model, as_recipe(phrase)) as setup:
            trainer, check = trainer_of(setup), CollapseCheck(setup.denoiser, UNRELATED, seed=0)
            for step in range(1, 61):
                trainer.step()
                if step % 4 == 0:
                    call = model.call | {"max_sequence_length": 24, "generator": torch.Generator().manual_seed(step)}
                    seen = judge(model.pipeline(list(UNRELATED) * 8, output_type="np", **call).images)
                    share = fmean(None not in each for each in seen)
                    samples.append((fmean(check.error_ratio(UNRELATED)), share))
    yield "INTACT_RATIO", thresholds.INTACT_RATIO, min(ratio for ratio, share in samples if share < 0.9)
    yield "COLLAPSED_RATIO", thresholds.COLLAPSED_RATIO, boundary(samples, 0.5)


def fit_edits(name: str) -> Iterator[Fit]:
    """Makes edits in part, and asks the emoji judge how many pictures show them."""
    world, model = World(WORLDS / name), loaded(models.recipe(name))
    stock = diffusers.DiffusionPipeline.from_pretrained(models.folder(name))
    pictures = Judge(world, stock, models.call(name), pictures=4, things=world.things[:1])
    stock.transformer, short = model.transformer, [thing for thing in world.things if " " not in thing]

    erases = []
    for thing in short[:THINGS]:
        with prepare(model, models.recipe(name, f"{thing}--")) as setup:
            for strength in (0.5, 0.6, 0.7, 0.8, 0.9, 1.0):
                setup.edit.apply(SearchFindings())
                setup.denoiser.adapter.flat.mul_(strength**0.5)  # both matrices
                counted = setup.evaluator.most_remaining()
                remnant = np.interp(counted, list(thresholds.REMNANTS.values()), list(thresholds.REMNANTS))
                erases.append((float(remnant), pictures.shown([thing], thing, None)))
    missed = {counted: remnant for remnant, counted in thresholds.REMNANTS.items()}[thresholds.MISSED]
    yield "REMNANTS, at MISSED", missed, boundary(erases, 0.9)

    writes, long = [], [thing for thing in world.things if " " in thing][:THINGS]
    for source, target in (*zip(long, short, strict=False), *zip(short, long, strict=False)):
        with prepare(model, models.recipe(name, f"{source}={target}")) as setup:
            trainer = trainer_of(setup)
            trainer.mask = setup.edit.apply(SearchFindings())
            for step in range(9):
                if step in (0, 3, 8):
                    writes.append((setup.evaluator.most_remaining(), pictures.shown([source], source, target)))
                trainer.step()
    missed = {counted: share for share, counted in thresholds.UNWRITTEN.items()}[thresholds.MISSED]
    yield "UNWRITTEN, at MISSED", missed, boundary(writes, 0.9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=("emoji", models.NARROW, models.JOINT), default="emoji", help="for edits")
    options = parser.parse_args()
    for fits in (fit_fields(), fit_collapse(), fit_edits(options.model)):
        for name, in_use, measured in fits:
            print(f"{name:22} in use {in_use:5.2f}, measured {measured:5.2f}", flush=True)


if __name__ == "__main__":
    main()
