"""What a run shows of itself: arrows and pictures as it goes, and the grid at its end. None of it can end the run."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from PIL.Image import Image

from engine.errors import first_line
from engine.evaluation import Evaluator
from engine.files import replacing
from engine.runs import GRID, PREVIEW, Event
from engine.sampling import MOST_PROMPTS, SEEDS, Denoiser, Pass, Rows, draw, grid, pairs
from engine.verdict import Affected, Effect

PREVIEW_EVERY = 1.0  # seconds, or more where a preview is slow
PREVIEW_PROMPTS, PREVIEW_STEPS = 3, 10
WORST = 3  # affected prompts in the grid


class Previews:
    """Writes `preview.png` and `grid.png`, and gives the events that announce them."""

    def __init__(self, denoiser: Denoiser, evaluator: Evaluator, seed: int, folder: Path) -> None:
        self._denoiser, self._evaluator, self._seed, self._folder = denoiser, evaluator, seed, folder
        self._prompts = evaluator.probe.prompts[:MOST_PROMPTS]
        self.failures: dict[str, str] = {}  # a note for each file that could not be drawn

    def during(self, step: int) -> list[Event]:
        probe, events = self._evaluator.probe, list[Event]()
        if PREVIEW not in self.failures:
            with self._noting_failure(PREVIEW):
                points = {p: point.to_json() for p, point in probe.measure(self._evaluator.trained).points.items()}
                events.append({"event": "probe", "step": step, "points": points, "axes": list(probe.axes)})
                events.append(self._preview(step, self._frozen_preview, self._draw_quickly(self._denoiser.trained)))
        return events

    def at_end(self, step: int, affected: Sequence[Affected]) -> list[Event]:
        """The worst of the `affected` prompts have a place in the grid, however many the phrase names."""
        others = [each for each in affected if each.prompt not in self._prompts[: MOST_PROMPTS - WORST]]
        # Damage first, and otherwise one of each kind.
        firsts = {each.kind: each for each in reversed(others)}
        worst = [each.prompt for each in others if each.kind is Effect.DAMAGED or each is firsts[each.kind]][:WORST]
        self._prompts = list(dict.fromkeys([*self._prompts[: MOST_PROMPTS - len(worst)], *worst]))
        with self._noting_failure(GRID):
            frozen, trained = (
                draw(self._denoiser.model, side, self._prompts, self._seed, SEEDS)
                for side in (self._denoiser.frozen, self._denoiser.trained)
            )
            self._save(grid(frozen, trained, self._prompts), GRID)
            return [self._preview(step, frozen, trained)]
        return []

    @cached_property
    def _frozen_preview(self) -> Rows:
        return self._draw_quickly(self._denoiser.frozen)

    def _draw_quickly(self, velocities: Pass) -> Rows:
        model = self._denoiser.model
        steps = min(PREVIEW_STEPS, model.call["num_inference_steps"])
        return draw(model, velocities, self._prompts[:PREVIEW_PROMPTS], self._seed, 1, steps)

    def _preview(self, step: int, frozen: Rows, trained: Rows) -> Event:
        self._save(pairs(frozen, trained), PREVIEW)
        return {"event": "preview", "step": step, "prompts": self._prompts[: len(frozen)]}

    def _save(self, picture: Image, name: str) -> None:
        with replacing(self._folder / name) as draft:
            picture.save(draft)

    @contextmanager
    def _noting_failure(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            logging.getLogger(__name__).warning("%s could not be drawn", name, exc_info=True)
            self.failures[name] = f"{name} could not be drawn ({first_line(error)}); the LoRA is not affected"
