"""`train`."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import engine
from engine.errors import InputError, RunError
from engine.language import read_phrase
from workbench.cli.jobs import print_ranking
from workbench.cli.output import BAD_INPUT, FAILED, Device, Follow, RecipeFile, Watch, complain
from workbench.cli.phrases import names_a_recipe, print_diagnostics

if TYPE_CHECKING:
    from engine.jobs.store import Job
    from engine.recipe import Recipe

MODEL = "pocket (the default), emoji (which reads English), a diffusers folder or a hub id."
SWEEP = "Queue a job for each value of guidance, weight, lr, seed, rank or steps, and rank them; may repeat."


def train(
    phrase: Annotated[str | None, typer.Argument(metavar="[PHRASE|FILE.toml]")] = None,
    recipe: RecipeFile = None,
    model: Annotated[str | None, typer.Option(help=MODEL)] = None,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="The run's folder; by default the job's own.")] = None,
    steps: Annotated[int | None, typer.Option(help="Exactly this many; by default, until the edit is done.")] = None,
    seed: Annotated[int | None, typer.Option(help="0 by default.")] = None,
    lr: Annotated[float | None, typer.Option(help="The learning rate; by default, chosen for the model.")] = None,
    rank: Annotated[int | None, typer.Option(help="The LoRA's rank; by default 8, or more for many words.")] = None,
    watch: Watch = None,
    follow: Follow = None,
    device: Device = None,
    sweep: Annotated[list[str] | None, typer.Option(metavar="NAME=V,V…", help=SWEEP)] = None,
    slurm: Annotated[bool | None, typer.Option(help="Send it to Slurm; by default, if the recipe has [slurm].")] = None,
    detach: Annotated[bool, typer.Option("--detach", help="Queue the job, and print the job's id.")] = False,
) -> None:
    """Train a LoRA."""
    from engine.jobs.devices import gpu_count
    from engine.jobs.runner import launch
    from engine.jobs.sweeps import launch_sweep
    from engine.models import defaults_warning, vocabulary_warning
    from engine.models.catalog import find_model
    from engine.recipe import as_recipe, load_recipe, missing_files

    if phrase is None and not recipe:
        raise InputError("give a phrase, or --recipe FILE")
    if phrase and not recipe and names_a_recipe(phrase):
        phrase, recipe = None, phrase
    base = load_recipe(recipe) if recipe else ""
    settings = as_recipe(
        base, phrase=phrase, model=model, steps=steps, seed=seed, lr=lr, rank=rank, watch=watch, follow=follow
    )
    if slurm is not None:
        settings = settings.changed(slurm=(settings.slurm or {}) if slurm else None)
    reading = read_phrase(settings.phrase)
    print_diagnostics(reading)
    if not reading.ok:
        raise typer.Exit(BAD_INPUT)
    find_model(settings.anchored(Path.cwd()).model.id)  # fetches the index that the last warning reads
    missing = missing_files(recipe) if recipe else []
    for warning in filter(None, [*missing, vocabulary_warning(settings), defaults_warning(settings)]):
        complain("warning", warning)
    if not (detach or sweep or settings.slurm):
        return _train_here(settings, out, device)
    if device and device.startswith(("cuda", "mps")) and not settings.slurm and not gpu_count():
        from engine.models.loading import choose_device

        choose_device(device)  # only torch can tell, and soon no one may be listening
    jobs = launch_sweep(settings, sweep, out, device) if sweep else [launch(settings, out, device)]
    return print(*(job.id for job in jobs), sep="\n") if detach else _see_through(jobs)


def _train_here(recipe: "Recipe", out: str | None, device: str | None) -> None:
    from engine.jobs.events import Status
    from engine.jobs.runner import UnknownWordsWarning
    from engine.jobs.store import find_job
    from engine.runs import Event
    from workbench.cli.progress import Bars, print_ending, print_folder

    warnings.simplefilter("ignore", UnknownWordsWarning)  # already said
    status, created = Status(), dict[str, Any]()

    def show(event: Event) -> None:
        if event["event"] == "created":
            return created.update(event)
        status.apply(event)
        with suppress(OSError):  # a run outlasts its terminal, and a log file's disk
            bars.show(status)
        return None

    try:
        with Bars() as bars:
            result = engine.train(recipe, out=out, device=device, on_event=show)
    except KeyboardInterrupt:
        advice = f"; go on with: phrasebench jobs resume {created['job']}" if created else ""
        complain("stopped", f"after {status.step} steps{advice}")
    except RunError as error:
        complain("error", str(error))
    else:
        return print_ending(find_job(result["id"]))
    if created:
        print_folder(Path(created["folder"]))
    raise typer.Exit(FAILED)


def _see_through(jobs: list["Job"]) -> None:
    from engine.jobs.store import State
    from workbench.cli.progress import print_ending, wait_for

    wait_for(jobs)
    if jobs[0].sweep is None:
        return print_ending(jobs[0])
    for record in (job.to_json() for job in jobs):
        if record["error"]:
            complain("error", f"job {record['id']}: {record['error']}")
    print_ranking(jobs[0])
    raise typer.Exit(0 if all(job.state() is State.DONE for job in jobs) else FAILED)
