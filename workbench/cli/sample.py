"""`sample`."""

import os
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from engine.errors import InputError
from workbench.cli.output import Device, complain, stderr, stdout
from workbench.text import plain

STRENGTH = "How much of the LoRA, 1 by default; a negative one reverses the edit. May repeat."


def sample(
    run: Annotated[str, typer.Argument(metavar="ID|DIR|FILE", help="A job, a run's folder, or a LoRA.")],
    prompts: Annotated[list[str], typer.Argument(metavar="PROMPT...")],
    strength: Annotated[list[float] | None, typer.Option(help=STRENGTH)] = None,
    seed: Annotated[int, typer.Option(help="The seed of the noise.")] = 0,
    model: Annotated[str | None, typer.Option(help="The model to draw with; by default the LoRA's own.")] = None,
    out: Annotated[str | None, typer.Option(metavar="FILE", help="A new .png file; by default sample-N.png.")] = None,
    device: Device = None,
) -> None:
    """Draw any prompts with a LoRA, frozen beside trained."""
    from engine.files import user_path, write_file
    from engine.jobs import errands
    from engine.jobs.store import find_job
    from engine.models import vocabulary_warning
    from engine.runs import lora_at

    _free_path(out)
    lora = lora_at(find_job(int(run)).own_folder() if run.isdecimal() else user_path(run))
    recipe = errands.sampling_recipe(lora, model)
    if warning := vocabulary_warning(recipe.changed(watch=prompts)):
        complain("warning", warning)
    if errands.must_wait(recipe.model.id, device):
        stderr.print("waiting for the job that is training on the device")
    picture = errands.sample(lora, prompts, strength or 1.0, seed, model=model, device=device, labelled=True)
    picture.save(content := BytesIO(), "png")
    write_file(path := _free_path(out), content.getvalue())  # anew, as another command may have drawn meanwhile
    stdout.print(plain(str(path)))


def _free_path(out: str | None) -> Path:
    from engine.files import output_folder

    path = output_folder(out or next(name for n in count(1) if not os.path.lexists(name := f"sample-{n}.png")))
    if path.suffix.lower() != ".png" or os.path.lexists(path):
        raise InputError(f"cannot write to {out}: give the name of a .png file that is not there yet")
    return path
