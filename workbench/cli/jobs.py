"""`jobs` and its subcommands."""

import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.cells import cell_len

from workbench.cli.output import AsJson, Device, complain, print_json, stdout
from workbench.text import one_line, plain

if TYPE_CHECKING:
    from engine.jobs.store import Job

STOP_WAIT = 30  # seconds

jobs = typer.Typer(rich_markup_mode=None)
JobId = Annotated[int, typer.Argument(metavar="ID")]
JobIds = Annotated[list[int], typer.Argument(metavar="ID...")]


@jobs.callback(invoke_without_command=True)
def list_all(context: typer.Context, as_json: AsJson = False) -> None:
    """List, stop, resume and remove jobs."""
    if context.invoked_subcommand:
        return
    from engine.jobs.devices import read_gpus
    from engine.jobs.store import list_jobs
    from engine.jobs.tickets import wake_runners

    wake_runners()
    records = [job.to_json() for job in list_jobs()]
    if as_json:
        for record in records:
            print_json(record)
    elif not records:
        stdout.print("No jobs yet. Start one with: phrasebench train 'red=blue'")
    else:
        print_table(("id", "state", "step", "verdict", "phrase", "model", "folder"), map(_row, records))
        for record in records:
            if record["error"]:
                print(f"job {record['id']} {record['state']}: {one_line(record['error'], 200)}")
        for index, gpu in enumerate(read_gpus()):
            load = "" if gpu.load is None else f", {gpu.load:.0%} load"
            print(f"cuda:{index} {gpu.name}: {gpu.used / 2**30:.1f} of {gpu.total / 2**30:.0f} GiB{load}")


@jobs.command()
def stop(job_ids: JobIds) -> None:
    """Stop jobs, keeping what they have trained."""
    chosen, deadline = _find(job_ids), time.monotonic() + STOP_WAIT
    for job in sorted(chosen, key=lambda job: job.state().is_live):  # a refusal comes before any change
        job.stop()
    for job in chosen:
        while job.state().is_live and time.monotonic() < deadline:
            time.sleep(0.05)
        if (state := job.state()).is_live:
            complain("warning", f"job {job.id} was asked to stop, and is still busy")
        else:
            stdout.print(f"job {job.id} is {state}")


@jobs.command()
def resume(
    runs: Annotated[list[str], typer.Argument(metavar="ID|DIR...", help="Jobs, or the folders of runs that moved.")],
    device: Device = None,
    wait: Annotated[bool, typer.Option("--wait", help="Show progress until they end.")] = False,
) -> None:
    """Queue stopped, failed or lost jobs, to go on from their checkpoints."""
    from engine.jobs import runner
    from engine.jobs.store import find_job, job_of
    from workbench.cli.progress import print_ending, wait_for

    found = dict.fromkeys(find_job(int(run)) if run.isdecimal() else job_of(run) for run in runs)
    chosen = sorted(found, key=lambda job: job.state().can_resume)  # a refusal comes before any change
    for job in chosen:
        step = runner.resume(job, device)
        stdout.print(
            f"job {job.id} " + (f"goes on from step {step}" if step else "has no checkpoint, and starts afresh")
        )
    if wait:
        wait_for(chosen)
        for job in chosen:
            print_ending(job)


@jobs.command()
def logs(job_id: JobId) -> None:
    """Print what a job wrote, and how it ended."""
    (job,) = _find([job_id])
    record = job.to_json()
    stdout.print(plain(job.log()), end="")
    outcome = record["error"] or record["verdict"]
    stdout.print(plain(f"{record['state']} at step {record['step']}" + (f": {outcome}" if outcome else "")))


@jobs.command()
def rank(job_id: JobId, as_json: AsJson = False) -> None:
    """Rank the sweep that a job is part of, by edit reached and damage done."""
    print_ranking(_find([job_id])[0], as_json)


@jobs.command()
def rm(job_ids: JobIds) -> None:
    """Forget jobs and delete the files that they wrote, their LoRAs too."""
    for job in sorted(_find(job_ids), key=lambda job: (not job.state().is_live, -job.id)):
        job.remove()


def print_ranking(job: "Job", as_json: bool = False) -> None:
    from engine.jobs.sweeps import ranking

    keys = ("id", "variant", "state", "reached", "damage", "verdict", "folder")
    rows = [
        (each.job.id, each.job.variant, each.state, each.reached, each.damage, each.verdict, str(each.job.folder))
        for each in ranking(job)
    ]
    if not as_json:
        return print_table(keys, ([f"{cell:.3f}" if isinstance(cell, float) else cell for cell in row] for row in rows))
    for row in rows:
        print_json(dict(zip(keys, row, strict=True)))
    return None


def _find(job_ids: Iterable[int]) -> list["Job"]:
    from engine.jobs.store import find_job

    return [find_job(job_id) for job_id in dict.fromkeys(job_ids)]


def _row(record: dict[str, Any]) -> list[object]:
    state = record["phase"] or record["state"]
    if state == "downloading":
        state += f" {record['progress']:.0%}"
    phrase = one_line(record["phrase"], 60)
    return [record["id"], state, record["step"], record["verdict"], phrase, record["model"], record["folder"]]


def print_table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A line for each row, however narrow the terminal. Rich's table would take seconds over a thousand."""
    lines = [heading, *(["" if cell is None else plain(str(cell)).replace("\n", " ") for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print(
            "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)).rstrip()
        )
