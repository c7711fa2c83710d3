"""Lines that are drawn elsewhere, of which only what changed is painted again."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, zip_longest

from rich.console import Console
from rich.segment import Segment
from rich.text import Text
from textual.app import App
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from workbench.plots.pictures import ColourMode

STYLE_BYTES = 42  # to set two true colours

_console = Console()


class StripView(Widget):
    class Resized(Message):
        """It needs new lines."""

    lines: Sequence[Strip] = ()

    def show(self, lines: Sequence[Strip]) -> None:
        before, self.lines = self.lines, lines
        if regions := [Region(0, y, part.cell_length, 1) for y, part in _changes(before, lines)]:
            self.refresh(*regions)

    def on_resize(self) -> None:
        self.post_message(self.Resized())

    def render_line(self, y: int) -> Strip:
        line = self.lines[y] if y < len(self.lines) else Strip([])
        return line.apply_style(self.rich_style).adjust_cell_length(self.size.width, self.rich_style)


class PanelArea(Widget):
    """A view for each panel, so that a change to one does not repaint those on its left."""

    def __init__(self) -> None:
        super().__init__()
        self._views: dict[Region, StripView] = {}

    def render(self) -> str:
        return ""  # a widget without children would show its class's name

    def show(self, panels: Mapping[Region, Sequence[Strip]]) -> None:
        for place in self._views.keys() - panels.keys():
            self._views.pop(place).remove()
        for place, lines in panels.items():
            if place not in self._views:
                self._views[place] = view = StripView()
                view.styles.offset, (view.styles.width, view.styles.height) = place.offset, place.size
                self.mount(view)
            self._views[place].show(lines)

    def on_resize(self) -> None:
        self.post_message(StripView.Resized())


def strips(text: Text, width: int, height: int) -> list[Strip]:
    """`text`, cut or padded to that size."""
    lines = [Strip(line).adjust_cell_length(width) for line in Segment.split_lines(text.render(_console))]
    return [*lines, *[Strip.blank(width)] * height][:height]


def bytes_to_paint(before: Sequence[Strip], after: Sequence[Strip]) -> int:
    return sum(STYLE_BYTES * len(part) + len(part.text.encode()) for _, part in _changes(before, after))


def colour_mode_of(app: App[object]) -> ColourMode:
    if app.no_color:
        return ColourMode.LIGHT if app.current_theme.dark else ColourMode.DARK
    return ColourMode.TRUE if app.console.color_system == "truecolor" else ColourMode.XTERM


def _changes(before: Sequence[Strip], after: Sequence[Strip]) -> Iterator[tuple[int, Strip]]:
    """Each line that changed, up to its last change. Textual always paints from a widget's left edge."""
    for y, (old, new) in enumerate(zip_longest(before, after, fillvalue=Strip([]))):
        if old is not new:
            padded = new.extend_cell_length(old.cell_length)
            if ends := [end for end, _ in _placed(padded) - _placed(old)]:
                yield y, padded.crop(0, max(ends))


def _placed(line: Strip) -> set[tuple[int, Segment]]:
    return set(zip(accumulate(segment.cell_length for segment in line), line, strict=True))
