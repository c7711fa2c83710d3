"""Seconds until 90% of the stock pipeline's pictures show an edit: ours against the published recipe."""

import argparse
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, geometric_mean
from tempfile import TemporaryDirectory

import torch

from benchmarks.baseline import Baseline
from benchmarks.edits import EDITS, Edit, is_shown, share_kept
from benchmarks.small_models import small_model
from engine.errors import RunError
from engine.language import parse_phrase
from engine.models.base import Model
from engine.models.loading import load_model
from engine.objective.pool import load_pool
from engine.recipe import Recipe, as_recipe
from engine.runs.events import Event
from engine.training.run import run_training

STEP_LIMIT = 400
LOOK_EVERY = 1.2  # pictures are judged each time the step count has grown by this factor


class Shown(Exception):
    """Ends a run from inside."""


@dataclass
class Race:
    """A clock that stands still while pictures are judged."""

    model: Model
    edit: Edit
    seconds: float = 0.0
    steps: int = 0
    shown: bool = False
    kept: float = 0.0

    def __post_init__(self) -> None:
        self._next_look, self._resumed = 1, time.perf_counter()

    def after_step(self) -> None:
        self.steps += 1
        if self.steps >= self._next_look:
            self.look(last=self.steps == STEP_LIMIT)

    def look(self, last: bool) -> None:
        self.seconds += time.perf_counter() - self._resumed
        self.shown = is_shown(self.model, self.edit)
        if self.shown or last:
            self.kept = share_kept(self.model, self.edit)
            raise Shown
        self._next_look, self._resumed = min(math.ceil(self.steps * LOOK_EVERY), STEP_LIMIT), time.perf_counter()


def race_ours(recipe: Recipe, edit: Edit) -> Race:
    """A whole default run: encoding, probes and events count."""
    model = load_model(recipe, torch.device("cpu"))
    with TemporaryDirectory() as folder, suppress(Shown, RunError):
        race = Race(model, edit)

        def on_event(event: Event) -> None:
            if event["event"] == "step":
                race.after_step()
            elif event.get("phase") == "drawing":  # it has stopped by itself, with the adapter that a user would get
                race.look(last=True)

        run_training(model, recipe, Path(folder), on_event)
    return race


def race_baseline(recipe: Recipe, edit: Edit) -> Race:
    model, settings = load_model(recipe, torch.device("cpu")), recipe.train
    assert settings.lr
    assert settings.rank
    race = Race(model, edit)
    baseline = Baseline(model, parse_phrase(edit.phrase), load_pool(), settings.lr, settings.rank, settings.seed)
    with suppress(Shown):
        while True:
            baseline.step()
            race.after_step()
    return race


@dataclass(frozen=True)
class Score:
    """Of one side at one rate, over all edits and seeds."""

    rate: float
    races: list[Race]

    @property
    def seconds(self) -> float:
        return geometric_mean(race.seconds for race in self.races)

    @property
    def kept(self) -> float:
        return fmean(race.kept for race in self.races)

    @property
    def misses(self) -> int:
        """A race that never showed the edit counts for the time that it ran, which flatters it."""
        return sum(not race.shown for race in self.races)

    def __str__(self) -> str:
        steps = geometric_mean(race.steps for race in self.races)
        return (
            f"at {self.rate:g}: {self.seconds:.2f} s, {steps:.0f} steps, {self.kept:.0%} kept, {self.misses} not shown"
        )


def compare(title: str, ours: Score, theirs: Score) -> None:
    print(f"{title}: {theirs.seconds / ours.seconds:.1f}×; ours {ours}; baseline {theirs}")
    for edit in EDITS:
        mine, other = (Score(side.rate, [race for race in side.races if race.edit is edit]) for side in (ours, theirs))
        print(f"  {edit.phrase:22}{other.seconds / mine.seconds:5.1f}×  ours {mine}; baseline {other}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="pocket", help="pocket, wide or deep")
    parser.add_argument(
        "--rates", type=float, nargs="+", default=[1e-3, 3e-3, 1e-2], help="the first is the common one"
    )
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    base = as_recipe("", model=small_model(options.model), rank=8)

    def score(race: Callable[[Recipe, Edit], Race], rate: float) -> Score:
        seeds = range(options.seeds)
        result = Score(rate, [race(base.changed(phrase=e.phrase, seed=s, lr=rate), e) for e in EDITS for s in seeds])
        print(race.__name__, result, flush=True)
        return result

    race_ours(base.changed(phrase=EDITS[0].phrase), EDITS[0])  # pays for lazy imports
    ours, theirs = ([score(race, rate) for rate in options.rates] for race in (race_ours, race_baseline))
    compare("Same rate", ours[0], theirs[0])
    compare(
        "Each side's best", *(min(side, key=lambda score: (score.misses, score.seconds)) for side in (ours, theirs))
    )


if __name__ == "__main__":
    main()
