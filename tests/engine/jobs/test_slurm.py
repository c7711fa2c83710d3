"""On the one-node Slurm that `.ci/slurm` starts, and never on a cluster of the user's."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from safetensors.numpy import load_file

from engine import train
from engine.errors import InputError
from engine.jobs.runner import launch, resume
from engine.jobs.slurm import squeue
from engine.jobs.store import State, list_jobs
from engine.jobs.sweeps import launch_sweep, ranking
from engine.recipe import as_recipe
from engine.runs.folder import checkpoint_step

CONFIGURATION = Path(os.environ.get("SLURM_CONF", os.devnull))
needs_slurm = pytest.mark.skipif(
    not CONFIGURATION.is_file() or "ClusterName=phrasebench-tests" not in CONFIGURATION.read_text(),
    reason="needs the Slurm that .ci/slurm starts, named by SLURM_CONF",
)


def recipe(phrase="red=blue", steps=2, **slurm):
    return as_recipe(phrase, steps=steps, rank=2).changed(pipeline={"num_inference_steps": 4}, slurm=slurm)


def slurm(*command):
    return subprocess.check_output(command, text=True).strip()


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(squeue, "ASK_SECONDS", 0.2)
    yield
    slurm("scancel", "--me")


def take_the_node():
    return slurm("sbatch", "--parsable", "--partition=urgent", "--exclusive", "--output=/dev/null", "--wrap=sleep 600")


@pytest.mark.slow
@needs_slurm
def test_a_sweep_is_an_array_its_phrase_stays_text_and_removing_leaves_nothing(cluster, tmp_path, home, until):
    (tmp_path / "engine.py").write_text("raise SystemExit('the wrong engine')")
    phrase = """red="it's $(touch a) `touch b` \\"; touch c" | #"""
    blocker = take_the_node()
    jobs = kept, dropped = launch_sweep(recipe(phrase), ["seed=1,2"], "out $(touch d)", "cpu")
    array = kept.slurm.current.partition("_")[0]
    assert [job.to_json()["slurm"] for job in jobs] == [f"{array}_0", f"{array}_1"]
    assert {job.state() for job in jobs} == {State.QUEUED}
    dropped.stop()
    slurm("scancel", blocker)
    until(lambda: not kept.state().is_live)
    assert [(each.job, each.state) for each in ranking(kept)] == [(kept, "done"), (dropped, "stopped")], kept.log()
    assert "touch a" in (kept.folder / "events.jsonl").read_text()
    assert {file.name for file in tmp_path.iterdir()} == {"engine.py", "home", "out $(touch d)"}

    until(lambda: not slurm("squeue", "--noheader"))
    for job in jobs:
        job.remove()
    assert [file.name for file in (home / "jobs/slurm").iterdir()] == []


@pytest.mark.slow
@needs_slurm
def test_a_job_is_preempted_runs_out_of_time_is_stopped_and_killed_and_goes_on_each_time(cluster, until):
    job = launch(recipe(steps=100_000), device="cpu")

    def goes_on_from(step):
        until(lambda: job.to_json()["step"] > step + 1 or not job.state().is_live)
        assert job.state() is State.RUNNING, job.log()

    def saved_step():
        assert checkpoint_step(job.folder) == job.result()["steps"], job.log()
        return checkpoint_step(job.folder)

    goes_on_from(0)
    blocker = take_the_node()
    until(lambda: job.state() is State.QUEUED)
    step = saved_step()
    slurm("scancel", blocker)
    until(lambda: job.to_json()["phase"] == "loading")

    slurm("scancel", "--batch", "--signal=USR2", job.slurm.current)  # as Slurm does before the time limit
    until(lambda: job.state() is not State.RUNNING)
    assert job.state() is State.QUEUED, job.log()
    job.stop()
    assert resume(job) == saved_step() == step
    goes_on_from(step)
    job.stop()
    until(lambda: not job.state().is_live)
    step = saved_step()

    events = map(json.loads, (job.folder / "events.jsonl").read_text().splitlines())
    assert [event["step"] for event in events if event["event"] == "step"] == list(range(1, step + 1))
    unbroken = Path(train(recipe(steps=step))["folder"])
    assert weights(job.folder) == weights(unbroken)

    resume(job)
    until(lambda: job.to_json()["phase"] == "loading")
    os.kill(job.to_json()["pid"], signal.SIGKILL)
    until(lambda: job.state() is State.LOST)


def weights(folder):
    return {name: weight.tobytes() for name, weight in load_file(folder / "lora.safetensors").items()}


@needs_slurm
@pytest.mark.parametrize(("settings", "cause"), [({"partition": "none", "gpus": 0}, "partition"), ({}, "gres")])
def test_slurm_s_refusal_is_passed_on_and_leaves_nothing(cluster, home, settings, cause):
    with pytest.raises(InputError, match=f"Slurm refused.*{cause}"):
        launch(recipe(**settings))
    assert [file.name for file in (home / "jobs").rglob("*")] == ["slurm"]


@pytest.mark.parametrize(
    ("settings", "cause"), [({"account": "a\ntouch b"}, r"slurm\.account"), ({}, "there is no Slurm here")]
)
def test_bad_settings_and_a_missing_slurm_are_named(monkeypatch, settings, cause):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match=cause):
        launch(recipe(**settings))
    assert list_jobs() == []
