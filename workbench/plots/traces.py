"""A field's probes step by step, on a linear scale, as they may be negative."""

import math
from collections.abc import Mapping, Sequence

from rich.text import Text

from workbench.plots.canvas import PALETTE
from workbench.plots.chart import MIN_HEIGHT, MIN_WIDTH, chart
from workbench.plots.ticks import round_step, ticks
from workbench.text import one_line

FARTHEST = 1e12
MOVED = " moved"


def trace_plot(traces: Mapping[str, Sequence[float]], width: int, height: int, last_step: int = 0) -> Text:
    """The first few traces, each named at its end, in `height` lines of `width` cells. Empty if there are none."""
    rows = height - 1  # the last is for the steps
    finite = {name: [(n, v) for n, v in enumerate(trace) if abs(v) < FARTHEST] for name, trace in traces.items()}
    shown = [(name, trace) for name, trace in finite.items() if trace][: min(len(PALETTE), rows)]
    if not shown or width < MIN_WIDTH or height < MIN_HEIGHT:
        return Text()
    # What all the names say is said once, on the axis.
    suffix = MOVED if all(name.endswith(MOVED) for name, _ in shown) else ""
    steps = max(trace[-1][0] for _, trace in shown)
    lines = [
        (one_line(name.removesuffix(suffix), width // 3), [(step / max(steps, 1), value) for step, value in trace])
        for name, trace in shown
    ]
    values = [0.0, *(value for _, trace in shown for _, value in trace)]
    low, high = min(values), max(*values, min(values) + 0.5)
    labels = {tick: _label(tick) for tick in ticks(low, high, round_step((high - low) / math.ceil(rows / 2)))}
    return chart(lines, (low, high), labels, f"{suffix and 'moved, to '}step {last_step or steps}", width, height)


def _label(tick: float) -> str:
    return f"{tick:g}" if abs(tick) < 1e4 else f"{tick:.0e}".replace("e+0", "e").replace("+", "")
