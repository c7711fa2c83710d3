"""Runs that are stopped and go on, and a model that serves one run after another."""

import json
import shutil
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file, save_file

from engine import train
from engine.errors import InputError
from engine.evaluation.evaluator import Evaluator
from engine.jobs.store import find_job
from engine.lora.files import write_lora
from engine.models.catalog import POCKET_FOLDER
from engine.models.loading import load_model
from engine.recipe import as_recipe, load_recipe
from engine.runs.folder import checkpoint_step
from engine.training import checkpoint, previews
from engine.training.run import run_training

EVERY_KIND = "red=red stripe|#|blue%{random_prompt}|square++|dot^stripe|;golden circle|green--:mode=gem"


class Killed(BaseException):
    """Ends a run with no chance to save."""


def cold():
    return load_model(as_recipe(""), torch.device("cpu"))


def attempt(model, recipe, folder, until=None, how=KeyboardInterrupt):
    """The events of a run that ends at the step or the phase `until`."""
    events = []

    def emit(event):
        events.append(json.loads(json.dumps(event)))
        if until and until == event.get({"step": "step", "phase": "phase"}.get(event["event"])):
            raise how

    folder.mkdir(exist_ok=True)
    if until:
        with pytest.raises(how):
            run_training(model, recipe, folder, emit)
    else:
        run_training(model, recipe, folder, emit)
    return events


def curve(events):
    return [(event["step"], event["losses"]) for event in events if event["event"] == "step"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("phrase", "steps", "stops"),
    [(EVERY_KIND, 12, [1, 7, 10]), ("red=red stripe|{random_prompt}#{random_prompt}", None, [3, "saving", "judging"])],
)
def test_a_run_stopped_again_and_again_ends_bit_for_bit_like_an_unbroken_one(tmp_path, phrase, steps, stops):
    recipe, model, events = as_recipe(phrase, steps=steps), cold(), []
    unbroken = attempt(cold(), recipe, tmp_path / "whole")
    for stop in (*stops, None):
        events += attempt(model, recipe, tmp_path / "parts", stop)
        recipe = load_recipe(tmp_path / "parts/recipe.toml")
    assert curve(events) == curve(unbroken)
    assert events[-1] == unbroken[-1]
    for name in ("lora.safetensors", "grid.png", "recipe.toml"):
        assert (tmp_path / "parts" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    seconds = [event["seconds"] for event in events if event["event"] == "step"]
    assert seconds == sorted(seconds)


@pytest.mark.slow
def test_checkpoints_and_previews_change_nothing_and_a_kill_costs_only_the_last_steps(tmp_path, monkeypatch):
    recipe = as_recipe("red=red stripe|#", steps=6)
    attempt(cold(), recipe, tmp_path / "quiet")
    monkeypatch.setattr(checkpoint, "EVERY", 0)
    monkeypatch.setattr(previews, "PREVIEW_EVERY", 0)
    events = attempt(cold(), recipe, tmp_path / "busy", until=4, how=Killed)
    assert checkpoint_step(tmp_path / "busy") == 3
    assert [event["step"] for event in events if event["event"] == "preview"] == [1, 2, 3]
    assert next(event for event in events if event["event"] == "probe")["points"]["red"]["moved"] > 0.1
    assert [step for step, _ in curve(attempt(cold(), recipe, tmp_path / "busy"))] == [4, 5, 6]
    assert (tmp_path / "busy/lora.safetensors").read_bytes() == (tmp_path / "quiet/lora.safetensors").read_bytes()


def test_a_changed_recipe_or_a_damaged_checkpoint_is_refused_and_never_starts_over(tmp_path):
    recipe = as_recipe("red=blue", steps=5)
    attempt(cold(), recipe, tmp_path, until=2)
    with pytest.raises(InputError, match="was changed since"):
        attempt(cold(), recipe.changed(phrase="red=green"), tmp_path)
    file = tmp_path / "checkpoint.safetensors"
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(InputError, match="is damaged"):
        attempt(cold(), recipe, tmp_path)


@pytest.mark.parametrize("key", ["start", "prompts"])
def test_a_run_does_not_go_on_from_a_file_that_has_changed(tmp_path, key):
    file, model = tmp_path / "file", cold()
    layer = "transformer_blocks.0.attn1.to_q"

    def write(number):
        if key == "start":
            return write_lora(file, {layer: (torch.ones(1, 64), torch.full((64, 1), number / 1000))}, "")
        return file.write_text(f"a lake\na hill\n{number} trees")

    write(1)
    recipe = as_recipe("red=blue", steps=2, **{key: str(file)})
    attempt(model, recipe, tmp_path, until=1)
    write(2)
    with pytest.raises(InputError, match="file was changed since"):
        attempt(model, recipe, tmp_path)
    write(1)
    assert [step for step, _ in curve(attempt(model, recipe, tmp_path, until=2))] == [2]


def test_a_run_goes_on_with_a_model_that_has_moved_and_not_with_one_that_has_changed(tmp_path):
    def attempt_on(folder, until):
        recipe = as_recipe("red=blue", steps=3, model=folder)
        return attempt(load_model(recipe, torch.device("cpu")), recipe, tmp_path / "run", until)

    attempt_on(folder := shutil.copytree(POCKET_FOLDER, tmp_path / "model"), until=1)
    folder = folder.rename(tmp_path / "moved")
    assert [step for step, _ in curve(attempt_on(folder, until=2))] == [2]
    weights = load_file(file := folder / "transformer/diffusion_pytorch_model.safetensors")
    weights["transformer_blocks.2.attn1.to_q.weight"][-1, -1] += 0.1
    save_file(weights, file)
    with pytest.raises(InputError, match="moved was changed since"):
        attempt_on(folder, until=None)


def test_a_picture_that_cannot_be_drawn_does_not_end_the_run(tmp_path, monkeypatch):
    def fail(*_):
        raise torch.OutOfMemoryError("no room to decode")

    model = cold()
    monkeypatch.setattr(previews, "PREVIEW_EVERY", 0)
    monkeypatch.setattr(model, "decode", fail)
    verdict = attempt(model, as_recipe("red=blue", steps=3), tmp_path)[-1]
    assert verdict["verdict"] == "right"
    assert sum("no room to decode" in note for note in verdict["notes"]) == 2
    assert (tmp_path / "lora.safetensors").exists()


def test_a_stop_keeps_an_adapter_that_fails_the_collapse_check_beside_the_last_intact_one(tmp_path, monkeypatch):
    def collapse_and_stop(event):
        if event["event"] == "step" and event["step"] == 3:
            monkeypatch.setattr(Evaluator, "evaluate", lambda self: replace(evaluate(self), error_ratio=9.0))
            find_job(1).stop()

    evaluate = Evaluator.evaluate
    result = train("red=red stripe", steps=500, out=tmp_path / "run", on_event=collapse_and_stop)
    kept, rejected = (load_recipe(tmp_path / f"run/{name}.safetensors").found.steps for name in ("lora", "rejected"))
    assert (result["state"], rejected) == ("stopped", result["steps"])
    assert 1 <= kept < rejected
    assert "rejected.safetensors" in result["notes"][0]
