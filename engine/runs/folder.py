"""The files of a run's folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from engine.errors import InputError, first_line

RECIPE = "recipe.toml"
EVENTS = "events.jsonl"
LORA = "lora.safetensors"
REJECTED = "rejected.safetensors"  # the last adapter, where the collapse check made the run keep an earlier one
GRID = "grid.png"
RESULT = "result.json"
LOG = "log.txt"
PREVIEW = "preview.png"
CHECKPOINT = "checkpoint.safetensors"
POOL, START = "run-prompts.json", "run-start.safetensors"  # its own copies of `train.prompts` and `train.start`

RUN_FILES = (LORA, REJECTED, RESULT, EVENTS, RECIPE, GRID, LOG, PREVIEW, CHECKPOINT, POOL, START)


def lora_at(path: Path) -> Path:
    """The LoRA file, given that or its run's folder."""
    lora = path / LORA if os.path.isdir(path) else path  # noqa: PTH112 (never raises)
    if not os.path.isfile(lora):  # noqa: PTH113
        raise InputError(f"there is no LoRA file {lora}")
    return lora


def checkpoint_step(folder: Path) -> int:
    """The step that a run in `folder` would go on from; 0 if it would start afresh."""
    if not os.path.lexists(folder / CHECKPOINT):
        return 0
    with open_checkpoint(folder, "numpy") as file:
        return int(file.metadata()["step"])


@contextmanager
def open_checkpoint(folder: Path, framework: str) -> Iterator[Any]:
    """safetensors' reader. Any fault in reading raises `InputError`."""
    try:
        with safe_open(folder / CHECKPOINT, framework) as file:
            yield file
    except (OSError, SafetensorError, LookupError, TypeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{folder / CHECKPOINT} is damaged ({first_line(error)}); delete it to start over") from None
