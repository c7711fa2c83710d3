"""What a run makes of its probes: when to end, which adapter to keep, and how hard to push."""

import math
from enum import StrEnum

from engine.evaluation.soundness import SOUND, WRECKED
from engine.verdict.gauge import REACHED, Progress

PROBE_EVERY = 10  # steps, or a quarter of the run so far if that is more
STEP_LIMIT = 1000
PATIENCE = 60  # steps without a gain, or half the run so far if that is more
GAIN = 0.05
# The most left to a write between names of unlike length: before so many steps, and after.
WRITTEN, WRITING_STEPS = (0.14, 0.24), 30
CLEARLY_WORSE = 0.25
OPEN_THROTTLE = 0.3  # at the full rate, a reward can go from won to gamed between two probes


class Ending(StrEnum):
    REACHED = "the edit was reached"
    STALLED = "progress stalled"
    LIMIT = "the step limit was reached"
    ASKED = "the steps asked for were taken"
    WRECKED = "unrelated prompts broke down"
    GAMED = "the rewarded pictures broke down"


class Stopper:
    """With `exact`, the run takes that many steps unless it is wrecked."""

    def __init__(self, exact: int | None) -> None:
        self._exact = exact
        self._next_probe, self._gain_step = 1, 0
        self._least = self._least_at_gain = math.inf
        self._share_done = 0.0
        self.kept_step = 0
        self.throttle = 1.0  # of the rate: Adam's steps do not shrink near a target, and would shake the rest loose

    def is_probe(self, step: int) -> bool:
        return step in (self._next_probe, self._exact, STEP_LIMIT)

    def share_done(self, step: int) -> float:
        return step / self._exact if self._exact else min(self._share_done, step / self._next_probe)

    def steps_since_gain(self, step: int) -> int:
        return step - self._gain_step

    def renew_patience(self, step: int) -> None:
        self._gain_step = step

    def observe(self, step: int, progress: Progress, strangeness: float) -> Ending | None:
        """Take in a probe. Afterwards `kept_step` is `step` if its adapter is the one to keep."""
        self._next_probe = max(PROBE_EVERY, step + max(PROBE_EVERY, step // 4) * (step > 1))
        worst, left = max([*progress.wanted, progress.slip, progress.damage]), progress.left
        self.throttle = min(max(2 * worst, 0.1), OPEN_THROTTLE if progress.is_open else 1.0)
        # What is left shrinks about geometrically, so its logarithm keeps pace with time.
        self._share_done = max(self._share_done, min(0.95, math.log(max(worst, REACHED)) / math.log(REACHED)))

        is_sound = strangeness <= SOUND
        is_written = progress.worst_write <= WRITTEN[step >= WRITING_STEPS]
        is_reached = is_sound and progress.is_reached and is_written
        if is_sound:
            # Whoever counts the steps gets the last adapter, unless the run has since spoilt its own work.
            if is_reached or left <= self._least + (CLEARLY_WORSE if self._exact else 0):
                self.kept_step = step
            self._least = min(self._least, left)
            if left < self._least_at_gain * (1 - GAIN):
                self._least_at_gain, self._gain_step = left, step

        if strangeness > WRECKED:
            return Ending.WRECKED
        if self._exact:
            return Ending.ASKED if step == self._exact else None
        if is_reached:
            return Ending.REACHED
        if self.steps_since_gain(step) >= max(PATIENCE, self._gain_step / 2):
            return Ending.STALLED
        return Ending.LIMIT if step == STEP_LIMIT else None
