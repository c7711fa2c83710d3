"""Each prompt's way from its frozen place to its trained one."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Self

from rich.text import Text

from engine.verdict import Point, Report
from workbench.plots.canvas import FADED, GREY, PALETTE, Canvas
from workbench.plots.labels import Styled, draw_label
from workbench.plots.plane import CELL_ASPECT, Extent, Frame, Plane
from workbench.text import one_line, prompt_name

FROZEN, TRAINED, STAYED, PINNED = "○", "□", "◉", "◇"
KEY = f"{FROZEN} frozen  {TRAINED} trained  {STAYED} stayed"
HEADS = "▶◥▲◤◀◣▼◢"  # anticlockwise from east
OWN_COLOURS = {"red": "#e5534b", "blue": "#4a8ae8", "yellow": PALETTE[0], "green": PALETTE[3], "": "#848d99"}
MAX_ARROWS = 24
NEAR = 3  # cells, within which a second name for a prompt would only confuse
STILL = 0.25  # a prompt that keeps its cell, but moved more than this, has left the plane


@dataclass(frozen=True, slots=True)
class Arrow:
    label: str
    style: str
    start: tuple[int, int]
    end: tuple[int, int]
    has_stayed: bool

    @classmethod
    def of(cls, prompt: str, point: Point, style: str, plane: Plane) -> Self:
        start, end = plane.way(point.frozen, point.trained)
        return cls(prompt_name(prompt), style, start, end, has_stayed=start == end and point.moved < STILL)


def arrow_plot(
    report: Report,
    width: int,
    height: int,
    *,
    frame: Frame | None = None,
    lit: str | None = None,
    pinned: Report | None = None,
) -> Text:
    """The report's points in `height` lines of `width` cells; empty if it has none.

    All but the prompt `lit` fade. The arrows of `pinned`, a report in the same plane, lie behind.
    """
    points = _finite_points(report)
    if not points or width < 1 or height < 1:
        return Text()
    styles = colours_of(report.points)
    if lit in points:
        styles = dict.fromkeys(styles, FADED) | {lit: f"bold {styles[lit]}"}
    canvas = Canvas(width, max(height - 1, 1))  # the last row is the caption
    plane = Plane.showing(frame or frame_for(report, pinned=pinned), width, canvas.height)
    arrows = [Arrow.of(prompt, points[prompt], styles[prompt], plane) for prompt in _foremost(list(points), lit)]
    plane.draw_axes(canvas)
    behind = _draw_pinned(canvas, plane, _finite_points(pinned)) if pinned else []
    # Later marks cover earlier ones, so the first prompts and the trained ends go last.
    for draw in (_draw_shaft, _draw_start, _draw_end):
        for arrow in reversed(arrows):
            draw(canvas, arrow)
    labelled = _draw_labels(canvas, arrows)
    if labelled == len(points):
        _draw_origins(canvas, arrows)
    _draw_labels(canvas, [old for old in behind if all(math.dist(old.end, new.end) > NEAR for new in arrows)])
    plane.number_axes(canvas)
    if height == 1:
        return canvas.text()
    return canvas.text().append("\n").append(_caption(report.axes, len(points) - labelled, width))


def frame_for(report: Report, last: Frame | None = None, pinned: Report | None = None) -> Frame:
    """The part of the plane to show. Given the `last` one, it changes only when it must."""
    points = [point for each in (report, pinned) if each for point in _finite_points(each).values()]
    ends = [end for point in points for end in (point.frozen, point.trained)]
    x, y = (Extent.around([end[axis] for end in ends], last[axis] if last else None) for axis in (0, 1))
    return x, y


def colours_of(prompts: Iterable[str]) -> dict[str, str]:
    """A colour's name is drawn in that colour, which no other prompt then gets."""
    own = {prompt: OWN_COLOURS.get(prompt.lower()) for prompt in prompts}
    taken = set(own.values())
    spare = cycle(colour for colour in PALETTE if colour not in taken)
    return {prompt: colour or next(spare) for prompt, colour in own.items()}


