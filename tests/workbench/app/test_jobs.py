import asyncio
import json
import threading

import pytest
from PIL import Image

from engine.errors import InputError
from engine.jobs import runner, tickets
from engine.jobs.store import list_jobs
from engine.recipe import load_recipe
from workbench.app.jobs import launching
from workbench.plots.pictures import pairs_in


def end(job, lock, **result):
    (job.folder / "result.json").write_text(json.dumps({"steps": 10, "verdict": None, "notes": [], **result}))
    lock.close()


async def test_a_real_job_takes_its_settings_and_can_be_stopped_and_tried(workbench, folder):
    async with workbench("red=blue") as user:
        for box, text in {"#steps": "100000", "#lr": "2e-3", "#rank": "2", "#seed": "7", "#out": "run"}.items():
            await user.fill(box, text)
        await user.fill("#device", "cpu")
        await user.press("ctrl+r")
        await user.sees("training", "─ step ", "▀▀▀")
        await user.pilot.click("#stop")
        await user.sees("stopped", "LoRA ")

        await user.burst("f3", "t")
        await user.sees("× 1  red")
        await user.fill("#strength", "[/]")
        await user.burst("enter")
        await user.sees("The strength takes numbers")
        user.app.screen.query_one("#strength").value = "0.25, -0.75"
        await user.burst("down")
        await user.sees("× 0  red", "× -1  red")
        await user.burst("ctrl+s")
        await user.sees("Saved")
    with Image.open(folder / "sample-1.png") as sheet:
        at_zero, negative = pairs_in(sheet, ["0", "-1"])
    assert at_zero.frozen == at_zero.trained == negative.frozen != negative.trained
    settings = load_recipe(folder / "run" / "recipe.toml").train
    assert (settings.lr, settings.rank, settings.seed) == (2e-3, 2, 7)
    assert (folder / "run" / "lora.safetensors").exists()


@pytest.mark.parametrize(
    ("box", "text", "message"),
    [
        ("#steps", "[/]ten", "train.steps"),
        ("#model", "[/]nothing/at/all", "there is no model"),
        ("PhraseArea", "|[/]dog", "In `[/]dog`"),
    ],
)
async def test_bad_input_gives_one_message_and_loses_nothing(workbench, box, text, message):
    async with workbench("red=blue") as user:
        await user.fill(box, text)
        await user.press("ctrl+r")
        await user.sees("Cannot train", message, text)
        assert user.screen.count("Cannot train") == 1
        assert not user.app.jobs.settings.train.disabled
    assert list_jobs() == []


async def test_a_slow_launch_blocks_nothing_and_is_not_doubled(workbench, monkeypatch):
    launches, gate = [], threading.Event()

    def slow_launch(recipe, out, device):
        launches.append(recipe.phrase)
        gate.wait(60)
        raise InputError("the hub is down")

    monkeypatch.setattr(launching, "launch", slow_launch)
    async with workbench("red=blue") as user:
        await user.press("ctrl+r", "ctrl+r", *"|#")
        await user.sees("starting one…", "2 Hold the empty prompt")
        gate.set()
        await user.sees("the hub is down")
    assert launches == ["red=blue"]


async def test_unknown_words_are_named_before_a_run_for_the_chosen_model(workbench):
    async with workbench("cat=red") as user:
        await user.sees('the pocket model does not know "cat"')
        await user.fill("#model", "./a-large-model")
        await user.no_longer_sees("model does not know")


async def test_jobs_from_elsewhere_are_listed_and_followed(workbench, staged_job):
    end(*staged_job("red--", steps=10), state="failed", error="[/]it \x1b[1mdiverged")
    async with workbench() as user:
        await user.sees("failed", "✘ [/]it diverged")
        job, lock = staged_job("[b]猫++", steps=10)
        await user.sees("[b]猫++", "training", "25%", "0:30")
        assert user.screen.index("training") < user.screen.index("failed")
        assert "it diverged" in user.screen

        await user.press("ctrl+t")
        await user.sees("job 1 is not running")
        user.app.clear_notifications()
        await user.press("f3", "up")
        await user.sees("1 [b]猫++", "step 10")
        await user.press("ctrl+t")
        await user.sees("stopping")
        assert job.stop_requested

        end(job, lock, state="done", verdict="needs help", notes=['"dot" drifted'], ending="it stalled", kept_step=5)
        await user.sees("100%", "▲ needs help   it stalled; kept step 5", '"dot" drifted')
        for each in list_jobs():
            each.remove()
        await user.sees("No jobs yet")


async def test_a_job_whose_process_died_is_lost(workbench, staged_job):
    _, lock = staged_job("red--", steps=3)
    async with workbench() as user:
        await user.sees("training")
        lock.close()
        await user.sees("lost", "went away")


async def test_nothing_is_repainted_while_nothing_changes(workbench, staged_job, monkeypatch):
    staged_job("red--", steps=10)
    async with workbench() as user:
        await user.sees("step 10")
        jobs, repainted = user.app.jobs, []
        await user.pilot.pause()
        for widget in jobs.walk_children(with_self=True):
            monkeypatch.setattr(widget, "refresh", lambda *_, widget=widget, **__: repainted.append(widget))
        await asyncio.sleep(1)
        assert repainted == []


async def test_a_long_job_shows_its_true_steps_and_is_followed_again_once_resumed(workbench, staged_job, monkeypatch):
    monkeypatch.setattr(tickets, "_start", lambda home, name: None)
    job, lock = staged_job("red--", steps=1000)
    end(job, lock, state="stopped")
    async with workbench() as user:
        await user.sees("stopped", "─ step 1000")
        runner.resume(job)
        await user.sees("queued")
        await user.press("ctrl+t")
        await user.sees("stopped")
        await user.burst("f3", "r")
        await user.sees("queued", "no checkpoint")
