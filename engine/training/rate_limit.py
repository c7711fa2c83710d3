"""Side work, such as checkpoints and previews, kept to a small share of a run."""

import time
from collections.abc import Callable

SHARE = 0.04


class RateLimited:
    """Does `work` when called, unless it was done less than `every` seconds ago or has had its share of the time."""

    def __init__(self, work: Callable[[], None], every: float) -> None:
        self._work, self._every, self._due = work, every, time.perf_counter() + every

    def __call__(self) -> None:
        if (started := time.perf_counter()) >= self._due:
            self._work()
            ended = time.perf_counter()
            self._due = ended + (self._every and max(self._every, (ended - started) / SHARE))
