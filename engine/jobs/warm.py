"""The one model that a process keeps loaded. Importing this does not import torch."""

import gc
from typing import TYPE_CHECKING

from engine.jobs.devices import chosen
from engine.jobs.preflight import refuse_what_cannot_fit
from engine.models import pipeline_settings
from engine.models.catalog import fetch_model, fingerprint
from engine.recipe import Recipe
from engine.runs import Emit

if TYPE_CHECKING:
    from engine.models.base import Model
    from engine.training import FeatureExtractor


class WarmModel:
    """Loads a recipe's model, unless that is the one that it has."""

    def __init__(self) -> None:
        self.model_id: str | None = None  # of what is loaded
        self._loaded: tuple[object, Model] | None = None
        self._extractor: tuple[object, FeatureExtractor] | None = None

    def load(self, recipe: Recipe, device: str | None, emit: Emit) -> "Model":
        """The recipe's model, with no adapter on it."""
        from engine.models.loading import choose_device, load_model

        if self._extractor:
            self._extractor[1].close()
            self._extractor = None
        place = choose_device(chosen(device))
        if self._loaded and self._loaded[0] == (key := (_identity(recipe), place)):
            self._loaded = key, self._loaded[1].configured(pipeline_settings(recipe))
        else:
            # Only here is it known for a Slurm job or a request.
            refuse_what_cannot_fit(recipe, str(place), is_training=False)
            self._clear()
            _fetch(recipe.model.id, emit)
            self._loaded, self.model_id = ((_identity(recipe), place), load_model(recipe, place)), recipe.model.id
        return self._loaded[1]

    def feature_extractor(self, recipe: Recipe, device: str | None, emit: Emit) -> "FeatureExtractor":
        """Kept until the model is wanted for something else, as a typist asks for a word at a time."""
        from engine.training import FeatureExtractor

        if not self._extractor or self._extractor[0] != (_identity(recipe), recipe.pipeline, device):
            extractor = FeatureExtractor(self.load(recipe, device, emit))
            self._extractor = (_identity(recipe), recipe.pipeline, device), extractor
        return self._extractor[1]

    def tidy(self) -> None:
        """Give back the GPU memory that the last piece of work needed beside the model."""
        if self._loaded and self._loaded[1].device.type == "cuda":
            _free_memory()

    def _clear(self) -> None:
        if self._loaded:
            self._loaded = self.model_id = None
            _free_memory()


def _fetch(model_id: str, emit: Emit) -> None:
    has_downloaded = False

    def on_bytes(count: int, total: int) -> None:
        nonlocal has_downloaded
        has_downloaded = True
        emit({"event": "phase", "phase": "downloading", "bytes": count, "total": total})

    fetch_model(model_id, on_bytes)
    if has_downloaded:
        emit({"event": "phase", "phase": "loading"})


def _identity(recipe: Recipe) -> object:
    return fingerprint(recipe.model.id), recipe.model.quantize


def _free_memory() -> None:
    import torch

    gc.collect()
    torch.cuda.empty_cache()
