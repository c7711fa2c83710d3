"""A grid of terminal cells to draw on."""

from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from rich.cells import cell_len, split_graphemes
from rich.text import Text

from workbench.plots.braille import braille_line

# Mid tones, which read on dark and on light terminals. No red or blue: prompts are often called that.
PALETTE = ("#b8860b", "#1a9c90", "#b565d0", "#5f9e35", "#d0703c", "#cf5f98")
GREY = "#7d8590"
FADED = f"dim {GREY}"


class Layer(IntEnum):
    """What is drawn covers only its own layer and those before it."""

    BLANK = 0
    AXIS = 1
    LINE = 2
    TEXT = 3


class Cell(NamedTuple):
    glyph: str = " "  # "" in the second half of a wide character
    style: str = ""
    layer: Layer = Layer.BLANK


class Canvas:
    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self._rows = [[Cell()] * width for _ in range(height)]

    def write(self, column: int, row: int, text: str, style: str, layer: Layer = Layer.TEXT) -> None:
        """Write `text`, unless it would leave the canvas or cover a later layer."""
        covered = self.layers(column, row, cell_len(text))
        if not covered or max(covered) > layer:
            return
        for start, end, size in split_graphemes(text)[0]:
            glyphs = [text[start:end], ""][:size]
            self._rows[row][column : column + size] = [Cell(glyph, style, layer) for glyph in glyphs]
            column += size

    def segment(self, start: tuple[int, int], end: tuple[int, int], style: str) -> None:
        """A straight stroke between two cells of the canvas."""
        left, top = min(start[0], end[0]), min(start[1], end[1])
        self._overlay(left, top, _segment(end[0] - start[0], end[1] - start[1]), style)

    def _overlay(self, left: int, top: int, lines: Iterable[str], style: str) -> None:
        for row, glyphs in enumerate(lines, start=top):
            for column, glyph in enumerate(glyphs, start=left):
                if glyph != " " and (old := self._rows[row][column]).layer <= Layer.LINE:
                    # A braille character's bits are its dots, so lines that cross keep theirs.
                    dots = chr(ord(glyph) | ord(old.glyph)) if old.layer is Layer.LINE else glyph
                    self._rows[row][column] = Cell(dots, style, Layer.LINE)

    def layers(self, column: int, row: int, length: int) -> list[Layer]:
        """What a stretch of a row holds; nothing if it leaves the canvas."""
        if not (0 <= row < self.height and 0 <= column <= self.width - length):
            return []
        return [cell.layer for cell in self._rows[row][column : column + length]]

    def has_room(self, column: int, row: int, length: int) -> bool:
        """Whether text fits here without touching other text."""
        start, end = max(column - 1, 0), min(column + length + 1, self.width)
        return bool(self.layers(column, row, length)) and Layer.TEXT not in self.layers(start, row, end - start)

    def text(self) -> Text:
        lines = (
            Text.assemble(
                *(("".join(cell.glyph for cell in run), style) for style, run in groupby(row, lambda cell: cell.style))
            )
            for row in self._rows
        )
        return Text("\n", no_wrap=True, overflow="crop").join(lines)


@lru_cache(maxsize=4096)  # most arrows are the same after a keystroke
def _segment(across: int, down: int) -> list[str]:
    x, y = max(-across, 0), max(-down, 0)
    return braille_line([(x, y), (x + across, y + down)], abs(across) + 1, abs(down) + 1)
