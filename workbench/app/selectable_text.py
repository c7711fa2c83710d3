"""Wrapped text in which some paragraphs can be selected."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.events import Click
from textual.geometry import Region

from workbench.app.wrapped_text import WrappedText

Paragraph = tuple[int | None, Sequence[Content]]  # its number among the choices, if it is one, and its rows


class SelectableText(WrappedText):
    """Textual's own lists take longer to refill than a field takes to train."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "step(-1)", show=False),
        Binding("down", "step(1)", show=False),
        Binding("enter", "choose", show=False),
    ]

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self.selected: int | None = None
        self._numbers: list[int | None] = []  # of each row

    def show_paragraphs(self, paragraphs: Callable[[int], Iterable[Paragraph]]) -> None:
        def wrap(width: int) -> Iterator[Content]:
            self._numbers = []
            for number, rows in paragraphs(width):
                self._numbers += [number] * len(rows)
                yield from rows

        self.show_rows(wrap)

    def select(self, number: int | None) -> None:
        number = number if number in self._numbers else None
        if number != self.selected:
            self.selected = number
            self.refresh()
            if number is not None:
                rows = Region(0, self._numbers.index(number), 1, self._numbers.count(number))
                self.scroll_to_region(rows, animate=False)

    def action_choose(self) -> None:
        """Enter was pressed, or a choice was clicked."""

    def action_step(self, by: int) -> None:
        number = 0 if self.selected is None else self.selected + by
        if number in self._numbers:
            self.select(number)
        else:  # on to the text around the choices
            self.scroll_relative(y=by, animate=False)

    def on_click(self, event: Click) -> None:
        if (offset := event.get_content_offset(self)) is not None:
            number = self._number_at(offset.y + self.scroll_offset.y)
            self.select(number)
            if number is not None:
                self.action_choose()

    def allow_focus(self) -> bool:
        return 0 in self._numbers or super().allow_focus()

    def row_at(self, index: int) -> Content:
        row = super().row_at(index)
        if self.selected is not None and self._number_at(index) == self.selected:
            mark = "underline" if self.app.no_color else "on $primary 30%"
            return row.truncate(self.size.width, pad=True).stylize_before(mark)
        return row

    def _number_at(self, index: int) -> int | None:
        return self._numbers[index] if index < len(self._numbers) else None
