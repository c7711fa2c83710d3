"""How far each rule came, and how far each prompt moved."""

import math
from collections.abc import Iterator
from functools import partial

from textual.content import Content
from textual.message import Message

from engine.verdict import Point, Report
from workbench.app.selectable_text import Paragraph, SelectableText
from workbench.app.wrapped_text import MUTED
from workbench.plots.arrows import PINNED, colours_of
from workbench.text import one_line, prompt_name

FIGURE = len(" 100%")
FULL_MOVE = 2.0  # a `moved` that fills its bar


class ProgressTable(SelectableText):
    """The rules are choices 0, 1, …, and the prompts follow them."""

    class Lit(Message):
        """`lit` changed."""

    def __init__(self) -> None:
        super().__init__("progress")
        self._prompts: list[str] = []  # of each choice
        self.display = False

    @property
    def lit(self) -> str | None:
        """The prompt whose arrow the selected row is about."""
        return None if self.selected is None else self._prompts[self.selected]

    def show_report(self, report: Report | None, pinned: Report | None = None) -> None:
        prompts = [*(rule.prompt for rule in report.rules), *report.points] if report else []
        if prompts != self._prompts:
            self.select(None)
        self._prompts = prompts
        self.display = bool(prompts)
        self.show_paragraphs(partial(_paragraphs, report, pinned))

    def select(self, number: int | None) -> None:
        before = self.selected
        super().select(number)
        if self.selected != before:
            self.post_message(self.Lit())


def _paragraphs(report: Report | None, pinned: Report | None, width: int) -> Iterator[Paragraph]:
    if not report:
        return
    width -= 1  # or the figures would touch the scrollbar
    colours = colours_of(report.points)
    yield None, [_heading("rule", "reached", width)]
    for number, rule in enumerate(report.rules):
        figure = "–" if rule.reached is None else f"{rule.reached:.0%}"
        yield number, [_row(width, rule.rule, colours.get(rule.prompt, ""), rule.reached, figure)]
    yield None, [_heading("prompt", "moved" + (PINNED.rjust(FIGURE) if pinned else ""), width)]
    for number, (prompt, point) in enumerate(report.points.items(), start=len(report.rules)):
        before = Content.styled(_moved(pinned.points.get(prompt)).rjust(FIGURE) if pinned else "", MUTED)
        now = _row(width - len(before), prompt_name(prompt), colours[prompt], point.moved / FULL_MOVE, _moved(point))
        yield number, [now + before]


def _moved(point: Point | None) -> str:
    if not point:
        return "–"
    return f"{point.moved:.2f}" if point.moved < 9.995 else f"{point.moved:.0f}" if point.moved < 999 else ">999"


def _heading(left: str, right: str, width: int) -> Content:
    return Content.styled(left + right.rjust(width - len(left)), f"bold {MUTED}")


def _row(width: int, name: str, colour: str, share: float | None, figure: str) -> Content:
    length = width // 5
    room = width - length - FIGURE - 1
    filled = round(min(share, 1) * length) if share and math.isfinite(share) else 0
    track = (" " if share is None else "─") * (length - filled)
    label = Content.styled(one_line(name, room), colour).truncate(room + 1, pad=True)
    return Content.assemble(label, ("━" * filled, colour), (track, "$foreground 25%"), figure.rjust(FIGURE))
