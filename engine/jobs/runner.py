"""Starts jobs: in this process, in the queue of a device's runner, or on Slurm."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from engine.errors import InputError
from engine.files import output_folder
from engine.jobs.devices import place
from engine.jobs.execution import execute
from engine.jobs.job import STOP, Job
from engine.jobs.preflight import refuse_bad_input, refuse_what_cannot_fit
from engine.jobs.slurm.squeue import ENDED
from engine.jobs.store import create_job
from engine.jobs.tickets import Ticket, dismiss_idle_runners, wake_runners
from engine.jobs.warm import WarmModel
from engine.models import BUILT_IN, vocabulary_warning
from engine.recipe import Recipe, as_recipe, load_recipe, with_own_files
from engine.runs import RECIPE, Emit, checkpoint_step


class UnknownWordsWarning(UserWarning):
    """The model cannot read some of the user's words."""


def train(
    recipe: Recipe | str,
    *,
    out: str | Path | None = None,
    model: str | Path | None = None,
    steps: int | None = None,
    seed: int | None = None,
    lr: float | None = None,
    rank: int | None = None,
    watch: Sequence[str] | None = None,
    follow: Sequence[str] | None = None,
    device: str | None = None,
    on_event: Emit | None = None,
) -> dict[str, Any]:
    """Train a LoRA in this process, and give the contents of result.json, with the job's `id` and `folder`.

    Arguments override the recipe, whose `[slurm]` is ignored, and `on_event` gets each event, from `created` on.
    Raises `InputError`, and then leaves nothing, or `RunError`.
    """
    recipe = as_recipe(recipe, model=model, steps=steps, seed=seed, lr=lr, rank=rank, watch=watch, follow=follow)
    recipe = recipe.anchored(Path.cwd()).changed(slurm=None)
    _refuse(recipe, device)
    if warning := vocabulary_warning(recipe):
        warnings.warn(warning, UnknownWordsWarning, stacklevel=2)
    job, lock = create_job(recipe, out, device)
    if recipe.model.id not in BUILT_IN:
        dismiss_idle_runners(job.home)
    try:
        with lock:
            if on_event:
                on_event({"event": "created", "job": job.id, "time": job.created, "folder": str(job.folder)})
            return {**execute(job, device, WarmModel(), on_event), "id": job.id, "folder": str(job.folder)}
    except InputError:
        job.discard()
        raise


def launch(recipe: Recipe, out: str | Path | None = None, device: str | None = None) -> Job:
    """Queue a job that outlives this process and its terminal. Raises `InputError`, and then leaves nothing."""
    return launch_variants({"": recipe}, out, device)[0]


def launch_variants(variants: Mapping[str, Recipe], out: str | Path | None, device: str | None) -> list[Job]:
    """Queue all, or none. Each one's folder in `out` is named after it."""
    recipes = {name: recipe.anchored(Path.cwd()) for name, recipe in variants.items()}
    for recipe in recipes.values():
        _refuse(recipe, device)
    jobs: list[Job] = []
    try:
        with ExitStack() as held:
            for name, recipe in recipes.items():
                folder = output_folder(out) / name.replace(" ", ",") if out else None
                job, lock = create_job(recipe, folder, device, name, jobs[0].id if jobs else None)
                held.enter_context(lock)
                jobs.append(job)
            _submit(jobs, recipe)
    except BaseException:
        for job in reversed(jobs):
            job.discard()
        raise
    wake_runners(jobs[0].home)
    return jobs


def resume(job: Job, device: str | None = None) -> int:
    """Queue a stopped, failed or lost job again. Gives the step of its checkpoint, 0 if it must start afresh."""
    if not (state := job.state()).can_resume:
        raise InputError(f"job {job.id} is {state}; only a stopped, failed or lost job can be resumed")
    with job.hold():
        job, recipe = replace(job, device=device or job.device), load_recipe(job.own_folder() / RECIPE)
        _refuse(with_own_files(recipe, job.folder), job.device)
        step = checkpoint_step(job.folder)
        try:
            (job.entry / STOP).unlink(missing_ok=True)
            if job.slurm.current:  # Slurm no longer has it
                job.slurm.add(ENDED)
            job.save()
        except OSError as error:
            raise InputError(f"cannot resume job {job.id}: {error.strerror}") from None
        _submit([job], recipe)
    wake_runners(job.home)
    return step


def _refuse(recipe: Recipe, device: str | None) -> None:
    refuse_bad_input(recipe, device)
    if not recipe.slurm:  # whose machine is another
        refuse_what_cannot_fit(recipe, device)


def _submit(jobs: Sequence[Job], recipe: Recipe) -> None:
    """The jobs share a device, and what `recipe` says of where they run."""
    try:
        if recipe.slurm:
            from engine.jobs.slurm.submit import submit

            return submit(jobs, recipe.slurm)
        runners, device = place(jobs[0].device)
        for job in jobs:
            Ticket(str(job.id), runners, device, job.model).post(job.home)
        return None
    except OSError as error:
        raise InputError(f"cannot queue a job in {jobs[0].home}: {error.strerror}") from None
