"""Default runs on models that read English, judged by their pictures, and raced against the published recipe."""

import argparse
import math
import random
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, geometric_mean, harmonic_mean
from tempfile import TemporaryDirectory
from typing import NamedTuple, cast

import diffusers
import torch

from benchmarks.baseline import Baseline
from engine.language import parse_phrase
from engine.models.base import Model
from engine.models.loading import load_model
from engine.objective.pool import load_pool
from engine.runs.events import Event, VerdictEvent
from engine.runs.folder import LORA
from engine.sampling.text_statistics import encode_statistics
from engine.training.run import run_training
from scripts.emoji import models
from scripts.emoji.judge import Judge
from scripts.emoji.world import WORLDS, World

EDITS, SHOWN = 12, 0.95
BASELINE_RATE, BASELINE_RANK, BASELINE_STEPS = 1e-3, 8, 300
LOOK_EVERY = 1.2  # the baseline's pictures are judged each time its step count has grown by this factor


class Edit(NamedTuple):
    source: str
    target: str | None

    def __str__(self) -> str:
        return f"{self.source}={self.target}" if self.target else f"{self.source}--"


@dataclass
class Cost:
    seconds: float = 0.0
    passes: int = 0  # rows through the transformer; one with a backward pass counts as three


def edits_of(world: World, seed: int) -> list[Edit]:
    """Drawn at random: erases and writes in turn."""
    rng = random.Random(seed)
    sources = enumerate(rng.sample(world.things, EDITS))
    return [Edit(each, rng.choice([t for t in world.things if t != each]) if n % 2 else None) for n, each in sources]


@contextmanager
def counting(model: Model, cost: Cost) -> Iterator[None]:
    def count(_: object, inputs: tuple[torch.Tensor, ...]) -> None:
        cost.passes += len(inputs[0]) * (3 if torch.is_grad_enabled() else 1)

    started = time.perf_counter()
    with model.transformer.register_forward_pre_hook(count):
        yield
    cost.seconds += time.perf_counter() - started


class Bench:
    def __init__(self, name: str) -> None:
        self.name, self.world = name, World(WORLDS / name)
        self.model = self._load()
        stock = diffusers.DiffusionPipeline.from_pretrained(models.folder(name))
        self.judge = Judge(self.world, stock, models.call(name))

    @contextmanager
    def trained(self, phrase: str) -> Iterator[tuple[Cost, VerdictEvent]]:
        """A default run's cost up to its saved LoRA, and its verdict. Meanwhile the judge's pipeline has the LoRA."""
        whole, cost, events, started = Cost(), Cost(), [], time.perf_counter()

        def on_event(event: Event) -> None:
            events.append(event)
            if event.get("phase") == "drawing":
                cost.seconds, cost.passes = time.perf_counter() - started, whole.passes

        with TemporaryDirectory() as folder:
            with counting(self.model, whole):
                run_training(self.model, models.recipe(self.name, phrase), Path(folder), on_event)
            self.judge.stock.load_lora_weights(folder, weight_name=LORA)
        yield cost, cast(VerdictEvent, events[-1])
        self.judge.stock.unload_lora_weights()

    def race_baseline(self, edit: Edit) -> tuple[Cost, float]:
        """Until its pictures show the edit, whatever else it harmed. Judging them is not counted."""
        model, cost, stock = self._load(), Cost(), self.judge.stock
        baseline = Baseline(model, parse_phrase(str(edit)), load_pool(), BASELINE_RATE, BASELINE_RANK, seed=0)
        ours, stock.transformer, steps, next_look = stock.transformer, model.transformer, 0, 20
        while True:
            with counting(model, cost):
                for _ in range(next_look - steps):
                    baseline.step()
            steps, shown = next_look, self.judge.shown([edit.source], *edit)
            if shown >= SHOWN or steps == BASELINE_STEPS:
                stock.transformer = ours
                return cost, shown
            next_look = min(math.ceil(steps * LOOK_EVERY), BASELINE_STEPS)

    def _load(self) -> Model:
        return load_model(models.recipe(self.name), torch.device("cpu"))


