"""Has the model measured by a runner, while the words field stands in."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from textual.message import Message
from textual.widget import Widget

from engine.jobs import errands
from engine.recipe import Recipe
from workbench.app.notices import explain
from workbench.app.worker import LatestWorker


@dataclass(frozen=True)
class MeasureRequest:
    cancel: Event
    recipe: Recipe
    prompts: Sequence[str]


@dataclass
class Measured(Message):
    request: MeasureRequest
    failure: str | None


class Measurer:
    """Posts `Measured` to its owner. After a `failure` it measures nothing until it is `reset`."""

    def __init__(self, owner: Widget) -> None:
        self.failure: str | None = None
        self._cancel = Event()
        self._worker = LatestWorker(owner, _measure)
        self._done: set[str] = set()

    def start(self) -> None:
        self._worker.start()

    def accepts(self, prompts: Sequence[str]) -> bool:
        """Whether there is anything to wait for."""
        if prompts and not self.failure and self._done.issuperset(prompts):  # asking again would never end
            self.failure = "not measured: the measurements did not stay in the cache"
        return bool(prompts) and not self.failure

    def ask(self, recipe: Recipe, prompts: Sequence[str]) -> None:
        self._worker.ask(MeasureRequest(self._cancel, recipe, prompts))

    def take(self, news: Measured) -> bool:
        """False for news from before the last `reset`."""
        if is_current := news.request.cancel is self._cancel:
            self.failure, self._done = news.failure, set(news.request.prompts)
        return is_current

    def reset(self) -> None:
        """Drop the work under way."""
        self._cancel.set()
        self._cancel, self.failure, self._done = Event(), None, set()


def _measure(request: MeasureRequest) -> Measured:
    try:
        errands.measure(request.recipe.anchored(Path.cwd()), request.prompts, request.cancel)
    except Exception as error:  # the words field still answers
        return Measured(request, "not measured: " + explain(error).partition("\n")[0])
    return Measured(request, None)
