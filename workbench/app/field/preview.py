"""Trains a field. That runs off the UI thread, and imports torch there."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from textual.message import Message

from engine.errors import InputError
from engine.language import read_phrase
from engine.models import ENGLISH_MODEL, edits_unknown_words
from engine.recipe import Recipe
from engine.verdict import Report, Verdict
from workbench.app.notices import explain

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)  # asked again after a measurement, the same question has another answer
class Request:
    recipe: Recipe
    field: str
    axes: Sequence[str] = ()


@dataclass
class Previewed(Message):
    request: Request
    report: Report
    unmeasured: Sequence[str]
    advise: Callable[[], Report]
    better_model: str | None  # where the recipe's own cannot read the edit


@dataclass
class PreviewFailed(Message):
    request: Request
    reason: str
    is_bad_input: bool


@dataclass
class Advised(Message):
    request: Request
    report: Report


def try_phrase(request: Request) -> Previewed | PreviewFailed:
    try:
        from engine.preview.check import Preview

        preview = Preview(request.recipe, request.field, request.axes)
        unmeasured, report = preview.unmeasured(), preview.verdict()
        better_model = ENGLISH_MODEL if edits_unknown_words(request.recipe) else None
        return Previewed(request, report, unmeasured, partial(preview.with_advice, report), better_model)
    except Exception as error:  # a preview is never worth the user's unsaved work
        return PreviewFailed(request, explain(error), isinstance(error, InputError))


def verdict_of(recipe: Recipe) -> str:
    """On the best field that is ready."""
    if not read_phrase(recipe.phrase).ok:
        return "has errors"
    answer = try_phrase(Request(recipe, "auto"))
    return answer.report.verdict if isinstance(answer, Previewed) else Verdict.CANNOT_JUDGE


def try_mends(previewed: Previewed, is_wanted: Callable[[], bool]) -> Advised | None:
    try:
        report = unless_abandoned(previewed.advise, is_wanted)
    except Exception as error:
        report = replace(
            previewed.report, notes=[*previewed.report.notes, f"no suggestions were tried: {explain(error)}"]
        )
    return Advised(previewed.request, report) if report else None


def unless_abandoned(work: Callable[[], Result], is_wanted: Callable[[], bool]) -> Result | None:
    """For work that can wait: it shares the interpreter with the next keystroke's verdict, so it must give way."""
    from engine.preview.abandoning import Abandoned, OnlyWhile

    with suppress(Abandoned), OnlyWhile(is_wanted):
        return work()
    return None
