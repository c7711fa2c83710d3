"""The atlas as pictures: a panel for each phrase."""

import math
from collections.abc import Iterator, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from engine.preview.atlas import AtlasEntry

COLUMNS = 6
COLOURS = {"red": "tab:red", "blue": "tab:blue", "stripe": "tab:green", "red stripe": "tab:purple"}


def arrows_figure(entries: Sequence[AtlasEntry]) -> Figure:
    figure = Figure()
    for entry, axes in _panels(figure, entries):
        points = [(prompt, entry.report.points[prompt]) for prompt in COLOURS]
        for prompt, point in points:
            colour = COLOURS[prompt]
            axes.plot(*point.frozen, "o", color=colour, fillstyle="none", markersize=9)
            axes.plot(*point.trained, "s", color=colour, markersize=5, label=prompt)
            if math.dist(point.frozen, point.trained) > 0.15:
                axes.annotate("", point.trained, point.frozen, arrowprops={"arrowstyle": "->", "color": colour})
        reach = 1.15 * max(2, *(abs(value) for _, point in points for value in point.trained))
        axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    return _finished(figure, "frozen ○ → trained ■, with colour on x and pattern on y")


def probes_figure(entries: Sequence[AtlasEntry]) -> Figure:
    figure = Figure()
    for entry, axes in _panels(figure, entries):
        for (probe, values), style in zip(entry.report.traces.items(), ("-", "--", ":"), strict=True):
            axes.plot(values, style, label=probe)
    return _finished(figure, "probes by step")


def _panels(figure: Figure, entries: Sequence[AtlasEntry]) -> Iterator[tuple[AtlasEntry, Axes]]:
    judged = [entry for entry in entries if entry.report.points]
    rows = math.ceil(len(judged) / COLUMNS)
    figure.set_size_inches(2.8 * COLUMNS, 3.1 * rows + 0.5)
    figure.subplots_adjust(left=0.03, right=0.99, top=0.89, bottom=0.04, hspace=0.4)
    for place, entry in enumerate(judged, start=1):
        axes = figure.add_subplot(rows, COLUMNS, place)
        axes.set_title(f"{entry.name}: {entry.report.verdict}\n{entry.phrase}", fontsize=10)
        axes.grid(alpha=0.3)
        yield entry, axes


def _finished(figure: Figure, title: str) -> Figure:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="upper center", ncols=4, title=title, frameon=False)
    return figure
