"""Gives up work on a field as soon as nobody waits for it."""

from collections.abc import Callable, Sequence
from typing import Any

from torch.overrides import TorchFunctionMode


class Abandoned(Exception):
    pass


class OnlyWhile(TorchFunctionMode):
    """Within it, this thread's next tensor operation raises `Abandoned` once the work is not wanted.

    A check between suggestions would be too coarse: one candidate of a long phrase takes as long as its verdict.
    """

    def __init__(self, is_wanted: Callable[[], bool]) -> None:
        super().__init__()
        self._is_wanted = is_wanted

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if not self._is_wanted():
            raise Abandoned
        return func(*args, **(kwargs or {}))
