"""The verdict, its notes, and the suggestions that arrive after it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

from rich.text import Text
from textual.content import Content
from textual.message import Message

from engine.models import BUILT_IN
from engine.verdict import Report, Suggestion
from workbench.app.selectable_text import Paragraph, SelectableText
from workbench.app.wrapped_text import MUTED, hanging, wrap_lines
from workbench.text import one_line, plain, verdict_text

PROBES = ("leak", "hold")


@dataclass(frozen=True)
class ModelSwitch:
    model: str  # a built-in one


Offer = Suggestion | ModelSwitch


class Findings(SelectableText):
    class Chosen(Message):
        """`suggestion` was clicked, or entered."""

    def __init__(self, key: str) -> None:
        super().__init__("verdict")
        self._leads = f"{key} ", "or ".rjust(len(key) + 1)
        self._suggestions: Sequence[Offer] = ()

    @property
    def suggestion(self) -> Offer | None:
        """The selected one, or else the first."""
        return self._suggestions[self.selected or 0] if self._suggestions else None

    def show_report(self, report: Report, failure: str | None = None, better_model: str | None = None) -> None:
        text = verdict_text(report.verdict, [*filter(None, [failure]), *report.notes])
        heading, *notes = text.split()
        for name in PROBES:
            if trace := report.traces.get(name):
                heading.append(f"   {name} {trace[-1]:z.2f}", "dim")
        switches = [ModelSwitch(better_model)] if better_model else []
        self.show_lines([heading, *notes], [*switches, *report.suggestions])

    def show_lines(self, lines: Sequence[Text], suggestions: Sequence[Offer] = ()) -> None:
        self._suggestions = suggestions
        self.select(None)
        self.show_paragraphs(partial(self._paragraphs, [Content.from_rich_text(line) for line in lines]))

    def action_choose(self) -> None:
        self.post_message(self.Chosen())

    def _paragraphs(self, lines: Sequence[Content], width: int) -> Iterator[Paragraph]:
        notes = [list(wrap_lines(line, width)) for line in lines]
        offers = [_offer(each, self._leads[number > 0], width) for number, each in enumerate(self._suggestions)]
        # Notes that would push the first suggestion out of view come after the suggestions.
        room = self.size.height - len(offers[0] if offers else ())
        fitting = max(sum(rows <= room for rows in accumulate(map(len, notes))), 1)
        yield from ((None, rows) for rows in notes[:fitting])
        yield from enumerate(offers)
        yield from ((None, rows) for rows in notes[fitting:])


def _offer(suggestion: Offer, lead: str, width: int) -> list[Content]:
    if isinstance(suggestion, ModelSwitch):
        words = one_line(f"use {suggestion.model}: it {BUILT_IN[suggestion.model].about}", width - len(lead))
        return [Content.assemble((lead, "$text-accent"), (words, "bold"))]
    phrase = one_line(suggestion.phrase, width - len(lead))
    return [
        Content.assemble((lead, "$text-accent"), (phrase, "bold")),
        *hanging(Content.styled(plain(suggestion.reason), MUTED), width, before=" " * len(lead)),
    ]
