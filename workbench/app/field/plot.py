"""A report as a picture: its arrows, or its probe traces."""

from rich.text import Text
from textual import on

from engine.verdict import Report
from workbench.app.widgets import Picture
from workbench.plots import arrow_plot, trace_plot
from workbench.plots.arrows import KEY, PINNED, frame_for
from workbench.plots.plane import Frame

NO_POINTS = "Nothing to plot."


class FieldPlot(Picture):
    def __init__(self) -> None:
        super().__init__()
        self._report: Report | None = None
        self._pinned: Report | None = None
        self._frame: Frame | None = None
        self._lit: str | None = None
        self._hint = NO_POINTS
        self._shows_traces = False

    @property
    def key(self) -> str:
        """What the marks mean."""
        if not self._report or not self._report.points:
            return ""
        return "probes, step by step" if self._shows_traces else KEY + (f"  {PINNED} pinned" if self._pinned else "")

    def show_report(
        self, report: Report | None, lit: str | None = None, pinned: Report | None = None, hint: str = NO_POINTS
    ) -> None:
        self._report, self._lit, self._pinned, self._hint = report, lit, pinned, hint
        self._frame = frame_for(report, self._frame, pinned) if report else None
        self._draw()

    def light(self, prompt: str | None) -> None:
        if prompt != self._lit:
            self._lit = prompt
            self._draw()

    def toggle_traces(self) -> None:
        self._shows_traces = not self._shows_traces
        self._draw()

    @on(Picture.Resized)
    def _draw(self) -> None:
        if not self._report:
            plot = Text()
        elif self._shows_traces:
            plot = trace_plot(self._report.traces, *self.room)
        else:
            plot = arrow_plot(self._report, *self.room, frame=self._frame, lit=self._lit, pinned=self._pinned)
        self.show(plot, otherwise=self._hint)
