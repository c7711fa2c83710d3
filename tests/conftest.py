import os
import signal
import time
from contextlib import suppress

import psutil
import pytest
from hypothesis import settings

# Tests run in two processes, and tiny models gain nothing from more threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("PHRASEBENCH_HOME", str(tmp_path / "home"))
    yield tmp_path / "home"
    end_runners(tmp_path / "home")


def runners_of(home):
    """The processes of the runners that serve this home."""
    mark = ["engine.jobs.local.worker", str(home.resolve() / "jobs")]
    return [process for process in psutil.process_iter(["cmdline"]) if (process.info["cmdline"] or [])[3:5] == mark]


def end_runners(home):
    if (home / "jobs/runners").exists():
        for ticket in (home / "jobs/queue").glob("*"):  # or a runner's last act could be to start another
            ticket.unlink(missing_ok=True)
        for process in runners_of(home):
            with suppress(ProcessLookupError):
                os.killpg(os.getpgid(process.pid), signal.SIGKILL)


@pytest.fixture
def until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not (outcome := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return outcome

    return wait


@pytest.fixture
def runners(home):
    return lambda: runners_of(home)
