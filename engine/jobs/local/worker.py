"""A device's runner. It inherits its lock, serves the queue with the model kept loaded, and exits when idle."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from engine.errors import InputError, RunError
from engine.jobs import locks
from engine.jobs.errands import request_folder
from engine.jobs.events import Status
from engine.jobs.execution import PATIENT_PHASES, execute
from engine.jobs.job import LOCK, Job, State
from engine.jobs.local.request_handler import RequestHandler
from engine.jobs.tickets import Ticket, runner_file, ticket_path, waiting, wake_runners
from engine.jobs.warm import WarmModel
from engine.runs import LOG

IDLE_SECONDS = 120.0
POLL_SECONDS = 0.03
HEAD_START = 0.2  # for a runner that has the model loaded, where several could take the work


class Runner:
    def __init__(self, home: Path, name: str) -> None:
        self._home, self._name, self._warm = home, name, WarmModel()
        self._leave = runner_file(home, name, "leave")

    def serve(self, idle_seconds: float) -> None:
        """Also ends after work that may have left this process in a bad state: a fresh runner then takes over."""
        worked = time.monotonic()
        while True:
            tickets = [ticket for ticket in waiting(self._home) if self._name in ticket.runners]
            if not tickets and (
                not self._warm.model_id or self._leave.exists() or time.monotonic() > worked + idle_seconds
            ):
                return
            if not tickets or self._should_yield(tickets[0]) or not (lock := self._claim(tickets[0])):
                time.sleep(POLL_SECONDS)
                continue
            self._leave.unlink(missing_ok=True)
            with lock:
                if not self._work(tickets[0]):
                    return
            self._warm.tidy()
            worked = time.monotonic()

    def _should_yield(self, ticket: Ticket) -> bool:
        is_new = 0 <= time.time() - ticket.time < HEAD_START
        return is_new and len(ticket.runners) > 1 and ticket.model != self._warm.model_id

    def _folder(self, ticket: Ticket) -> Path:
        return self._home / ticket.name if ticket.is_job else request_folder(self._home, ticket.name)

    def _claim(self, ticket: Ticket) -> locks.Lock | None:
        """The work's lock, if it was this runner that took the ticket."""
        path, lock = ticket_path(self._home, ticket.name), None
        try:
            if lock := locks.take(self._folder(ticket) / LOCK):
                path.unlink()
            return lock
        except FileNotFoundError:  # another took it, or its folder has gone
            path.unlink(missing_ok=True)
            if lock:
                lock.close()
            return None

    def _work(self, ticket: Ticket) -> bool:
        """Says whether this process is still fit for more."""
        if not ticket.is_job:
            return RequestHandler(self._folder(ticket), ticket.device, self._warm).handle()
        job, status = Job.read(self._folder(ticket)), Status()
        with locks.wait_for(runner_file(self._home, self._name, "busy")), _output_to(job):
            wake_runners(self._home)  # for what was left to this one while it was idle
            with suppress(InputError, RunError, KeyboardInterrupt):  # the log and the result have them
                result = execute(job, ticket.device, self._warm, status.apply)
                return result["state"] == State.DONE or status.phase in PATIENT_PHASES
        return False


@contextmanager
def _output_to(job: Job) -> Iterator[None]:
    """Send all that this process and its libraries print to the job's log."""

    def redirect(descriptor: int) -> None:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
            os.dup2(descriptor, stream.fileno())

    own = os.dup(sys.stderr.fileno())
    if job.owns_folder():
        with suppress(OSError), (job.folder / LOG).open("ab") as log:
            redirect(log.fileno())
    try:
        yield
    finally:
        redirect(own)
        os.close(own)


def _idle_seconds() -> float:
    with suppress(KeyError, ValueError):
        return float(os.environ["PHRASEBENCH_IDLE"])
    return IDLE_SECONDS


def main(home: Path, name: str, worker_lock: int) -> None:
    """The work is done by a child, so that the queue goes on even if that is killed, say for want of memory."""
    os.nice(max(0, 10 - os.nice(0)))  # typing comes first
    if not (child := os.fork()):
        Runner(home, name).serve(_idle_seconds())
        os._exit(0)  # unloading torch would only keep the device from the next runner
    _, status = os.waitpid(child, 0)
    os.close(worker_lock)
    if os.waitstatus_to_exitcode(status) != 1:  # a fault of the runner's own would only repeat
        wake_runners(home)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
