"""`export`."""

from typing import Annotated, Literal

import typer

from workbench.cli.output import stderr, stdout
from workbench.text import plain

OUT = "A new .safetensors file; by default one here, named after the job or the file."
MODEL = "A model of the LoRA's family, if the one that it was trained on has moved."


def export(
    run: Annotated[str, typer.Argument(metavar="ID|DIR|FILE", help="A job, a run's folder, or its LoRA.")],
    tool: Annotated[Literal["comfyui"], typer.Option("--for", help="The tool that will load it.")],
    out: Annotated[str | None, typer.Option(metavar="FILE", help=OUT)] = None,
    model: Annotated[str | None, typer.Option(help=MODEL)] = None,
) -> None:
    """Write a run's LoRA in another tool's layout."""
    from engine.export import export_for_comfyui
    from engine.files import output_folder, real_path, user_path
    from engine.jobs.store import find_job
    from engine.recipe import LORA_SUFFIX
    from engine.runs import LORA, lora_at

    lora = lora_at(find_job(int(run)).own_folder() if run.isdecimal() else user_path(run))
    name = f"job-{run}" if run.isdecimal() else real_path(lora).parent.name if lora.name == LORA else lora.stem
    path = output_folder(out or f"./{name}-{tool}{LORA_SUFFIX}")
    export_for_comfyui(lora, path, model)
    stderr.print("Put it in ComfyUI's models/loras, and load it with Load LoRA at a model strength of 1.")
    stdout.print(plain(str(path)))
