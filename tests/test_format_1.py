"""What version 0.1.0 (commit 47e505d) stored opens whole. `format-1` is a PHRASEBENCH_HOME that it wrote."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from engine.errors import InputError
from engine.jobs.execution import execute
from engine.jobs.store import State, find_job
from engine.jobs.warm import WarmModel
from engine.models.loading import load_model
from engine.recipe import load_recipe
from engine.training.checkpoint import VERSION, load_checkpoint, save_checkpoint
from engine.training.loop import TrainingLoop
from engine.training.setup import prepare
from workbench.app import Workbench
from workbench.app.field.history import History

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def old_home(home):
    shutil.copytree(Path(__file__).with_name("format-1"), home)


def test_a_stopped_job_goes_on_from_its_adapter_and_its_step():
    job, steps = find_job(2), []
    assert (job.state(), load_recipe(job.folder / "lora.safetensors").phrase) == (State.STOPPED, "red=blue | #")
    before = load_file(job.folder / "lora.safetensors")
    with job.hold():
        result = execute(job, "cpu", WarmModel(), lambda event: event["event"] == "step" and steps.append(event))
    assert [event["step"] for event in steps] == list(range(6, 13))
    assert (result["state"], result["steps"], result["verdict"]) == ("done", 12, "right")
    events = map(json.loads, (job.folder / "events.jsonl").read_text().splitlines())
    losses = [event["loss"] for event in events if event["event"] == "step"]
    assert len(losses) == 12
    assert losses[5] < 0.2 * losses[0]
    # Under its gradient mask no A matrix trains, so these are still the ones that it stopped with.
    after = load_file(job.folder / "lora.safetensors")
    assert {key.split(".")[-2] for key in before if not torch.equal(before[key], after[key])} == {"lora_B"}


def test_a_migrated_checkpoint_reads_back_and_a_later_version_is_refused():
    folder = find_job(2).folder
    migrated = load_checkpoint(folder, CPU)
    save_checkpoint(folder, migrated)
    again = load_checkpoint(folder, CPU)
    assert (again["version"], again["loop"]["stopper"]) == (VERSION, migrated["loop"]["stopper"])
    assert torch.equal(again["loop"]["adapter"], migrated["loop"]["adapter"])

    with safe_open(file := folder / "checkpoint.safetensors", "pt") as opened:
        header = opened.metadata()
    state = json.dumps(json.loads(header["state"]) | {"version": VERSION + 1})
    save_file(load_file(file), folder / "later", header | {"state": state})
    (folder / "later").replace(file)
    with pytest.raises(InputError, match="later Phrasebench"):
        load_checkpoint(folder, CPU)


def test_the_best_adapter_of_format_1_is_scored_again_so_that_a_worse_one_cannot_replace_it():
    folder = find_job(2).folder
    recipe, earlier = load_recipe(folder / "recipe.toml"), load_checkpoint(folder, CPU)
    with prepare(load_model(recipe, CPU), recipe, earlier["setup"]) as setup:
        earlier["loop"]["adapter"] = setup.denoiser.adapter.flat.clone()  # as if its steps had undone the edit
        earlier["loop"]["trainer"]["lr"] = 0.0
        (loop := TrainingLoop(setup)).restore(earlier["loop"])
        next(step for step in loop.train() if step.number == 10)
        assert loop.summary().kept_step == 1


async def test_the_app_opens_on_its_autosave_with_its_preferences_history_and_jobs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with (app := Workbench()).run_test(size=(120, 36)) as pilot:
        recipe = app.session.recipe()
        assert (recipe.phrase, recipe.watch) == ("red=dot|#", ["blue"])
        assert (app.theme, app.keys["train"], app.keys["try"]) == ("nord", "F11", "y")
        assert {each.phrase for each in await History(app).attempts()} >= {"red=dot", "red=blue | stripe#stripe"}
        for _ in range(600):
            if not app.jobs.table.listed:
                await pilot.pause(0.1)
        assert [row.state for row in app.jobs.table.listed] == [State.STOPPED, State.DONE]
