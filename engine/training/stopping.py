"""Early stopping: when to probe, when to end, which adapter to keep, and how to scale the learning rate."""

import math

from engine.runs import Ending
from engine.thresholds import (
    CLEARLY_WORSE,
    COLLAPSED_RATIO,
    GAIN,
    INTACT_RATIO,
    LEAST_LR_SCALE,
    PATIENCE,
    PROBE_EVERY,
    REACHED,
    REWARD_LR_SCALE,
    STEP_LIMIT,
    WRITING_STEPS,
    WRITTEN,
)
from engine.training.checkpoint import StopperState
from engine.verdict.gauge import Progress


class Stopper:
    """With `exact`, the run takes that many steps, unless the model collapses."""

    def __init__(self, exact: int | None) -> None:
        self._exact = exact
        self._next_probe, self._gain_step = 1, 0
        self._least = self._least_at_gain = math.inf  # of `Progress.cost`
        self._share_done = 0.0
        self.kept_step = 0

    def is_probe(self, step: int) -> bool:
        return step in (self._next_probe, self._exact, STEP_LIMIT)

    def share_done(self, step: int) -> float:
        return step / self._exact if self._exact else min(self._share_done, step / self._next_probe)

    def steps_since_gain(self, step: int) -> int:
        return step - self._gain_step

    @property
    def lacks_best_cost(self) -> bool:
        """As after a checkpoint of format 1, whose costs were those of another method."""
        return bool(self.kept_step) and self._least == math.inf

    def set_best_cost(self, cost: float) -> None:
        self._least = self._least_at_gain = cost

    def renew_patience(self, step: int) -> None:
        self._gain_step = step

    def observe(self, step: int, progress: Progress, error_ratio: float) -> Ending | None:
        """Take in a probe. Afterwards `kept_step` is `step` if its adapter is the one to keep."""
        self._next_probe = max(PROBE_EVERY, step + max(PROBE_EVERY, step // 4) * (step > 1))
        # What remains shrinks about geometrically, so its logarithm keeps pace with time.
        share = math.log(max(progress.worst, REACHED)) / math.log(REACHED)
        self._share_done = max(self._share_done, min(0.95, share))

        is_intact = error_ratio <= INTACT_RATIO
        is_reached = is_intact and progress.is_reached and progress.worst_write <= WRITTEN[step >= WRITING_STEPS]
        if is_intact:
            # Whoever counts the steps gets the last adapter, unless the run has since spoilt its own work.
            if is_reached or progress.cost <= self._least + (CLEARLY_WORSE if self._exact else 0):
                self.kept_step = step
            self._least = min(self._least, progress.cost)
            if progress.cost < self._least_at_gain * (1 - GAIN):
                self._least_at_gain, self._gain_step = progress.cost, step

        if error_ratio > COLLAPSED_RATIO:
            return Ending.COLLAPSED
        if self._exact:
            return Ending.ASKED if step == self._exact else None
        if is_reached:
            return Ending.REACHED
        if self.steps_since_gain(step) >= max(PATIENCE, self._gain_step / 2):
            return Ending.STALLED
        return Ending.LIMIT if step == STEP_LIMIT else None

    def state(self) -> StopperState:
        return {
            "next_probe": self._next_probe,
            "gain_step": self._gain_step,
            "kept_step": self.kept_step,
            "least": self._least,
            "least_at_gain": self._least_at_gain,
            "share_done": self._share_done,
        }

    def restore(self, state: StopperState) -> None:
        self._next_probe, self._gain_step, self.kept_step = state["next_probe"], state["gain_step"], state["kept_step"]
        self._least, self._least_at_gain, self._share_done = state["least"], state["least_at_gain"], state["share_done"]


def lr_scale(progress: Progress) -> float:
    """Falls with the remaining distance: Adam's steps do not shrink near a target, and would shake the rest loose."""
    return min(max(2 * progress.worst, LEAST_LR_SCALE), REWARD_LR_SCALE if progress.is_open_ended else 1.0)
