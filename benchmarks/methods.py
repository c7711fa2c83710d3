"""Which erase to use, judged from the pocket model's pictures; and what a step of each method costs."""

import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from statistics import fmean
from typing import NamedTuple

import torch

from benchmarks.edits import look
from engine.models.base import Model
from engine.models.loading import load_model
from engine.recipe import as_recipe
from engine.training.context import TrainingContext
from engine.training.loop import TrainingLoop
from engine.training.setup import prepare
from engine.training.step import Trainer
from scripts.pocket.judge import Seen

ERASES = {
    "ESD, guidance 0": "{0}--",
    "ESD, guidance 0.5": "{0}--:guidance=0.5",
    "ESD, guidance 1": "{0}--:guidance=1",
    "ESD, guidance 1, with `#`": "{0}--:guidance=1|#",
    "EA": "{0}--:mode=ea:keep={1}",
    "GEM": "{0}--:mode=gem",
    "GEM, with `#`": "{0}--:mode=gem|#",
}
PICTURES, SEEDS = 12, (0, 1)


class Concept(NamedTuple):
    word: str
    unseen: Sequence[str]  # wordings that no run trains on
    neighbours: Sequence[str]


CONCEPTS = (
    Concept("red", ["a red dotted triangle", "the square in red"], ["yellow", "blue", "green"]),
    Concept("green", ["green stripes on a circle", "the square in green"], ["blue", "yellow", "red"]),
    Concept("stripe", ["a blue triangle with stripes", "striped circle"], ["dot", "plain"]),
    Concept("circle", ["yellow circles", "a dotted circle in blue"], ["square", "triangle"]),
)


def pictures(model: Model, prompts: Sequence[str]) -> list[Seen]:
    return look(model, list(prompts) * (PICTURES // len(prompts)), seed=100)


def outcome(phrase: str, concept: Concept, seed: int) -> Iterator[float]:
    recipe = as_recipe(phrase, seed=seed)
    model = load_model(recipe, torch.device("cpu"))
    empty, started = pictures(model, [""]), time.perf_counter()
    with prepare(model, recipe) if phrase else nullcontext() as setup:
        if setup:
            list(TrainingLoop(setup).train())
        seconds = time.perf_counter() - started
        for prompts in ([concept.word], concept.unseen):  # a collapsed picture does not count as gone
            yield fmean(concept.word not in seen and None not in seen for seen in pictures(model, prompts))
        near = zip(list(concept.neighbours) * PICTURES, pictures(model, concept.neighbours), strict=False)
        yield fmean(word in seen for word, seen in near)
        yield fmean(before == after for before, after in zip(empty, pictures(model, [""]), strict=True))
    yield seconds


def step_seconds(phrase: str, steps: int = 40) -> float:
    recipe = as_recipe(phrase)
    with prepare(load_model(recipe, torch.device("cpu")), recipe) as setup:
        trainer = Trainer(TrainingContext(setup.denoiser, setup.rules, setup.pool, seed=0), 3e-3, setup.scorer)
        trainer.step()
        started = time.perf_counter()
        for _ in range(steps):
            trainer.step()
        return (time.perf_counter() - started) / steps


def main() -> None:
    torch.set_num_threads(1)  # as a run on the pocket model does
    velocity = step_seconds("red=blue")
    for phrase in ("red^blue", ";red", "red--:mode=gem"):
        print(f"a step of {phrase} takes {step_seconds(phrase) / velocity:.1f}× one of red=blue")
    print("| Method | Gone | In unseen wordings | Neighbours kept | ∅ unchanged | Seconds |")
    for name, form in {"No erase": "", **ERASES}.items():
        runs = [outcome(form.format(c.word, c.neighbours[0]), c, seed) for c in CONCEPTS for seed in SEEDS]
        *shares, seconds = map(fmean, zip(*runs, strict=True))
        print(f"| {name} |", *(f"{share:.0%} |" for share in shares), f"{seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
