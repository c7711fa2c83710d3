"""The one model that a process keeps loaded. Importing this does not import torch."""

import gc
from collections.abc import Callable
from typing import TYPE_CHECKING

from engine.jobs.devices import chosen
from engine.jobs.download import download
from engine.jobs.events import Event
from engine.jobs.room import refuse_what_cannot_fit
from engine.models.builtin import pipeline_settings
from engine.models.catalog import fingerprint
from engine.recipe import Recipe

if TYPE_CHECKING:
    from engine.models.base import Model
    from engine.training.survey import Survey

Emit = Callable[[Event], None]


class WarmModel:
    def __init__(self) -> None:
        self.model_id: str | None = None  # of what is loaded
        self._loaded: tuple[object, Model] | None = None
        self._survey: tuple[object, Survey] | None = None

    def load(self, recipe: Recipe, device: str | None, emit: Emit) -> "Model":
        """The recipe's model, with no adapter on it."""
        from engine.models.loading import choose_device, load_model

        if self._survey:
            self._survey[1].close()
            self._survey = None
        place = choose_device(chosen(device))
        if self._loaded and self._loaded[0] == (key := (_identity(recipe), place)):
            self._loaded = key, self._loaded[1].configured(pipeline_settings(recipe))
        else:
            # Only here is it known for a Slurm job or an errand.
            refuse_what_cannot_fit(recipe, str(place), is_training=False)
            self._clear()
            if download(recipe.model.id, emit):
                emit({"event": "phase", "phase": "loading"})
            self._loaded, self.model_id = ((_identity(recipe), place), load_model(recipe, place)), recipe.model.id
        return self._loaded[1]

    def survey(self, recipe: Recipe, device: str | None, emit: Emit) -> "Survey":
        """Kept until the model is wanted for something else, as a typist asks for a word at a time."""
        from engine.training.survey import Survey

        if not self._survey or self._survey[0] != (_identity(recipe), recipe.pipeline, device):
            survey = Survey(self.load(recipe, device, emit))
            self._survey = (_identity(recipe), recipe.pipeline, device), survey
        return self._survey[1]

    def tidy(self) -> None:
        """Give back the GPU memory that the last piece of work needed beside the model."""
        if self._loaded and self._loaded[1].device.type == "cuda":
            _free_memory()

    def _clear(self) -> None:
        if self._loaded:
            self._loaded = self.model_id = None
            _free_memory()


def _identity(recipe: Recipe) -> object:
    return fingerprint(recipe.model.id), recipe.model.quantize


def _free_memory() -> None:
    import torch

    gc.collect()
    torch.cuda.empty_cache()
