"""One job: an entry in the store, which points to its run's folder."""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, Self, cast

from engine.errors import InputError
from engine.files import project_path, remove_drafts, replacing
from engine.jobs import locks
from engine.jobs.events import Status
from engine.jobs.slurm.squeue import Submissions
from engine.jobs.tickets import ticket_path
from engine.runs import EVENTS, LOG, LORA, RECIPE, RESULT, RUN_FILES, START, Result, make_result, read_result

RECORD, LOCK, STOP = "job.json", "lock", "stop"
# Disk space for the result of a run that fills its disk. It is named as a draft, and so is removed with those.
RESERVE, RESERVE_BYTES = f".0.{RESULT}", 8192
REMOVED = "removed-"  # a file of this name keeps the highest id that was removed from being used again


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    STOPPED = "stopped"
    FAILED = "failed"
    LOST = "lost"  # its process, or its folder, went away without a result

    @property
    def is_live(self) -> bool:
        return self in (State.QUEUED, State.RUNNING)

    @property
    def can_resume(self) -> bool:
        return not self.is_live and self is not State.DONE


@dataclass(frozen=True)
class Job:
    entry: Path
    folder: Path
    phrase: str
    model: str
    created: float
    levels_made: int = 0  # how many folders were made for it: its own, and then those above
    device: str | None = None  # as asked for
    sweep: int | None = None  # the id of its sweep's first job
    variant: str = ""  # its values in that sweep, such as "guidance=2 seed=1"

    @classmethod
    def read(cls, entry: Path) -> Self:
        record = json.loads((entry / RECORD).read_bytes())
        job = cls(entry, Path(os.path.normpath(entry / record.pop("folder"))), **record)
        if not (entry.name.isdecimal() and isinstance(job.phrase, str) and isinstance(job.model, str)):
            raise ValueError(f"{entry} holds no job")
        return job

    def save(self) -> None:
        """The record is written anew whenever a job is resumed, so its time tells readers to look again."""
        # Relative for a run in its entry, or in one project with the store, so that those can be moved.
        moves_along = self.folder == self.entry or self.entry.is_relative_to(Path.cwd())
        record = asdict(self) | {"folder": project_path(self.folder, self.entry) if moves_along else str(self.folder)}
        del record["entry"]
        with replacing(self.entry / RECORD) as draft:
            draft.write_text(json.dumps(record), encoding="utf-8")

    @property
    def id(self) -> int:
        return int(self.entry.name)

    @property
    def home(self) -> Path:
        return self.entry.parent

    @property
    def slurm(self) -> Submissions:
        return Submissions(self.entry)

    @property
    def stop_requested(self) -> bool:
        return (self.entry / STOP).exists()

    def state(self) -> State:
        return self.outcome()[0]

    def outcome(self) -> tuple[State, Result]:
        """The state, and the result that goes with it: none while the job is live, or if it is lost."""
        # In the order of a job's life: it is locked before its ticket goes, and has a result before it is let go.
        if live := self._live_state():
            return live, {}
        if result := self.result():
            return State(result["state"]), result
        return self._live_state() or State.LOST, {}

    def result(self) -> Result | None:
        """The contents of result.json. A job that waits to be resumed still has its last."""
        with suppress(OSError, ValueError):
            return read_result(self.folder / RESULT) if self.owns_folder() else None
        return None

    def follow(self, status: Status) -> bool:
        """Bring `status` up to date, and say whether it changed."""
        return self.owns_folder() and status.follow(self.folder / EVENTS)

    def log(self) -> str:
        own = ""
        with suppress(OSError):
            own = (self.folder / LOG).read_text(encoding="utf-8", errors="replace") if self.owns_folder() else ""
        return self.slurm.log() + own

    def to_json(self) -> dict[str, Any]:
        (state, result), status = self.outcome(), Status()
        if not result:
            self.follow(status)
        is_running = state is State.RUNNING
        return {
            "id": self.id,
            "state": state,
            "step": result.get("steps", status.step),
            "folder": str(self.folder),
            "phrase": self.phrase,
            "model": self.model,
            "verdict": result.get("verdict"),
            "error": self.why_lost() if state is State.LOST else result.get("error"),
            "phase": status.phase if is_running else None,
            "progress": status.progress if is_running else None,
            "pid": self._pid() if is_running else None,
            "sweep": self.sweep,
            "slurm": self.slurm.current if state.is_live else None,
        }

    def hold(self) -> locks.Lock:
        """The lock of a job that has ended, so that nobody else resumes or removes it meanwhile."""
        try:
            lock = None if self.state().is_live else locks.take(self.entry / LOCK, patience=1)
        except OSError as error:
            raise InputError(f"cannot change job {self.id}: {error.strerror}") from None
        if lock and not self._is_waiting():
            return lock
        if lock:
            lock.close()
        raise InputError(f"job {self.id} is {self.state()}; stop it first")

    def stop(self) -> None:
        """Ask the run to save what it has, and end. One that has not begun leaves the queue."""
        if not (state := self.state()).is_live:
            raise InputError(f"job {self.id} is not running: it is {state}")
        (self.entry / STOP).touch()
        if state is State.QUEUED and (lock := locks.take(self.entry / LOCK, patience=1)):
            with lock:
                if self._is_waiting():
                    if self.slurm.current:
                        self.slurm.cancel()
                    self._ticket.unlink(missing_ok=True)
                    self.follow(status := Status())
                    self.finish(State.STOPPED, status)

    def begin(self) -> None:
        """For the lock's holder."""
        with suppress(OSError):
            (self.entry / LOCK).write_text(json.dumps({"pid": os.getpid()}), encoding="utf-8")
        (self.own_folder() / RESULT).unlink(missing_ok=True)
        for name in RUN_FILES:
            remove_drafts(self.folder / name)
        (self.folder / RESERVE).write_bytes(bytes(RESERVE_BYTES))

    def finish(self, state: State, status: Status, error: str | None = None) -> Result:
        """Write the result, and give it as it reads back."""
        text = json.dumps(make_result(state, status.step, status.seconds, status.verdict, error), indent=2) + "\n"
        try:
            if self.owns_folder():
                (self.folder / RESERVE).unlink(missing_ok=True)
                with replacing(self.folder / RESULT) as draft:
                    draft.write_text(text, encoding="utf-8")
        except OSError:
            if state is State.DONE:  # otherwise the job shows as lost, and its own error is raised
                raise
        return cast(Result, json.loads(text))

    def remove(self) -> None:
        """Forget the job, and delete the files that it wrote. Its id is not used again."""
        with self.hold():
            self._refuse_if_built_on()
            self._delete_run()
            (self.home / f"{REMOVED}{self.id}").touch()
            *lower, _ = sorted(self.home.glob(f"{REMOVED}*"), key=lambda mark: (len(mark.name), mark.name))
            for mark in lower:
                mark.unlink(missing_ok=True)
            (self.entry / RECORD).unlink(missing_ok=True)
        self.discard()

    def discard(self) -> None:
        """Leave no trace of a job that was refused."""
        self._delete_run()
        self.slurm.remove()
        for file in (self._ticket, *(self.entry / name for name in (RECORD, LOCK, STOP))):
            file.unlink(missing_ok=True)
        for folder in (*[self.folder, *self.folder.parents][: self.levels_made], self.entry):
            with suppress(OSError):  # it holds the user's own files
                folder.rmdir()

    def own_folder(self) -> Path:
        """The folder, for those who would use the run in it."""
        if not self.owns_folder():
            raise InputError(self._gone)
        return self.folder

    def owns_folder(self) -> bool:
        """False once the folder was emptied, and perhaps given to a later job."""
        with suppress(OSError, ValueError, LookupError, TypeError), (self.folder / EVENTS).open("rb") as events:
            return bool(json.loads(events.readline())["time"] == self.created)
        return False

    @property
    def _gone(self) -> str:
        return f"the run of job {self.id} is no longer in {self.folder}; if it moved, use `jobs resume DIR`"

    @property
    def _ticket(self) -> Path:
        return ticket_path(self.home, self.entry.name)

    def why_lost(self) -> str | None:
        if not self.owns_folder():
            return self._gone
        return f"{self.folder / RESULT} is damaged" if os.path.lexists(self.folder / RESULT) else None

    def _refuse_if_built_on(self) -> None:
        """A job has its own copy of the LoRA that it starts from, unless an earlier version made it."""
        lora = json.dumps(str(self.folder / LORA), ensure_ascii=False)
        for entry in (each for each in self.home.glob("[0-9]*") if each.name.isdecimal() and int(each.name) > self.id):
            with suppress(OSError, LookupError, TypeError, json.JSONDecodeError, UnicodeError):
                later = Job.read(entry)
                is_named = f"start = {lora}" in (later.folder / RECIPE).read_text("utf-8")
                if is_named and not (later.folder / START).exists() and later.state() is not State.DONE:
                    raise InputError(f"job {later.id} starts from job {self.id}'s LoRA: finish or remove that first")

    def _pid(self) -> int | None:
        with suppress(OSError, ValueError, LookupError, TypeError):
            return int(json.loads((self.entry / LOCK).read_bytes())["pid"])
        return None

    def _live_state(self) -> State | None:
        if self._ticket.exists():
            return State.QUEUED
        if locks.is_held(self.entry / LOCK):
            return State.RUNNING
        return {True: State.QUEUED, False: State.RUNNING, None: None}[self.slurm.is_waiting()]

    def _is_waiting(self) -> bool:
        return self._ticket.exists() or bool(self.slurm.is_waiting())

    def _delete_run(self) -> None:
        # The events go last, as they show whose the other files are.
        names = sorted(RUN_FILES, key=EVENTS.__eq__) if self.owns_folder() else []
        try:
            for name in names:
                remove_drafts(self.folder / name)
                (self.folder / name).unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"cannot remove {error.filename}: {error.strerror}") from None
