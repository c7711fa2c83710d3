"""The jobs of this user: a numbered entry for each."""

import json
import os
import shutil
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from engine.errors import InputError
from engine.files import jobs_home, output_folder, real_path, replacing
from engine.jobs import locks
from engine.jobs.job import LOCK, RECORD, REMOVED, Job, State
from engine.jobs.slurm.squeue import slurm_folder
from engine.objective import load_pool
from engine.runs import EVENTS, POOL, RECIPE, RUN_FILES, START, CreatedEvent

if TYPE_CHECKING:
    from engine.recipe import Recipe

__all__ = ["RECORD", "Job", "State", "create_job", "find_job", "job_of", "list_jobs", "slurm_folder"]


def list_jobs() -> list[Job]:
    """Oldest first."""
    jobs = []
    for entry in jobs_home().glob("[0-9]*"):
        with suppress(
            OSError, ValueError, LookupError, TypeError, AttributeError
        ):  # being made or removed just now, or damaged
            jobs.append(Job.read(entry))
    return sorted(jobs, key=lambda job: job.id)


def find_job(job_id: int) -> Job:
    try:
        return Job.read(jobs_home() / str(job_id))
    except OSError:
        raise InputError(f"there is no job {job_id}") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"job {job_id} is damaged: {jobs_home() / str(job_id) / RECORD} cannot be read") from None


def job_of(folder: str | Path) -> Job:
    """That of the run in `folder`. If the run was moved, its job follows it, and if it has none, it gets one."""
    from engine.recipe import load_recipe

    recipe = load_recipe((folder := real_path(folder)) / RECIPE)
    try:
        with (folder / EVENTS).open("rb") as events:
            created = float(json.loads(events.readline())["time"])
    except (OSError, ValueError, LookupError, TypeError):
        raise InputError(f"{folder} holds no run: it has no readable {EVENTS}") from None
    same_time = [job for job in list_jobs() if job.created == created]
    if own := [job for job in same_time if job.folder == folder]:
        return own[0]
    if moved := [job for job in same_time if not job.owns_folder() and not job.state().is_live]:
        job = replace(moved[0], folder=folder, levels_made=0)
    else:
        job = Job(_new_entry(), folder, recipe.phrase, recipe.model.id, created)
    job.save()
    return job


def create_job(
    recipe: "Recipe", out: str | Path | None, device: str | None = None, variant: str = "", sweep: int | None = None
) -> tuple[Job, locks.Lock]:
    """A new job, and its lock: the job counts as running while any process keeps that file open.

    A `variant` without a `sweep` begins one.
    """
    from engine.recipe import save_recipe  # slow to import, and listing jobs does not need it

    folder = output_folder(out) if out else Path()
    if out and (taken := [name for name in RUN_FILES if os.path.lexists(folder / name)]):
        raise InputError(f"{folder} already holds a run ({taken[0]}); choose another folder")
    levels_made = sum(not os.path.lexists(level) for level in (folder, *folder.parents))
    created, entry = time.time(), _new_entry()
    sweep = (sweep or int(entry.name)) if variant else None
    job = Job(entry, entry / folder, recipe.phrase, recipe.model.id, created, levels_made, device, sweep, variant)
    try:
        with ExitStack() as undo:
            undo.callback(shutil.rmtree, entry, ignore_errors=True)
            undo.callback(job.discard)
            job.folder.mkdir(parents=True, exist_ok=True)
            with ExitStack() as unclaim:
                events = (job.folder / EVENTS).open("x", encoding="utf-8")  # of two racing runs, one wins
                unclaim.callback((job.folder / EVENTS).unlink)
                with events:
                    print(json.dumps(CreatedEvent(event="created", job=job.id, time=created)), file=events)
                unclaim.pop_all()
            _copy_files(recipe, job.folder)
            save_recipe(recipe, job.folder / RECIPE)
            lock = undo.enter_context(locks.wait_for(entry / LOCK))
            job.save()
            undo.pop_all()
    except OSError as error:
        raise InputError(f"cannot write a run to {job.folder}: {error.strerror}") from None
    return job, lock


def _copy_files(recipe: "Recipe", folder: Path) -> None:
    """So that the run outlasts whatever becomes of those that it was given."""
    if pool := recipe.train.prompts:
        with replacing(folder / POOL, like=Path(pool)) as draft:
            draft.write_text(json.dumps(load_pool(pool), ensure_ascii=False, indent=0), encoding="utf-8")
    if start := recipe.train.start:
        with replacing(folder / START, like=Path(start)) as draft:
            shutil.copyfile(start, draft)


def _new_entry() -> Path:
    home = jobs_home()
    try:
        home.mkdir(parents=True, exist_ok=True)
        used = (entry.name.removeprefix(REMOVED) for entry in home.iterdir())
        numbers = count(max((int(name) for name in used if name.isdecimal()), default=0) + 1)
        while True:
            with suppress(FileExistsError):  # another process took it
                (entry := home / str(next(numbers))).mkdir()
                return entry
    except OSError as error:
        raise InputError(f"cannot keep jobs in {home}: {error.strerror}; set PHRASEBENCH_HOME") from None
