"""A curve for each rule's loss, on a logarithmic scale, as rules differ by orders of magnitude."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import fmean

from rich.text import Text

from workbench.plots.braille import XY
from workbench.plots.canvas import GREY, PALETTE
from workbench.plots.chart import MIN_HEIGHT, MIN_WIDTH, chart
from workbench.plots.traces import trace_plot
from workbench.text import one_line

MAX_DECADES = 6  # smaller losses, and 0, lie on the floor
MARGINS = 8  # cells, for the ticks and the curves' numbers


def loss_plot(curves: Mapping[str, Sequence[float]], width: int, height: int, last_step: int = 0) -> Text:
    """Each rule's loss by step, and a legend, in `height` lines of `width` cells. Empty if there are no steps.

    `last_step` is for curves in which a point stands for several steps.
    """
    steps = max(map(len, curves.values()), default=0)
    if not steps or width < MIN_WIDTH or height < MIN_HEIGHT:
        return Text()
    if any(loss < -(10**-MAX_DECADES) for curve in curves.values() for loss in curve):  # a reward has no logarithm
        return trace_plot(curves, width, height, last_step or steps)
    smooth = [_smoothed(curve, width - MARGINS) for curve in list(curves.values())[: len(PALETTE)]]
    low, high = _decades([loss for curve in smooth for _, loss in curve])
    exponents = range(high, low - 1, -math.ceil((high - low) / (height - 3)))
    ticks = {float(each): f"{10.0**each:g}" if -3 <= each <= 3 else f"1e{each}" for each in exponents}
    lines = [
        (str(number), [(step / max(steps - 1, 1), math.log10(loss) if loss > 0 else low) for step, loss in curve])
        for number, curve in enumerate(smooth, start=1)
    ]
    plot = chart(lines, (low, high), ticks, f"step {last_step or steps}", width, height - 1)
    return plot.append("\n").append(_legend(list(curves), width))


def _smoothed(curve: Sequence[float], most: int) -> list[XY]:
    """At most `most` points (step, loss), each the mean of its stretch: single steps are mostly noise."""
    count = min(len(curve), most)
    edges = [index * len(curve) // max(count, 1) for index in range(count + 1)]
    stretches = (
        ((start + end - 1) / 2, [min(loss, 1e99) for loss in curve[start:end] if math.isfinite(loss)])
        for start, end in pairwise(edges)
    )
    return [(step, fmean(losses)) for step, losses in stretches if losses]


def _decades(losses: Sequence[float]) -> tuple[int, int]:
    """The powers of ten at the floor and at the top."""
    exponents = [math.log10(loss) for loss in losses if loss > 0] or [0.0]
    high = math.ceil(max(exponents))
    return max(min(math.floor(min(exponents)), high - 1), high - MAX_DECADES), high


def _legend(rules: Sequence[str], width: int) -> Text:
    """One line that names the first rules. The others' curves still have their numbers."""
    for shown in range(min(len(rules), len(PALETTE)), 0, -1):
        more = f"and {len(rules) - shown} more" if shown < len(rules) else ""
        room = max((width - len(more)) // shown - len("1   "), 14)
        entries = [Text(f"{index + 1} {one_line(rules[index], room)}", PALETTE[index]) for index in range(shown)]
        legend = Text("  ").join([*entries, Text(more, GREY)] if more else entries)
        if legend.cell_len <= width:
            break
    legend.truncate(width, overflow="ellipsis")
    return legend
