"""A job's arrows, and those that a field forecasts for its recipe."""

from contextlib import suppress
from dataclasses import dataclass, field
from threading import Event

from textual.message import Message

from engine.errors import RunError
from engine.jobs import errands
from engine.recipe import Recipe
from engine.verdict import Point, Report, Verdict
from workbench.app.field import preview
from workbench.app.jobs.watcher import WatchedJob


@dataclass(frozen=True)
class ForecastRequest:
    job: int
    axes: tuple[str, str]
    may_measure: bool
    recipe: Recipe = field(compare=False)


@dataclass
class Forecasted(Message):
    question: ForecastRequest
    answer: Report | str  # or why there is none


def real_report(watched: WatchedJob) -> Report | None:
    """The points that the run measured last."""
    result = watched.row.result
    source = result if result.get("points") else watched.status.probe
    points = {prompt: Point.from_json(point) for prompt, point in source.get("points", {}).items()}
    x, y = source.get("axes", ("", ""))
    return Report("real", Verdict.CANNOT_JUDGE, (), points, (x, y)) if points else None


def forecast(cancel: Event, question: ForecastRequest) -> Forecasted:
    """On the measured field, or the words field where that is not ready. The fixture is no forecast."""
    request = preview.Request(question.recipe, "measured", [axis for axis in question.axes if axis])
    answer = preview.try_phrase(request)
    if isinstance(answer, preview.Previewed) and answer.unmeasured and question.may_measure:
        with suppress(RunError, ValueError):  # the words field has answered
            errands.measure(question.recipe, answer.unmeasured, cancel)
            answer = preview.try_phrase(request)
    if isinstance(answer, preview.PreviewFailed):
        return Forecasted(question, answer.reason)
    return Forecasted(question, answer.report if answer.report.points else "; ".join(answer.report.notes))
