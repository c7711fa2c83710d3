"""Wrapped text that changes at every keystroke."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from rich.text import Text
from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from workbench.text import BULLET, verdict_text

MUTED = "$foreground 65%"
MIN_WIDTH = 16

Wrapper = Callable[[int], Iterator[Content]]  # a width → the rows


class WrappedText(ScrollView):
    """Unlike a Static, it paints only the rows in view, and new text does not lay the whole screen out again."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.rows: Sequence[Content] = ()
        self._wrapper: Wrapper = lambda width: iter(())

    def show(self, text: Text) -> None:
        self.show_rows(partial(wrap_lines, Content.from_rich_text(text)))

    def show_rows(self, wrapper: Wrapper) -> None:
        self._wrapper = wrapper
        before, self.rows = self.rows, list(wrapper(max(self.scrollable_content_region.width, MIN_WIDTH)))
        self.virtual_size = Size(0, max(len(self.rows), self.size.height))
        if len(before) != len(self.rows) or not all(map(Content.is_same, before, self.rows)):
            self.refresh()

    def on_resize(self) -> None:
        self.show_rows(self._wrapper)

    def allow_focus(self) -> bool:
        """Tab stops here only when there is something to scroll."""
        return 0 < self.size.height < len(self.rows)  # `max_scroll_y` lags behind a resize

    def row_at(self, index: int) -> Content:
        return self.rows[index] if index < len(self.rows) else Content()

    def render_line(self, y: int) -> Strip:
        row = self.row_at(y + self.scroll_offset.y)
        return Strip(row.render_segments(self.visual_style)).adjust_cell_length(self.size.width, self.rich_style)


def verdict_label(verdict: str) -> Content:
    return Content.from_rich_text(verdict_text(verdict))


def hanging(text: Content, width: int, before: str = "", after: str = "") -> list[Content]:
    """`text` wrapped between two margins, which are filled on its first row."""
    room = max(width - len(before) - len(after), 4)
    first, *rest = text.wrap(room) or [Content()]
    return [
        Content.assemble((before, MUTED), first.truncate(room, pad=True), (after, "$text-accent")),
        *(row.pad_left(len(before)) for row in rest),
    ]


def wrap_lines(text: Content, width: int) -> Iterator[Content]:
    for line in text.split():
        before = BULLET if line.plain.startswith(BULLET) else ""
        yield from hanging(line[len(before) :], width, before)
