"""What a run shows of itself: arrows and pictures as it goes, and the grid at its end. None of it can end the run."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from PIL.Image import Image

from engine.errors import first_line
from engine.files import replacing
from engine.runs.folder import GRID, PREVIEW, Event
from engine.sampling.denoiser import Pass
from engine.training.fitting import Fitting
from engine.training.pictures import MOST_PROMPTS, SEEDS, Rows, draw, grid, pairs
from engine.verdict.report import Affected, Effect

PREVIEW_EVERY = 1.0  # seconds, or more where a preview is slow
PREVIEW_PROMPTS, PREVIEW_STEPS = 3, 10
WORST = 3


class Showing:
    def __init__(self, fitting: Fitting, folder: Path) -> None:
        self._fitting, self._folder, self._denoiser = fitting, folder, fitting.denoiser
        self._prompts = fitting.probe.prompts[:MOST_PROMPTS]
        self.troubles: dict[str, str] = {}  # a note for each file that could not be drawn

    def glimpse(self) -> list[Event]:
        fitting, events = self._fitting, []
        if PREVIEW not in self.troubles:
            with self._harmless(PREVIEW):
                points = fitting.probe.measure(fitting.inspector.trained).points
                places = {"points": {p: point.to_json() for p, point in points.items()}, "axes": fitting.probe.axes}
                events.append({"event": "probe", "step": fitting.steps} | places)
                events.append(self._preview(self._frozen_sketch, self._sketch(self._denoiser.trained)))
        return events

    def finale(self, affected: Sequence[Affected]) -> list[Event]:
        """The worst of the `affected` prompts have a place in the grid, however many the phrase names."""
        others = [each for each in affected if each.prompt not in self._prompts[: MOST_PROMPTS - WORST]]
        # Damage first, and otherwise one of each kind.
        firsts = {each.kind: each for each in reversed(others)}
        worst = [each.prompt for each in others if each.kind is Effect.DAMAGED or each is firsts[each.kind]][:WORST]
        self._prompts = list(dict.fromkeys([*self._prompts[: MOST_PROMPTS - len(worst)], *worst]))
        model, seed = self._denoiser.model, self._fitting.recipe.train.seed
        with self._harmless(GRID):
            frozen, trained = (
                draw(model, side, self._prompts, seed, SEEDS)
                for side in (self._denoiser.frozen, self._denoiser.trained)
            )
            self._save(grid(frozen, trained, self._prompts), GRID)
            return [self._preview(frozen, trained)]
        return []

    @cached_property
    def _frozen_sketch(self) -> Rows:
        return self._sketch(self._denoiser.frozen)

    def _sketch(self, velocities: Pass) -> Rows:
        model = self._denoiser.model
        steps = min(PREVIEW_STEPS, model.call["num_inference_steps"])
        return draw(model, velocities, self._prompts[:PREVIEW_PROMPTS], self._fitting.recipe.train.seed, 1, steps)

    def _preview(self, frozen: Rows, trained: Rows) -> Event:
        self._save(pairs(frozen, trained), PREVIEW)
        return {"event": "preview", "step": self._fitting.steps, "prompts": self._prompts[: len(frozen)]}

    def _save(self, picture: Image, name: str) -> None:
        with replacing(self._folder / name) as draft:
            picture.save(draft)

    @contextmanager
    def _harmless(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            logging.getLogger(__name__).warning("%s could not be drawn", name, exc_info=True)
            self.troubles[name] = f"{name} could not be drawn ({first_line(error)}); the LoRA is not affected"
