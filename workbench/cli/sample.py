"""`sample`."""

import os
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from engine.errors import InputError
from workbench.cli.output import Device, complain, stderr, stdout
from workbench.text import plain


def sample(
    run: Annotated[str, typer.Argument(metavar="ID|DIR", help="A job, or a run's folder.")],
    prompts: Annotated[list[str], typer.Argument(metavar="PROMPT...")],
    strength: Annotated[float, typer.Option(help="How much of the LoRA; a negative one reverses the edit.")] = 1.0,
    seed: Annotated[int, typer.Option(help="The seed of the noise.")] = 0,
    out: Annotated[str | None, typer.Option(metavar="FILE", help="A new .png file; by default sample-N.png.")] = None,
    device: Device = None,
) -> None:
    """Draw any prompts with a run's LoRA, frozen beside trained."""
    from engine.files import replacing, user_path
    from engine.jobs import errands
    from engine.jobs.store import find_job
    from engine.recipe import load_recipe
    from engine.training.folder import LORA, RECIPE
    from engine.training.preflight import vocabulary_warning

    folder = find_job(int(run)).own_folder() if run.isdecimal() else user_path(run)
    folder = folder.parent if folder.name == LORA else folder  # which is what `train` prints last
    _free_path(out)
    recipe = load_recipe(folder / RECIPE)
    if warning := vocabulary_warning(recipe.changed(phrase="#", watch=prompts, follow=[])):
        complain("warning", warning)
    if errands.must_wait(recipe.model.id, device):
        stderr.print("waiting for the job that is training on the device")
    picture = errands.sample(folder, prompts, strength, seed, device=device, labelled=True)
    path = _free_path(out)  # anew, as another command may have drawn meanwhile
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            picture.save(draft)
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror}") from None
    stdout.print(plain(str(path)))


def _free_path(out: str | None) -> Path:
    from engine.files import output_folder

    path = output_folder(out or next(name for n in count(1) if not os.path.lexists(name := f"sample-{n}.png")))
    if path.suffix.lower() != ".png" or os.path.lexists(path):
        raise InputError(f"cannot write to {out}: give the name of a .png file that is not there yet")
    return path
