"""However a run is cut off, it ends like an unbroken one. Each attempt is forked from this process, which is warm."""

import json
import multiprocessing
import os
import random
import signal
import subprocess
import time
from contextlib import suppress

import pytest

from engine import train
from engine.errors import InputError, RunError
from engine.jobs import runner
from engine.jobs.execution import execute
from engine.jobs.job import STOP
from engine.jobs.store import State, create_job, find_job
from engine.jobs.warm import WarmModel
from engine.recipe import as_recipe
from engine.runs.folder import checkpoint_step
from engine.training import checkpoint

STEPS = 60
RECIPE = as_recipe("red=blue", steps=STEPS, rank=2).changed(pipeline={"num_inference_steps": 4})
FORK = multiprocessing.get_context("fork")


@pytest.fixture(scope="module")
def warm():
    return WarmModel()


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PHRASEBENCH_HOME", str(folder))
        train(RECIPE, out=folder / "run")
    return outcome(folder / "run")


@pytest.fixture(autouse=True)
def checkpoint_at_every_step(monkeypatch):
    monkeypatch.setattr(checkpoint, "EVERY", 0)


def outcome(folder):
    events = map(json.loads, (folder / "events.jsonl").read_text().splitlines())
    curve = [(event["step"], event["loss"]) for event in events if event["event"] == "step"]
    return curve, (folder / "lora.safetensors").read_bytes(), {file.name for file in folder.iterdir()} - {"log.txt"}


def new_job(out):
    job, lock = create_job(RECIPE, out)
    lock.close()
    return job


def go_on(job, warm, on_event=None):
    with job.hold():
        (job.entry / STOP).unlink(missing_ok=True)
        return execute(job, "cpu", warm, on_event)


@pytest.mark.slow
def test_kills_at_50_random_moments_lose_no_finished_work(tmp_path, warm, unbroken):
    warm.load(RECIPE, "cpu", lambda event: None)
    chance, job, kills, reached = random.Random(0), new_job(tmp_path / "0"), 0, []
    while kills < 50:
        # Counted in events and then in time, so that kills fall all over the run on a machine of any speed.
        saved, countdown, (heard, tell) = checkpoint_step(job.folder), chance.randint(1, 9), FORK.Pipe(duplex=False)
        attempt = FORK.Process(target=go_on, args=(job, warm, tell.send))
        attempt.start()
        tell.close()
        with suppress(EOFError):
            for _ in range(countdown):
                heard.recv()
        time.sleep(chance.uniform(0, 0.04))
        attempt.kill()
        attempt.join()
        if job.state() is State.DONE:
            (job.folder / "checkpoint.safetensors").unlink(missing_ok=True)  # the kill may have come just before
            assert outcome(job.folder) == unbroken
            job = new_job(tmp_path / str(kills))
            continue
        kills += 1
        assert job.state() is State.LOST
        reached.append(checkpoint_step(job.folder))
        assert reached[-1] >= max(saved, job.to_json()["step"] - 1)
    assert len(set(reached)) > 10
    go_on(job, warm)
    assert outcome(job.folder) == unbroken


def test_a_stop_a_signal_and_a_torn_line_change_nothing(tmp_path, warm, unbroken, monkeypatch):
    monkeypatch.setattr(checkpoint, "EVERY", 1000)
    job = new_job(tmp_path / "run")
    stopped = go_on(job, warm, lambda event: event.get("step", 0) >= 7 and job.stop())
    assert checkpoint_step(job.folder) == stopped["steps"] >= 7
    with pytest.raises(KeyboardInterrupt):
        go_on(job, warm, lambda event: event.get("phase") == "drawing" and signal.raise_signal(signal.SIGTERM))
    assert (job.state(), checkpoint_step(job.folder)) == (State.STOPPED, STEPS)
    with (job.folder / "events.jsonl").open("a") as events:
        events.write('{"event": "step", "st')
    assert go_on(job, warm)["steps"] == STEPS
    assert outcome(job.folder) == unbroken
    with pytest.raises(InputError, match="is done"):
        runner.resume(job)


def test_a_damaged_checkpoint_is_refused_and_not_started_over(tmp_path):
    job = new_job(tmp_path / "run")
    (job.folder / "checkpoint.safetensors").write_bytes(b"torn")
    with pytest.raises(InputError, match="damaged"):
        runner.resume(job)
    assert job.state() is State.LOST


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if os.geteuid() or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk]).returncode:
        pytest.skip("needs the right to mount a small disk")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))


@pytest.mark.slow
def test_a_full_disk_is_named_and_loses_no_finished_work(small_disk, warm, unbroken, monkeypatch):
    monkeypatch.setenv("PHRASEBENCH_HOME", str(small_disk))
    job = new_job(small_disk / "run")
    with pytest.raises(RunError):
        go_on(job, warm, lambda event: event["event"] == "step" and event["step"] == 20 and fill(small_disk))
    record = find_job(job.id).to_json()
    assert (record["state"], checkpoint_step(job.folder)) == ("failed", 19)
    assert "the disk is full" in record["error"]
    with pytest.raises(InputError, match="No space left"):
        runner.resume(job)
    (small_disk / "filler").unlink()
    go_on(job, warm)
    assert outcome(job.folder) == unbroken


@pytest.mark.slow
@pytest.mark.parametrize("phase", ["saving", "drawing", "judging"])
def test_a_disk_that_fills_after_training_deletes_nothing(small_disk, warm, unbroken, phase):
    with pytest.raises(RunError, match=r"the disk is full.*jobs resume 1"):
        train(RECIPE, out=small_disk / "run", on_event=lambda event: event.get("phase") == phase and fill(small_disk))
    assert find_job(1).state() is State.FAILED
    assert checkpoint_step(small_disk / "run") >= STEPS - 1
    assert (small_disk / "run/lora.safetensors").exists() is (phase != "saving")
    (small_disk / "filler").unlink()
    go_on(find_job(1), warm)
    assert outcome(small_disk / "run") == unbroken


def test_a_stopped_job_goes_on_after_the_one_that_it_starts_from_is_removed(warm):
    start = f"{train('dot=stripe')['folder']}/lora.safetensors"
    recipe = RECIPE.changed(start=start, steps=4)
    with pytest.raises(KeyboardInterrupt):
        train(recipe, on_event=lambda event: event.get("step") == 2 and signal.raise_signal(signal.SIGTERM))
    find_job(1).remove()
    assert go_on(find_job(2), warm)["state"] == "done"
