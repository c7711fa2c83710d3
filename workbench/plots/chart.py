"""A line chart with its curves named at their ends, as the loss and trace plots have it."""

from collections.abc import Mapping, Sequence

from rich.cells import cell_len
from rich.text import Text

from workbench.plots.braille import XY, ChartLine, line_chart
from workbench.plots.canvas import GREY, PALETTE

MIN_WIDTH, MIN_HEIGHT = 20, 4


def chart(
    curves: Sequence[tuple[str, Sequence[XY]]],
    limits: tuple[float, float],
    ticks: Mapping[float, str],
    caption: str,
    width: int,
    height: int,
) -> Text:
    """`curves` are names with points (x from 0 to 1, y). The last of the `height` lines is the x axis."""
    rows, (low, high) = height - 1, limits
    names = [Text()] * height
    for (name, points), colour in reversed(list(zip(curves, PALETTE, strict=False))):
        if points and (free := [row for row in range(rows) if not names[row]]):
            end = (high - min(max(points[-1][1], low), high)) / (high - low) * (rows - 1)
            names[min((abs(row - round(end)), row) for row in free)[1]] = Text(name, colour)
    margin = 1 + max(cell_len(name.plain) for name in names)
    lines = [ChartLine(points, colour) for (_, points), colour in zip(curves, PALETTE, strict=False)]
    plot = line_chart(lines, limits, ticks, GREY, width - margin, height)
    plot[-1] = plot[-1][: max(len(plot[-1]) - len(caption) - 1, 0)] + Text(f" {caption}", GREY)
    for line, label in zip(plot, names, strict=True):
        line.append(" ").append(label).truncate(width, pad=True)
    return Text("\n", no_wrap=True, overflow="crop").join(plot)
