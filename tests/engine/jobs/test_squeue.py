"""Against a script that stands in for squeue."""

import os
import time

import pytest

from engine.jobs.slurm import squeue


@pytest.fixture
def sent(tmp_path, monkeypatch):
    script = f'#!/bin/sh\necho >> {tmp_path}/calls\n[ -n "$SQUEUE_PARTITION" ] || echo "7_0 $STATE"\n'
    (tmp_path / "squeue").write_text(script)
    (tmp_path / "squeue").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("SQUEUE_PARTITION", "other")
    monkeypatch.setattr(squeue, "_latest", squeue.Answer(0, None))
    (submissions := squeue.Submissions(tmp_path)).add("7_0")
    return submissions


WAITING = "PENDING CONFIGURING REQUEUED REQUEUE_FED REQUEUE_HOLD RESV_DEL_HOLD SPECIAL_EXIT STOPPED SUSPENDED"


@pytest.mark.parametrize("state", [*WAITING.split(), "RUNNING", "COMPLETING"])
def test_every_way_of_waiting_is_known_whatever_the_users_filters(sent, monkeypatch, state):
    monkeypatch.setenv("STATE", state)
    assert sent.is_waiting() is (state in WAITING)


@pytest.mark.parametrize(("age", "calls"), [(2, 20), (3600, 1)])
def test_a_job_that_has_long_waited_is_asked_about_less_often(sent, tmp_path, monkeypatch, age, calls):
    monkeypatch.setenv("STATE", "PENDING")
    start = int(time.time())
    os.utime(tmp_path / squeue.SUBMISSIONS, (start - age,) * 2)
    for second in range(58):
        monkeypatch.setattr(squeue.time, "time", lambda now=start + second: now)
        assert sent.is_waiting()
    assert (tmp_path / "calls").read_text().count("\n") == calls
