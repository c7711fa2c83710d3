"""Default runs on three small models: does each stop with the edit in its pictures, and what do the probes cost?"""

import time

import torch

from benchmarks.edits import EDITS, is_shown, share_kept
from benchmarks.small_models import small_model
from engine.models.loading import load_model
from engine.recipe import as_recipe
from engine.training.fitting import Fitting
from engine.training.ruling import find_affected, judge


def clock(owner: object, method: str) -> list[float]:
    """Gets the seconds that each call of the method takes."""
    work, spent = getattr(owner, method), []

    def clocked(*arguments: object, **options: object) -> object:
        started, result = time.perf_counter(), work(*arguments, **options)
        spent.append(time.perf_counter() - started)
        return result

    setattr(owner, method, clocked)
    return spent


def main() -> None:
    torch.set_num_threads(1)  # as a run on so small a model does
    for name in ("pocket", "wide", "deep"):
        for edit in EDITS:
            recipe = as_recipe(edit.phrase, model=small_model(name))
            model = load_model(recipe, torch.device("cpu"))
            started, fitting = time.perf_counter(), Fitting(model, recipe)
            inspecting, drawing = (
                clock(fitting.inspector, "inspect"),
                clock(fitting.inspector._soundness, "strangeness"),
            )
            list(fitting.train())
            whole = time.perf_counter() - started
            shares = f"probes {(sum(inspecting) - sum(drawing)) / whole:.0%}, wreck pictures {sum(drawing) / whole:.0%}"
            shown, kept = is_shown(model, edit), share_kept(model, edit)
            verdict = judge(fitting, find_affected(fitting)).report.verdict
            print(
                f"{name:7}{edit.phrase:22}{fitting.steps:4} steps, {fitting.ending}; {shares}; "
                f"{'shown' if shown else 'NOT shown'}, {kept:.0%} kept; {verdict}",
                flush=True,
            )


if __name__ == "__main__":
    main()
