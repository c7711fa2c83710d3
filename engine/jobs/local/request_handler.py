"""The runner's side of a request from `engine.jobs.errands`."""

import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from engine.errors import InputError, first_line
from engine.jobs import locks
from engine.jobs.errands import ANSWER, CALLER, PICTURE, REQUEST
from engine.jobs.warm import WarmModel
from engine.models import is_instant, pipeline_settings
from engine.models.catalog import fingerprint
from engine.recipe import Recipe


class Abandoned(Exception):
    """The caller has gone."""


class RequestHandler:
    def __init__(self, folder: Path, device: str, warm: WarmModel) -> None:
        self._folder, self._device, self._warm = folder, device, warm

    def handle(self) -> bool:
        """Leaves an answer, and says whether this process is still fit for other work."""
        answer: dict[str, object] = {}
        try:
            self._stop_if_abandoned()
            request = json.loads((self._folder / REQUEST).read_bytes())
            tasks: dict[str, Callable[..., None]] = {"measure": self._measure, "sample": self._sample}
            tasks[request["task"]](Recipe.from_tables(request["recipe"]), **request["details"])
        except Exception as error:
            answer = {"error": first_line(error), "bad_input": isinstance(error, InputError)}
        if not locks.is_held(self._folder / CALLER):
            shutil.rmtree(self._folder, ignore_errors=True)
            return True
        with suppress(OSError):
            (self._folder / ANSWER).write_text(json.dumps(answer), encoding="utf-8")
        return bool(answer.get("bad_input", True))

    def _stop_if_abandoned(self, *_: object) -> None:
        if not locks.is_held(self._folder / CALLER):
            raise Abandoned

    def _measure(self, recipe: Recipe, prompts: list[str]) -> None:
        import torch

        from engine.fields import FeatureCache
        from engine.torch_settings import threads

        with threads(1 if is_instant(recipe.model.id) else torch.get_num_threads()):  # a second thread only slows it
            extractor = self._warm.feature_extractor(recipe, self._device, self._stop_if_abandoned)
            cache = FeatureCache(fingerprint(recipe.model.id), pipeline_settings(recipe))
            cache.learn_defaults(extractor.defaults)
            for prompt in cache.missing(prompts):
                self._stop_if_abandoned()
                cache.write(prompt, extractor.measure(prompt))

    def _sample(self, recipe: Recipe, lora: str, strengths: list[float], is_labelled: bool) -> None:
        from engine.sampling import labelled, sample_lora

        model = self._warm.load(recipe, self._device, self._stop_if_abandoned)
        picture = sample_lora(model, Path(lora), recipe.watch, strengths, recipe.train.seed)
        labels = [f"x {each:g}  " * (len(strengths) > 1) + prompt for prompt in recipe.watch for each in strengths]
        (labelled(picture, labels) if is_labelled else picture).save(self._folder / PICTURE)
