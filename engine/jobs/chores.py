"""The runner's side of an errand."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

from engine.errors import InputError, first_line
from engine.jobs import locks
from engine.jobs.errands import ANSWER, ASKER, PICTURE, REQUEST
from engine.jobs.warm import WarmModel
from engine.models.builtin import is_instant, pipeline_settings
from engine.models.catalog import fingerprint
from engine.recipe import Recipe


class Abandoned(Exception):
    """The asker has gone."""


class Chore:
    def __init__(self, folder: Path, device: str, warm: WarmModel) -> None:
        self._folder, self._device, self._warm = folder, device, warm

    def do(self) -> bool:
        """Leaves an answer, and says whether this process is still fit for other work."""
        answer: dict[str, object] = {}
        try:
            self._heed_asker()
            request = json.loads((self._folder / REQUEST).read_bytes())
            task = getattr(self, f"_{request['task']}")
            task(Recipe.from_tables(request["recipe"]), **request["details"])
        except Exception as error:
            answer = {"error": first_line(error), "bad_input": isinstance(error, InputError)}
        if not locks.is_held(self._folder / ASKER):
            shutil.rmtree(self._folder, ignore_errors=True)
            return True
        with suppress(OSError):
            (self._folder / ANSWER).write_text(json.dumps(answer), encoding="utf-8")
        return bool(answer.get("bad_input", True))

    def _heed_asker(self, *_: object) -> None:
        if not locks.is_held(self._folder / ASKER):
            raise Abandoned

    def _measure(self, recipe: Recipe, prompts: list[str]) -> None:
        import torch

        from engine.fields.measured import Measurements
        from engine.training.torch_settings import threads

        with threads(1 if is_instant(recipe.model.id) else torch.get_num_threads()):  # a second thread only slows it
            survey = self._warm.survey(recipe, self._device, self._heed_asker)
            measurements = Measurements(fingerprint(recipe.model.id), pipeline_settings(recipe))
            measurements.learn_defaults(survey.defaults)
            for prompt in measurements.missing(prompts):
                self._heed_asker()
                measurements.write(prompt, survey.measure(prompt))

    def _sample(self, recipe: Recipe, lora: str, strengths: list[float], is_labelled: bool) -> None:
        from engine.training.pictures import labelled, sample_lora

        model = self._warm.load(recipe, self._device, self._heed_asker)
        picture = sample_lora(model, Path(lora), recipe.watch, strengths, recipe.train.seed)
        labels = [f"x {each:g}  " * (len(strengths) > 1) + prompt for prompt in recipe.watch for each in strengths]
        (labelled(picture, labels) if is_labelled else picture).save(self._folder / PICTURE)
