"""Whether default runs make their edits on a small joint-attention model, by the stock pipeline's pictures."""

import argparse
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import diffusers
import torch

from benchmarks.edits import EDITS, PICTURES, Edit
from benchmarks.small_models import joint_model
from engine.errors import RunError
from engine.models.loading import load_model
from engine.recipe import Recipe, as_recipe
from engine.runs.folder import LORA
from engine.training.run import run_training
from scripts.pocket.judge import judge
from scripts.tiny.joint import TEXT_TOKENS
from scripts.tiny.stock import load_stock


def shares(stock: Any, edit: Edit) -> tuple[float, float]:
    """Of the pictures that show the edit, and of the bystanders' that still show their own word."""
    asked, others = (list(words) * (PICTURES // len(words)) for words in (edit.prompts, edit.bystanders))
    generator = torch.Generator().manual_seed(1000)
    seen = judge(stock(asked + others, generator=generator, output_type="np", max_sequence_length=TEXT_TOKENS).images)
    kept = (word in each for word, each in zip(others, seen[len(asked) :], strict=True))
    return fmean(map(edit.shows, seen[: len(asked)])), fmean(kept)


def try_edit(recipe: Recipe, edit: Edit, folder: Path) -> str:
    stock, events = load_stock(Path(recipe.model.id)), list[Any]()
    shown_before, kept_before = shares(stock, edit)
    try:
        run_training(load_model(recipe, torch.device("cpu")), recipe, folder, events.append)
    except RunError as error:
        return f"failed: {error}"
    stock.load_lora_weights(folder / LORA)
    shown, kept = shares(stock, edit)
    last = [event for event in events if event["event"] == "step"][-1]
    return (
        f"shown {shown_before:4.0%} → {shown:4.0%}, kept {kept_before:4.0%} → {kept:4.0%}; "
        f"{last['step']:4} steps, {last['seconds']:4.1f} s, {events[-1]['verdict']}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="a new folder in which to keep each run, with its grid.png")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--edits", type=int, nargs="+", default=range(len(EDITS)), help="by number, from 0")
    options = parser.parse_args()
    diffusers.utils.logging.set_verbosity_error()  # of the borrowed autoencoder, at every load
    base = as_recipe("", model=joint_model(), seed=options.seed, pipeline={"max_sequence_length": TEXT_TOKENS})
    with TemporaryDirectory() as scratch:
        for number in options.edits:
            edit, folder = EDITS[number], (options.out or Path(scratch)) / str(number)
            folder.mkdir(parents=True)
            print(f"{edit.phrase:24}{try_edit(base.changed(phrase=edit.phrase), edit, folder)}", flush=True)


if __name__ == "__main__":
    main()
