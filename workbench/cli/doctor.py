"""`--version` and `doctor`."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.output import FAILED, stdout
from workbench.text import plain

LIBRARIES = "phrasebench", "torch", "diffusers", "transformers", "peft", "textual"
FAULT = "✘ "


def _print_version(asked: bool) -> None:
    if asked:
        from importlib import metadata

        print("phrasebench", metadata.version("phrasebench"))
        raise typer.Exit


def version(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def doctor() -> None:
    """Show versions, devices, folders and built-in models. Exits with 1 if something is amiss."""
    is_well = True
    sections = {"Versions": _versions(), "Devices": _devices(), "Folders": _folders(), "Built-in models": _models()}
    for heading, rows in sections.items():
        stdout.print(heading, style="bold")
        for name, finding in rows:
            stdout.print(f"  {name:14}{plain(finding)}")
            is_well &= FAULT not in finding
    raise typer.Exit(0 if is_well else FAILED)


def _versions() -> Iterator[tuple[str, str]]:
    from importlib import metadata

    yield "python", f"{sys.version.split()[0]}  {sys.executable}"
    for name in LIBRARIES:
        yield name, next((found.version for found in metadata.distributions(name=name)), f"{FAULT}not installed")


def _devices() -> Iterator[tuple[str, str]]:
    import psutil
    import torch

    from engine.jobs.devices import read_gpus

    memory = psutil.virtual_memory()
    yield "cpu", f"{os.cpu_count()} cores, {memory.available / 1e9:.1f} of {memory.total / 1e9:.1f} GB free"
    for index, gpu in enumerate(read_gpus()):
        fault = "" if torch.cuda.is_available() else f"  {FAULT}this torch cannot use it: install a CUDA build"
        yield f"cuda:{index}", f"{gpu.name}, {(gpu.total - gpu.used) / 1e9:.1f} of {gpu.total / 1e9:.1f} GB free{fault}"
    if torch.backends.mps.is_available():
        yield "mps", "available"
    yield "slurm", shutil.which("sbatch") or "none"


def _models() -> Iterator[tuple[str, str]]:
    from engine.models import BUILT_IN, ENCODER, ENCODER_SIZE
    from engine.models.catalog import lacks_encoder

    for name in BUILT_IN:
        yield name, f"its first use fetches {ENCODER}, {ENCODER_SIZE}" if lacks_encoder(name) else "ready"


def _folders() -> Iterator[tuple[str, str]]:
    from huggingface_hub.constants import HF_HUB_CACHE

    from engine.files import cache_home, jobs_home

    for name, folder in {"jobs": jobs_home(), "cache": cache_home(), "models": Path(HF_HUB_CACHE)}.items():
        nearest = next(level for level in (folder, *folder.parents) if os.path.exists(level))  # noqa: PTH110
        is_usable = nearest.is_dir() and os.access(nearest, os.W_OK)
        room = f"{shutil.disk_usage(nearest).free / 1e9:.0f} GB free" if is_usable else f"{FAULT}cannot be written"
        yield name, f"{folder}  {room}"
