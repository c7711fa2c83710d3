"""The one model that a process keeps loaded. Importing this does not import torch."""

import gc
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from engine.jobs.download import download
from engine.jobs.events import Event
from engine.jobs.room import refuse_what_cannot_fit
from engine.models.builtin import BUILT_IN, pipeline_settings
from engine.models.catalog import index_in
from engine.recipe import Recipe

if TYPE_CHECKING:
    from engine.models.base import Model
    from engine.training.survey import Survey

Emit = Callable[[Event], None]


def fingerprint(model_id: str) -> str:
    """Changes when a folder's files do. A hub model is known by its id."""
    folder = BUILT_IN[model_id].parts if model_id in BUILT_IN else Path(model_id)
    parts = sorted(folder.glob("*/*.*")) if os.path.isfile(index_in(folder)) else []  # noqa: PTH113 (never raises)
    files = {file: file.stat() for file in parts if file.is_file()}
    return repr([model_id, *((file.name, stat.st_size, stat.st_mtime_ns) for file, stat in files.items())])


class WarmModel:
    def __init__(self) -> None:
        self.model_id: str | None = None  # of what is loaded
        self._loaded: tuple[object, Model] | None = None
        self._survey: tuple[object, Survey] | None = None

    def load(self, recipe: Recipe, device: str | None, emit: Emit) -> "Model":
        """The recipe's model, with no adapter on it."""
        emit({"event": "phase", "phase": "loading"})
        from engine.models.loading import choose_device, load_model

        if self._survey:
            self._survey[1].close()
            self._survey = None
        key = fingerprint(recipe.model.id), recipe.model.quantize, (chosen := choose_device(device))
        if self._loaded and self._loaded[0] == key:
            self._loaded = key, self._loaded[1].configured(pipeline_settings(recipe))
        else:
            # Only here is it known for a Slurm job or an errand.
            refuse_what_cannot_fit(recipe, str(chosen), is_training=False)
            self._clear()
            if download(recipe.model.id, emit):
                emit({"event": "phase", "phase": "loading"})
            self._loaded, self.model_id = (key, load_model(recipe, chosen)), recipe.model.id
        return self._loaded[1]

    def survey(self, recipe: Recipe, device: str | None, emit: Emit) -> "Survey":
        """Kept until the model is wanted for something else, as a typist asks for a word at a time."""
        from engine.training.survey import Survey

        key = fingerprint(recipe.model.id), recipe.model.quantize, recipe.pipeline, device
        if not self._survey or self._survey[0] != key:
            self._survey = key, Survey(self.load(recipe, device, emit))
        return self._survey[1]

    def tidy(self) -> None:
        """Give back the GPU memory that the last piece of work needed beside the model."""
        if self._loaded and self._loaded[1].device.type == "cuda":
            _free_memory()

    def _clear(self) -> None:
        if self._loaded:
            self._loaded = self.model_id = None
            _free_memory()


def _free_memory() -> None:
    import torch

    gc.collect()
    torch.cuda.empty_cache()
