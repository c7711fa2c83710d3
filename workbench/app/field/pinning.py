"""An earlier phrase, tried again in the plane of the current one, so that its arrows can lie behind."""

from dataclasses import dataclass

from rich.text import Text
from textual.message import Message
from textual.widget import Widget

from engine.verdict import Report
from workbench.app.field.history import Attempt
from workbench.app.field.preview import Previewed, Request, try_phrase, unless_abandoned
from workbench.app.worker import LatestWorker
from workbench.plots.arrows import PINNED
from workbench.text import one_line, verdict_text


@dataclass
class PinTried(Message):
    request: Request
    report: Report | None


class Pin:
    """Posts `PinTried` to its owner. `report` is None until the phrase has been tried in the plane last followed."""

    def __init__(self, owner: Widget) -> None:
        self.attempt: Attempt | None = None
        self.report: Report | None = None
        self._worker = LatestWorker(owner, self._try)
        self._wanted: Request | None = None
        self._asked: Request | None = None
        self._is_absent = False

    def start(self) -> None:
        self._worker.start()

    def set(self, attempt: Attempt | None) -> None:
        self.attempt, self.report, self._wanted, self._is_absent = attempt, None, None, False

    def follow(self, shown: Previewed) -> None:
        """Drop the arrows if they lie in another plane than `shown`."""
        if not self.attempt:
            return
        recipe, field = shown.request.recipe, shown.report.field
        axes = [axis for axis in shown.report.axes if axis and field != "fixture"]  # the fixture's are not prompts
        watch = [*recipe.watch, *(axis for axis in axes if axis not in recipe.follow)]
        request = Request(recipe.changed(phrase=self.attempt.phrase, watch=watch), field, axes)
        if not self._wanted or vars(request) != vars(self._wanted):
            self._wanted, self.report, self._is_absent = request, None, False

    def catch_up(self) -> None:
        if self._wanted and self._wanted is not self._asked:
            self._asked = self._wanted
            self._worker.ask(self._wanted)

    def take(self, news: PinTried) -> bool:
        if is_current := news.request is self._wanted:
            self.report, self._is_absent = news.report, news.report is None
        return is_current

    def caption(self, width: int) -> Text | None:
        if not self.attempt:
            return None
        outcome = Text("not on this field") if self._is_absent else verdict_text(self.attempt.verdict)
        return Text.assemble(f"{PINNED} {one_line(self.attempt.phrase, max(width - len(outcome) - 4, 8))}  ", outcome)

    def _try(self, request: Request) -> PinTried:
        answer = unless_abandoned(lambda: try_phrase(request), is_wanted=lambda: request is self._wanted)
        is_here = isinstance(answer, Previewed) and answer.report.field == request.field and answer.report.points
        return PinTried(request, answer.report if isinstance(answer, Previewed) and is_here else None)
