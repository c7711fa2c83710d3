"""What Slurm says of a job. Its word counts, as a file lock need not reach from one node to another."""

import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from engine.errors import InputError, first_line

SUBMISSIONS = "slurm"
ENDED = "ended"
ASK_SECONDS = 3  # an answer serves for this long, times the minutes since a job was sent, up to LONGEST times
LONGEST = 20
# squeue lists no job that has ended, so any other state is a way of waiting: Slurm has a dozen, and adds more.
RUNNING = ("RUNNING", "COMPLETING", "SIGNALING", "STAGE_OUT", "RESIZING")


def slurm_folder(home: Path) -> Path:
    """For submitit's scripts and logs."""
    return home / "slurm"


class Submissions:
    """A file in a job's entry: a line with Slurm's id for each submission, and one that says when that has ended."""

    def __init__(self, entry: Path) -> None:
        self._path, self._folder = entry / SUBMISSIONS, slurm_folder(entry.parent)

    @property
    def current(self) -> str | None:
        last = next(reversed(self._lines()), ENDED)
        return None if last == ENDED else last

    def add(self, line: str) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            print(line, file=file)

    def is_waiting(self) -> bool | None:
        """True while it waits, False while it runs, and None if Slurm does not have it."""
        if not (slurm_id := self.current):
            return None
        if (states := _states(self._path)) is None:
            return True  # Slurm is out of reach, and a job that may be running must not be resumed or removed
        return states[slurm_id] not in RUNNING if slurm_id in states else None

    def cancel(self) -> None:
        try:
            _slurm("scancel", str(self.current), timeout=60)
        except (OSError, subprocess.SubprocessError) as error:
            raise InputError(f"Slurm did not cancel its job {self.current}: {first_line(error)}") from None
        self.add(ENDED)

    def log(self) -> str:
        """What Slurm and submitit wrote, such as why a job was killed."""
        logs = (file for slurm_id in self._ids() for file in self._folder.glob(f"{slurm_id}_0_log.out"))
        return "".join(file.read_text(encoding="utf-8", errors="replace") for file in logs)

    def remove(self) -> None:
        for slurm_id in self._ids():
            for file in self._folder.glob(f"{slurm_id}_*"):
                file.unlink(missing_ok=True)
            # An array's script goes with its last task.
            left = list(self._folder.glob(f"{slurm_id.partition('_')[0]}_*"))
            if [file.suffix for file in left] == [".sh"]:
                left[0].unlink(missing_ok=True)
            for link in self._folder.glob(".submission_file_*"):
                if link.is_symlink() and not link.exists():
                    link.unlink(missing_ok=True)
        self._path.unlink(missing_ok=True)

    def _ids(self) -> list[str]:
        return [line for line in self._lines() if line != ENDED]

    def _lines(self) -> list[str]:
        with suppress(OSError):
            return self._path.read_text(encoding="utf-8").split()
        return []


class Answer(NamedTuple):
    time: float
    states: dict[str, str] | None  # by Slurm's id; None if it gave none


_latest = Answer(0.0, None)  # serves all jobs


def _states(submissions: Path) -> dict[str, str] | None:
    """An answer from before the job was submitted would not have it, and so is not used."""
    global _latest
    now, sent = time.time(), submissions.stat().st_mtime
    lifetime = ASK_SECONDS * min(max((now - sent) / 60, 1), LONGEST)
    if not 0 <= now - _latest.time < lifetime or sent > _latest.time - 1:
        _latest = Answer(now, _ask())
    return _latest.states


def _ask() -> dict[str, str] | None:
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        listing = _slurm("squeue", "--noheader", "--all", "--array", "--format=%i %T", f"--user={os.getuid()}")
        return dict(map(str.split, listing.splitlines()))
    return None


def _slurm(program: str, *arguments: str, timeout: int = 20) -> str:
    """Without the user's own filters, such as SQUEUE_PARTITION, which would hide a job."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith(f"{program.upper()}_")}
    return subprocess.check_output(
        [program, *arguments], env=variables, stderr=subprocess.PIPE, text=True, timeout=timeout
    )
