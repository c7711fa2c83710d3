"""The jobs of this user: a numbered entry for each."""

import json
import os
import shutil
import time
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from engine.errors import InputError
from engine.files import jobs_home, output_folder, replacing
from engine.jobs import locks
from engine.jobs.job import LOCK, REMOVED, Job, State
from engine.objective.pool import load_pool
from engine.runs.folder import EVENTS, POOL, RECIPE, RUN_FILES, START

if TYPE_CHECKING:
    from engine.recipe import Recipe

__all__ = ["Job", "State", "create_job", "find_job", "list_jobs"]


def list_jobs() -> list[Job]:
    """Oldest first."""
    jobs = []
    for entry in jobs_home().glob("[0-9]*"):
        with suppress(OSError, ValueError, LookupError, TypeError):  # being made or removed just now, or damaged
            jobs.append(Job.read(entry))
    return sorted(jobs, key=lambda job: job.id)


def find_job(job_id: int) -> Job:
    try:
        return Job.read(jobs_home() / str(job_id))
    except (OSError, ValueError, LookupError, TypeError):
        raise InputError(f"there is no job {job_id}") from None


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
                    print(json.dumps({"event": "created", "job": job.id, "time": created}), file=events)
                unclaim.pop_all()
            save_recipe(_with_own_files(recipe, job.folder), job.folder / RECIPE)
            lock = undo.enter_context(locks.wait_for(entry / LOCK))
            job.save()
            undo.pop_all()
    except OSError as error:
        raise InputError(f"cannot write a run to {job.folder}: {error.strerror}") from None
    return job, lock


def _with_own_files(recipe: "Recipe", folder: Path) -> "Recipe":
    """With copies in `folder`, so that the run outlasts whatever becomes of the files that it was given."""
    if pool := recipe.train.prompts:
        with replacing(folder / POOL, like=Path(pool)) as draft:
            draft.write_text(json.dumps(load_pool(pool), ensure_ascii=False, indent=0), encoding="utf-8")
    if start := recipe.train.start:
        with replacing(folder / START, like=Path(start)) as draft:
            shutil.copyfile(start, draft)
    return recipe.changed(prompts=pool and str(folder / POOL), start=start and str(folder / START))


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