def _finite_points(report: Report) -> dict[str, Point]:
    return {
        prompt: point
        for prompt, point in report.points.items()
        if all(map(math.isfinite, (*point.frozen, *point.trained)))
    }


def _foremost(prompts: Sequence[str], lit: str | None) -> list[str]:
    """Those to draw, in the order in which they get room. A crowd loses its middle: the watched prompts come last."""
    first = [prompt for prompt in (lit, "") if prompt is not None and prompt in prompts]
    return list(dict.fromkeys([*first, *prompts[: MAX_ARROWS // 2], *prompts[-MAX_ARROWS // 2 :]]))


def _draw_pinned(canvas: Canvas, plane: Plane, points: dict[str, Point]) -> list[Arrow]:
    """Those that went somewhere."""
    arrows = (Arrow.of(prompt, points[prompt], FADED, plane) for prompt in _foremost(list(points), None))
    moved = [arrow for arrow in arrows if arrow.start != arrow.end]
    for arrow in moved:
        canvas.segment(arrow.start, arrow.end, FADED)
        canvas.write(*arrow.end, PINNED, GREY)
    return moved


def _draw_shaft(canvas: Canvas, arrow: Arrow) -> None:
    across, down = arrow.end[0] - arrow.start[0], arrow.end[1] - arrow.start[1]
    if (cells := max(abs(across), abs(down))) < 2:
        return
    canvas.segment(arrow.start, arrow.end, arrow.style)
    eighths = round(math.atan2(-down * CELL_ASPECT, across) / (math.pi / 4))
    head = arrow.end[0] - round(across / cells), arrow.end[1] - round(down / cells)
    canvas.write(*head, HEADS[eighths % 8], arrow.style)


def _draw_start(canvas: Canvas, arrow: Arrow) -> None:
    canvas.write(*arrow.start, FROZEN, arrow.style)


def _draw_end(canvas: Canvas, arrow: Arrow) -> None:
    canvas.write(*arrow.end, STAYED if arrow.has_stayed else TRAINED, f"bold {arrow.style}")


def _draw_labels(canvas: Canvas, arrows: Sequence[Arrow]) -> int:
    """Label the trained ends, and say how many arrows that accounts for."""
    sharing: dict[tuple[int, int], list[Styled]] = {}
    for arrow in arrows:
        column, row = arrow.end
        # Side by side, two marks are too close for either to have a label of its own.
        cell = next((cell for cell in ((column - 1, row), (column + 1, row)) if cell in sharing), arrow.end)
        sharing.setdefault(arrow.end if arrow.end in sharing else cell, []).append((arrow.label, arrow.style))
    return sum(len(names) for cell, names in sharing.items() if draw_label(canvas, cell, names))


def _draw_origins(canvas: Canvas, arrows: Sequence[Arrow]) -> None:
    """Where arrows meet, only colour would tell which came from where."""
    ends, starts = Counter(arrow.end for arrow in arrows), Counter(arrow.start for arrow in arrows)
    for arrow in arrows:
        if ends[arrow.end] > 1 and starts[arrow.start] == 1 and all(math.dist(arrow.start, end) > NEAR for end in ends):
            draw_label(canvas, arrow.start, [(arrow.label, f"italic {arrow.style}")])


def _caption(axes: tuple[str, str], unlabelled: int, width: int) -> Text:
    """The axes are named after prompts, so their names stay out of the plane, where they would pass for labels."""
    more = f"+{unlabelled} more" if unlabelled else ""
    named = [(sign, name) for sign, name in zip(("x → ", "y ↑ "), axes, strict=True) if name]
    room = (width - len(more)) // max(len(named), 1) - len("x →   ")
    caption = Text("  ".join(sign + one_line(name, room) for sign, name in named), f"italic {GREY}")
    caption.truncate(max(width - len(more), 0), pad=True)
    caption.append(more).truncate(width)
    return caption
