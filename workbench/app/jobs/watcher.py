"""Follows the jobs' folders, off the UI thread. What has ended, or only waits, costs nothing until the store stirs."""

import math
import os
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from engine.errors import InputError
from engine.files import jobs_home
from engine.jobs.events import Status
from engine.jobs.store import RECORD, Job, State, slurm_folder
from engine.jobs.sweeps import score
from engine.jobs.tickets import ticket_path, wake_runners
from engine.models import usage_lines
from engine.recipe import Recipe, load_recipe
from engine.runs import LORA, RECIPE, Result

BATCH = 50  # jobs read at a time, so that the newest of a long list show at once
SETTLE_SECONDS = 2.0  # a change to the store is several writes, and a file's time can be coarse
WAKE_SECONDS = 5.0
DAMAGED = (OSError, ValueError, LookupError, TypeError)  # or being made or removed just now


@dataclass(frozen=True, slots=True)
class JobRow:
    """A job as the list shows it."""

    job: Job
    state: State
    activity: str  # the state, or what a running job is busy with
    step: int
    done: float | None = None
    seconds_left: float | None = None
    result: Result = field(default_factory=Result)
    slurm: str | None = None  # Slurm's id, while it has the job
    score: float = -math.inf  # edit reached less damage done


class WatchedJob:
    """What is known of one job, from its start or its last resuming."""

    def __init__(self, job: Job) -> None:
        self.job, self._status, self._is_read = job, Status(), False
        self.row = self._read_row()

    @property
    def status(self) -> Status:
        """An ended job's events are read only if they are wanted."""
        if not self._is_read:
            self._is_read = True
            self.job.follow(self._status)
        return self._status

    @cached_property
    def recipe(self) -> Recipe | None:
        with suppress(InputError):
            return load_recipe(self.job.own_folder() / RECIPE)
        return None

    @property
    def lora(self) -> Path | None:
        path = self.job.folder / LORA
        return path if self.job.owns_folder() and path.is_file() else None

    @cached_property
    def usage(self) -> str:
        return usage_lines(self.recipe, self.lora) if self.recipe and self.lora else ""

    def catch_up(self) -> bool:
        """Say whether the row changed."""
        self._is_read = False
        if (row := self._read_row()) == self.row:
            return False
        if row.activity != self.row.activity:  # a run fills in its recipe's defaults
            vars(self).pop("recipe", None)
        self.row = row
        return True

    def _read_row(self) -> JobRow:
        job = self.job
        state, result = job.outcome()
        if not state.is_live:
            merit = score(result.get("reached"), result.get("damage"))
            return JobRow(
                job, state, state, result["steps"] if result else self.status.step, result=result, score=merit
            )
        status, slurm = self.status, job.slurm.current
        if state is State.QUEUED:
            return JobRow(job, state, state, status.step, slurm=slurm)
        activity = "stopping" if job.stop_requested else status.phase
        return JobRow(job, state, activity, status.step, status.progress, status.seconds_left, slurm=slurm)


class JobWatcher:
    def __init__(self) -> None:
        self.watched_jobs: dict[int, WatchedJob] = {}
        self.rows: list[JobRow] = []  # newest first, but a sweep's best first; a new list whenever one changes
        self._home = home = jobs_home()
        # A new or removed job changes the first, and one that is resumed or begins changes another.
        self._signs = [home, ticket_path(home, "any").parent, slurm_folder(home)]
        self._stamps: list[int] = []
        self._settled_at = self._wake_at = 0.0
        self._records: dict[int, int] = {}  # the time of each, which changes when the job is resumed
        self._unread: list[int] = []
        self._live: list[WatchedJob] = []

    @property
    def is_behind(self) -> bool:
        return bool(self._unread)

    @property
    def running(self) -> list[JobRow]:
        return [watched.row for watched in self._live if watched.row.state is State.RUNNING]

    def sweep_of(self, job: Job) -> list[WatchedJob]:
        """Best first."""
        return [self.watched_jobs[row.job.id] for row in self.rows if job.sweep and row.job.sweep == job.sweep]

    def catch_up(self) -> None:
        is_changing = self._is_changing()
        has_changed = self._scan() if is_changing and not self._unread else False
        for watched in self._live:
            if is_changing or watched.row.state is State.RUNNING or watched.row.slurm:
                with suppress(*DAMAGED):
                    has_changed |= watched.catch_up()
        if self._read_batch() or has_changed:
            rows = (watched.row for watched in self.watched_jobs.values())
            self.rows = sorted(rows, key=lambda row: (-(row.job.sweep or row.job.id), -row.score, row.job.id))
            self._live = [watched for watched in self.watched_jobs.values() if watched.row.state.is_live]
        if time.monotonic() > self._wake_at and any(each.row.state is State.QUEUED for each in self._live):
            self._wake_at = time.monotonic() + WAKE_SECONDS
            wake_runners(self._home)

    def _is_changing(self) -> bool:
        if (stamps := list(map(_stamp, self._signs))) != self._stamps:
            self._stamps, self._settled_at = stamps, math.inf
        return time.monotonic() < self._settled_at

    def _scan(self) -> bool:
        """Find the records that are new or changed, and say whether any has gone."""
        names: list[str] = []
        with suppress(OSError):
            names = os.listdir(self._home)  # noqa: PTH208 (paths are too slow for a thousand)
        stamps = {int(name): _stamp(f"{self._home}/{name}/{RECORD}") for name in names if name.isdecimal()}
        is_being_made = any(not stamp and _is_young(self._home / str(id)) for id, stamp in stamps.items())
        if self._settled_at == math.inf or is_being_made:
            self._settled_at = time.monotonic() + SETTLE_SECONDS
        self._unread = sorted(id for id, stamp in stamps.items() if stamp and stamp != self._records.get(id))
        self._records = stamps
        gone = [id for id in self.watched_jobs if not stamps.get(id)]
        for id in gone:
            del self.watched_jobs[id]
        return bool(gone)

    def _read_batch(self) -> bool:
        self._unread, batch = self._unread[:-BATCH], self._unread[-BATCH:]
        for id in batch:
            with suppress(*DAMAGED):
                self.watched_jobs[id] = WatchedJob(Job.read(self._home / str(id)))
        return bool(batch)


def _stamp(path: Path | str) -> int:
    try:
        return os.stat(path).st_mtime_ns  # noqa: PTH116
    except OSError:
        return 0


def _is_young(entry: Path) -> bool:
    return time.time() - _stamp(entry) / 1e9 < 60