def report_edits(bench: Bench, edits: Sequence[Edit]) -> None:
    scores, verdicts = [], []
    for edit in edits:
        with bench.trained(str(edit)) as (_, verdict):
            scores.append(score := bench.judge.score(*edit))
        verdicts.append(verdict["verdict"])
        synonyms = "" if score.synonyms is None else f", synonyms {score.synonyms:.0%}"
        print(
            f"  {edit!s:32}shown {score.shown:4.0%}, kept {score.mean_kept:.1%}, least {score.least_kept:4.0%}; "
            f"step {verdict['kept_step']}, {verdict['verdict']}{synonyms}",
            flush=True,
        )
    synonyms_shown = [score.synonyms for score in scores if score.synonyms is not None]
    print(
        f"  shown {fmean(s.shown for s in scores):.1%} (worst edit {min(s.shown for s in scores):.0%}), "
        f"kept {fmean(s.mean_kept for s in scores):.1%} (worst edit {min(s.mean_kept for s in scores):.1%}), "
        f"least kept {min(s.least_kept for s in scores):.0%}, place kept {fmean(s.place_kept for s in scores):.0%}, "
        f"recognisable {fmean(s.whole for s in scores):.0%}, synonyms {fmean(synonyms_shown):.0%}, "
        f"{verdicts.count('right')} of {len(edits)} right"
    )


def report_half(bench: Bench, seed: int) -> None:
    erased = random.Random(seed).sample(bench.world.things, len(bench.world.things))[::2]
    with bench.trained("|".join(f"{thing}--" for thing in erased)) as (cost, verdict):
        gone, kept = fmean(bench.judge.shown([each], each, None) for each in erased), bench.judge.kept(*erased)
    print(
        f"  {len(erased)} erases at once: erased {gone:.1%}, kept {fmean(kept.values()):.1%} "
        f"(least {min(kept.values()):.0%}), harmonic mean {harmonic_mean([gone, fmean(kept.values())]):.3f}; "
        f"{cost.seconds:.0f} s, step {verdict['kept_step']}, {verdict['verdict']}"
    )


def report_race(bench: Bench, edits: Sequence[Edit]) -> None:
    ours, theirs, misses = [], [], 0
    for edit in (edits[0], *edits):  # the first pays for lazy imports, and for a cold cache
        with bench.trained(str(edit)) as (cost, _):
            ours.append(cost)
    for edit, mine in zip(edits, ours := ours[1:], strict=True):
        cost, shown = bench.race_baseline(edit)
        theirs.append(cost)
        misses += shown < SHOWN
        print(f"  {edit!s:32}{mine.seconds:5.1f} s against {cost.seconds:5.1f} s, which showed {shown:.0%}", flush=True)
    for unit in ("seconds", "passes"):
        mine_, other = (geometric_mean(getattr(cost, unit) for cost in side) for side in (ours, theirs))
        print(f"  {mine_:.1f} {unit} against {other:.1f}: {other / mine_:.1f}×")
    print(f"  the baseline was stopped short of the edit {misses} times")


def report_cold(bench: Bench) -> None:
    started = time.perf_counter()
    size = len(encode_statistics(bench.model))
    print(f"  a cold cache adds {time.perf_counter() - started:.0f} s once, and takes {size / 1e6:.0f} MB")


def main() -> None:
    parts, names = ("edits", "half", "race", "cold"), ("emoji", models.JOINT, models.NARROW)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=names, default=names)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seed", type=int, default=0, help="of the choice of things")
    options = parser.parse_args()
    diffusers.utils.logging.set_verbosity_error()
    for name in options.models:
        print(name, flush=True)
        bench = Bench(name)
        edits = edits_of(bench.world, options.seed)
        if "edits" in options.parts:
            report_edits(bench, edits)
        if "half" in options.parts:
            report_half(bench, options.seed)
        if "race" in options.parts:
            report_race(bench, edits)
        if "cold" in options.parts:
            report_cold(bench)


if __name__ == "__main__":
    main()
