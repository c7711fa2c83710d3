"""The only module that touches plotext, which aborts the process on a NaN or on a point far outside its limits."""

import math
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from rich.text import Text

XY = tuple[float, float]

POINTS_PER_COLUMN = 4

_figure_lock = threading.Lock()  # plotext has one figure for the whole process


class ChartLine(NamedTuple):
    points: Sequence[XY]  # x is from 0 to 1
    colour: str


def line_chart(
    lines: Sequence[ChartLine],
    limits: tuple[float, float],
    ticks: Mapping[float, str],
    axis_style: str,
    width: int,
    height: int,
) -> list[Text]:
    """The rows of a chart: the y axis with its `ticks`, the lines, and in the last row the x axis."""
    low, high = limits
    with _figure(width, height) as (plotext, figure):
        figure.theme("colorless")
        figure.axes(False, axis="x", side="upper").axes(False, axis="y", side="right")
        figure.ruler("x").lim(0, 1).frequency(0)
        figure.ruler("y").lim(low, high).ticks(list(ticks), list(ticks.values()))
        for points, colour in reversed(lines):
            if finite := [(x, min(max(y, low), high)) for x, y in points if 0 <= x <= 1 and math.isfinite(y)]:
                xs, ys = zip(*_thinned(finite, POINTS_PER_COLUMN * width), strict=True)
                marker = plotext.marker("braille", pixel=plotext.pixel(foreground=_rgb(colour)))
                figure.draw(figure.signal(list(xs), list(ys), marker=marker).lines())
        return list(Text.from_ansi(figure.build().string(), style=axis_style).split())[:height]


def braille_line(points: Iterable[XY], width: int, height: int) -> list[str]:
    """The rows of a line through `points`, which are in cells: (0, 0) is the middle of the top left one."""
    finite = [(x, y) for x, y in points if math.isfinite(x) and math.isfinite(y)]
    if not finite or width < 1 or height < 1:
        return []
    xs, ys = zip(*_thinned(finite, POINTS_PER_COLUMN * width), strict=True)

    with _figure(width, height) as (_, figure):
        figure.axes(False)
        for axis, size in (("x", width), ("y", height)):
            figure.ruler(axis).lim(0, size).alignment(lim="edge").frequency(0)
        across = [_clipped(x + 0.5, width) for x in xs]
        up = [_clipped(height - y - 0.5, height) for y in ys]
        figure.draw(figure.signal(across, up, marker="braille").lines())
        return str(figure.build().string(colorless=True)).splitlines()


@contextmanager
def _figure(width: int, height: int) -> Iterator[tuple[Any, Any]]:
    """plotext, and its figure made empty."""
    import plotext  # slow, and not needed for the first screen

    with _figure_lock:
        plotext.terminal.limit(False, False)
        plotext.figure.clear()
        plotext.figure.plot_size(width, height)
        yield plotext, plotext.figure


def _rgb(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour.removeprefix("#")))


def _thinned(points: Sequence[XY], most: int) -> Sequence[XY]:
    if len(points) <= most:
        return points
    return [points[index * (len(points) - 1) // (most - 1)] for index in range(most)]


def _clipped(value: float, size: int) -> float:
    return min(max(value, 0.01), size - 0.01)
