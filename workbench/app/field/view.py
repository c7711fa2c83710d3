"""What is shown of a field: its name, its plot and its verdict, and the table, which lies under the phrase."""

from collections.abc import Mapping

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from engine.verdict import Report
from workbench.app.field.findings import Findings
from workbench.app.field.pinning import Pin
from workbench.app.field.plot import FieldPlot
from workbench.app.field.table import ProgressTable
from workbench.app.wrapped_text import WrappedText

ABOUT = {
    "fixture": "A linear toy that knows red, blue, stripe and dot.",
    "words": "Knows only the words; assumes concepts are somewhat alike.",
    "measured": "Uses concepts and leaks measured on the chosen model.",
}


class FieldView(Vertical):
    def __init__(self, keys: Mapping[str, str]) -> None:
        super().__init__(classes="pane")
        self.about, self.picture, self.table = WrappedText("about"), FieldPlot(), ProgressTable()
        self.verdict = Findings(keys["suggest"])

    def compose(self) -> ComposeResult:
        yield from (self.about, self.picture, self.verdict)

    def action_traces(self) -> None:
        self.picture.toggle_traces()
        self.border_subtitle = self.picture.key

    def show_plot(self, report: Report, pin: Pin, hint: str) -> None:
        """`hint` stands in for a plot without points."""
        self.about.show(pin.caption(self.about.size.width) or Text(ABOUT[report.field]))
        self.table.show_report(report, pin.report)
        self.picture.show_report(report, self.table.lit, pin.report, hint)
        self.border_subtitle = self.picture.key

    def show_nothing(self, lines: list[Text], hint: str) -> None:
        """`lines` take the verdict's place, and `hint` the plot's."""
        self.dim("-behind", False)
        self.about.show(Text())
        self.table.show_report(None)
        self.picture.show_report(None, hint=hint)
        self.verdict.show_lines(lines)
        self.border_subtitle = ""

    def dim(self, reason: str, is_dim: bool) -> None:
        """`reason` is a class of the style sheet."""
        for widget in (self, self.table):
            widget.set_class(is_dim, reason)
