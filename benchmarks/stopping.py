"""Default runs on three small models: does each stop with the edit in its pictures?"""

import time

import torch

from benchmarks.edits import EDITS, is_shown, share_kept
from benchmarks.small_models import small_model
from engine.models.loading import load_model
from engine.recipe import as_recipe
from engine.training.judging import judge
from engine.training.loop import TrainingLoop
from engine.training.setup import prepare


def main() -> None:
    torch.set_num_threads(1)  # as a run on so small a model does
    for name in ("pocket", "wide", "deep"):
        for edit in EDITS:
            recipe = as_recipe(edit.phrase, model=small_model(name))
            model = load_model(recipe, torch.device("cpu"))
            started = time.perf_counter()
            with prepare(model, recipe) as setup:
                list((loop := TrainingLoop(setup)).train())
                seconds, verdict = time.perf_counter() - started, judge(setup, loop.summary()).report.verdict
                shown, kept = is_shown(model, edit), share_kept(model, edit)
            print(
                f"{name:7}{edit.phrase:22}{loop.steps:4} steps, {seconds:.1f} s, {loop.ending}; "
                f"{'shown' if shown else 'NOT shown'}, {kept:.0%} kept; {verdict}",
                flush=True,
            )


if __name__ == "__main__":
    main()
