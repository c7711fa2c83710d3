"""Real runners. Each that gets as far as training must import torch, so a test tells a long story."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from engine import train
from engine.errors import InputError
from engine.jobs import errands
from engine.jobs.runner import launch, resume
from engine.jobs.store import State, find_job
from engine.jobs.tickets import dismiss_idle_runners, wake_runners
from engine.recipe import as_recipe
from engine.runs.folder import checkpoint_step

SHORT, ENDLESS = as_recipe("red=blue | #", steps=3), as_recipe("red++", steps=100_000)


def pid_of(job):
    return job.to_json()["pid"]


@pytest.mark.slow
def test_one_warm_runner_measures_trains_and_draws_and_a_spare_serves_while_it_is_busy(until, runners, home):
    errands.measure(SHORT, ["red"])
    (worker,) = (process for process in runners() if not process.children())
    endless, dropped, short = launch(ENDLESS), launch(SHORT), launch(SHORT)
    until(lambda: endless.to_json()["step"] >= 2)
    assert (pid_of(endless), short.state()) == (worker.pid, State.QUEUED)
    with pytest.raises(InputError, match="queued; stop it first"):
        short.remove()
    dropped.stop()
    assert dropped.state() is State.STOPPED

    errands.measure(SHORT, ["blue"])
    assert endless.state() is State.RUNNING
    endless.stop()
    until(lambda: not short.state().is_live)
    assert (endless.state(), short.state(), dropped.to_json()["step"]) == (State.STOPPED, State.DONE, 0), short.log()
    cold = Path(train(SHORT)["folder"])
    assert (short.folder / "lora.safetensors").read_bytes() == (cold / "lora.safetensors").read_bytes()

    step = resume(endless)
    assert step == checkpoint_step(endless.folder) >= 2
    until(lambda: endless.to_json()["step"] > step)
    assert pid_of(endless) == worker.pid
    endless.stop()

    pictures = {strength: errands.sample(short.folder, ["a red circle"], strength) for strength in (-1, 0, 1)}
    width, height = pictures[0].size
    frozen, trained = (
        {
            strength: picture.crop((left, 0, left + width // 2, height)).tobytes()
            for strength, picture in pictures.items()
        }
        for left in (0, width // 2)
    )
    assert set(frozen.values()) == {trained[0]}
    assert len(set(trained.values())) == 3

    until(lambda: dismiss_idle_runners(home / "jobs") or not runners())
    assert not list((home / "jobs/requests").iterdir())


def test_a_killed_job_is_lost_and_the_queue_goes_on_even_after_a_reboot(until, runners):
    first, second, third = (launch(ENDLESS) for _ in range(3))
    os.kill(until(lambda: pid_of(first)), signal.SIGKILL)
    pid = until(lambda: pid_of(second))
    assert first.state() is State.LOST

    os.killpg(os.getpgid(pid), signal.SIGKILL)
    until(lambda: second.state() is State.LOST and not runners())
    assert third.state() is State.QUEUED
    until(lambda: wake_runners() or pid_of(third))


@pytest.mark.slow
def test_a_detached_job_outlives_its_parent_and_its_folder_and_then_the_runner_leaves(tmp_path, until, runners):
    (folder := tmp_path / "here").mkdir()
    (folder / "engine.py").write_text("raise SystemExit('the wrong engine')")
    command = [sys.executable, "-P", "-m", "workbench", "train", "red=blue", "--steps", "2", "--detach"]
    environment = os.environ | {"PHRASEBENCH_HOME": "../home", "PHRASEBENCH_IDLE": "0"}
    job = find_job(int(subprocess.check_output(command, cwd=folder, env=environment)))
    subprocess.run(["rm", "-r", folder], check=True)
    until(lambda: not runners())
    assert job.state() is State.DONE, job.log()


def test_launches_that_race_share_one_runner(until, runners):
    with ThreadPoolExecutor(6) as pool:
        jobs = list(pool.map(launch, [ENDLESS] * 6))
    until(lambda: any(map(pid_of, jobs)))
    assert sorted(job.state() for job in jobs) == [State.QUEUED] * 5 + [State.RUNNING]
    assert len({os.getpgid(process.pid) for process in runners()}) == 1
