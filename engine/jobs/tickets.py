"""The queue: a file for each piece of work that waits, and a runner for each device, started when there is some.

A runner holds its worker lock, a lock, for as long as it lives, and a second lock while it trains.
"""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from urllib.parse import quote

from engine.files import jobs_home, real_path, replacing
from engine.jobs.devices import visibility
from engine.jobs.locks import is_held, take, wait_for

PATH_VARIABLES = ("PHRASEBENCH_HOME", "HF_HOME", "HF_HUB_CACHE")


@dataclass(frozen=True)
class Ticket:
    name: str  # a job's id, or a request's name
    runners: list[str]  # those that may take it, best first
    device: str
    model: str
    host: str = field(default_factory=socket.gethostname)  # several machines may share a home
    time: float = field(default_factory=time.time)

    @property
    def is_job(self) -> bool:
        return self.name.isdecimal()

    def post(self, home: Path) -> None:
        (path := ticket_path(home, self.name)).parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_text(json.dumps(asdict(self)), encoding="utf-8")


def ticket_path(home: Path, name: str) -> Path:
    return home / "queue" / name


def runner_file(home: Path, runner: str, kind: str) -> Path:
    return home / "runners" / f"{quote(f'{socket.gethostname()}-{runner}', safe='')}.{kind}"


def waiting(home: Path) -> list[Ticket]:
    """This machine's, in the order of serving. Requests come first, as they are short and someone waits for them."""
    tickets = []
    for path in (home / "queue").glob("[!.]*"):
        with suppress(OSError, ValueError, TypeError):  # taken just now
            tickets.append(Ticket(**json.loads(path.read_bytes())))
    here = (ticket for ticket in tickets if ticket.host == socket.gethostname())
    return sorted(here, key=lambda ticket: (ticket.is_job, ticket.time))


def wake_runners(home: Path | None = None) -> None:
    """Start the runners that the waiting work needs. After a reboot, this is what sets the queue going again."""
    home = home or jobs_home()
    if not (tickets := waiting(home)):
        return
    with suppress(OSError), ExitStack() as stack:  # a store that cannot be written can still be read
        (home / "runners").mkdir(exist_ok=True)
        stack.enter_context(wait_for(home / "runners" / "waking"))
        named = {runner for ticket in tickets for runner in ticket.runners}
        free = {runner for runner in named if not is_held(runner_file(home, runner, "busy"))}
        alive = {runner for runner in free if is_held(runner_file(home, runner, "worker"))}
        for ticket in tickets:
            if choices := [runner for runner in ticket.runners if runner in free]:
                runner = min(choices, key=lambda runner: runner not in alive)
                if ticket.is_job:
                    free.remove(runner)
                if runner not in alive:
                    alive.add(runner)
                    _start(home, runner)


def dismiss_idle_runners(home: Path) -> None:
    """Have the runners that are not working give their memory back now."""
    for worker_lock in (home / "runners").glob(runner_file(home, "", "worker").stem + "*.worker"):
        with suppress(OSError):
            worker_lock.with_suffix(".leave").touch()


def _start(home: Path, runner: str) -> None:
    if not (worker_lock := take(runner_file(home, runner, "worker"))):
        return
    # It outlives this process's folder, so it has one of its own, and relative paths must not reach it.
    paths = {name: str(real_path(path)) for name in PATH_VARIABLES if (path := os.environ.get(name))}
    with worker_lock, runner_file(home, runner, "log").open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "engine.jobs.local.worker", str(home), runner, str(worker_lock.fileno())],
            cwd=home,
            env=os.environ | paths | visibility(runner),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[worker_lock.fileno()],
            start_new_session=True,
        )
    threading.Thread(target=process.wait, daemon=True).start()  # leave no zombie
