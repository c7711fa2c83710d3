"""Shows how runs go, and how they ended."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import typer
from rich.progress import BarColumn, Progress, TextColumn

from engine.jobs.events import Status
from engine.jobs.store import Job, State
from engine.jobs.tickets import wake_runners
from engine.models import usage_lines
from engine.recipe import load_recipe
from engine.runs import LORA, REJECTED
from workbench.cli.output import FAILED, complain, stderr, stdout
from workbench.text import affected_lines, ending_text, plain, verdict_text

POLL_SECONDS = 0.25
LINE_SECONDS = 5  # between the lines that stand in for a bar in a log file


class Bars:
    """A bar for each run that is under way."""

    def __init__(self) -> None:
        columns = TextColumn("{task.description}"), BarColumn(), TextColumn("{task.fields[detail]}")
        is_log = not stderr.is_terminal
        self._bars = Progress(*columns, console=stderr, transient=True, refresh_per_second=4, disable=is_log)
        self._tasks: dict[str, Any] = {}
        self._said: dict[str, tuple[str, float]] = {}

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def show(self, status: Status, name: str = "", activity: str | None = None) -> None:
        title, detail = f"{name} {activity or status.phase}".strip(), "" if activity else _detail(status)
        said, when = self._said.get(name, ("", 0.0))
        if self._bars.disable and (title != said or (detail and time.monotonic() > when + LINE_SECONDS)):
            stderr.print(f"{title} {detail}".strip())
            self._said[name] = title, time.monotonic()
        if name not in self._tasks:
            self._tasks[name] = self._bars.add_task(title, total=None, detail="")
        total = None if status.progress is None else 1
        self._bars.update(self._tasks[name], description=title, total=total, completed=status.progress, detail=detail)

    def drop(self, name: str) -> None:
        if name in self._tasks:
            self._bars.remove_task(self._tasks.pop(name))


def wait_for(jobs: Sequence[Job]) -> None:
    """Follow queued jobs to their end. Ctrl+C stops them; a hang-up does not."""
    live = {job: Status() for job in jobs}
    try:
        with Bars() as bars:
            while live:
                wake_runners()
                for job, status in list(live.items()):
                    name, state = f"job {job.id} {job.variant}".strip(), job.state()
                    if state.is_live:
                        job.follow(status)
                        bars.show(status, name, None if state is State.RUNNING else state)
                    else:
                        del live[job]
                        bars.drop(name)
                time.sleep(POLL_SECONDS if live else 0)
    except KeyboardInterrupt:
        for job in reversed(live):  # those that wait go first, or each would start in turn
            if job.state().is_live:
                job.stop()
        complain("stopped", f"go on with: phrasebench jobs resume {' '.join(str(job.id) for job in live)}")
        raise typer.Exit(FAILED) from None


def print_ending(job: Job) -> None:
    """Exits with an error unless the job is done."""
    if result := job.result():
        steps = f"{result['steps']} step{'s' * (result['steps'] != 1)}"
        summary = f"{result['state']} after {steps} in {result['train_seconds']:.1f} s"
        stdout.print(f"{summary}: {ending}" if (ending := ending_text(result)) else summary)
        if result["verdict"]:
            stdout.print(verdict_text(result["verdict"], [*result["notes"], *affected_lines(result)]))
    if error := (result.get("error") if result else f"job {job.id} is lost: {job.why_lost() or 'it left no result'}"):
        complain("error", error)
    elif result and result["state"] == State.DONE and (job.folder / LORA).exists():
        stdout.print(plain(f"\n{usage_lines(load_recipe(job.folder / LORA), job.folder / LORA)}\n"))
    print_folder(job.folder)
    if not result or result["state"] != State.DONE:
        raise typer.Exit(FAILED)


def print_folder(folder: Path) -> None:
    if (folder / REJECTED).exists():
        stdout.print(plain(f"the adapter that failed the collapse check is {folder / REJECTED}"))
    lora = folder / LORA
    stdout.print(plain(str(lora) if lora.exists() else f"no LoRA was saved; the run's files are in {folder}"))


def _detail(status: Status) -> str:
    if status.phase == "downloading":
        return f"{status.fetched[0] / 1e6:,.0f} of {status.fetched[1] / 1e6:,.0f} MB"
    if status.phase == "indexing":
        return f"{status.indexed[0]:,} of {status.indexed[1]:,} prompts"
    detail = f"step {status.step}  loss {status.loss:.3g}" if status.step else ""
    return detail if status.seconds_left is None else f"{detail}  {status.seconds_left:.0f} s left"
