"""Frozen pictures beside trained ones, two pixels to a cell."""

import math
from collections.abc import Sequence
from enum import Enum, auto
from functools import cache, lru_cache
from itertools import groupby, product
from typing import TYPE_CHECKING, NamedTuple

from rich.cells import set_cell_size
from rich.color import Color
from rich.style import Style
from rich.text import Text

from workbench.plots.canvas import GREY
from workbench.text import one_line

if TYPE_CHECKING:
    from PIL.Image import Image

RGB = tuple[int, ...]

LEAST_ROWS, FAIR_ROWS, MOST_ROWS = 2, 6, 32  # of a tile; pairs are left out rather than shrunk below the second
GAP = 3  # cells between pairs
SHADES = " ░▒▓█"


class ColourMode(Enum):
    """What the terminal draws with."""

    TRUE = auto()
    XTERM = auto()  # 256 colours
    LIGHT = auto()  # no colour, and text is light on dark
    DARK = auto()


class Pair(NamedTuple):
    caption: str
    frozen: "Image"
    trained: "Image"


def pairs_in(sheet: "Image", captions: Sequence[str]) -> list[Pair]:
    """The rows of a sheet such as preview.png."""
    side = sheet.width // 2
    return [
        Pair(caption, *(sheet.crop((left, top, left + side, top + side)) for left in (0, side)))
        for caption, top in zip(captions, range(0, sheet.height, side), strict=False)
    ]


def sheet_of(pairs: Sequence[Pair]) -> "Image":
    """The reverse of `pairs_in`."""
    from PIL import Image

    side = pairs[0].frozen.width
    sheet = Image.new("RGB", (2 * side, len(pairs) * side))
    for row, pair in enumerate(pairs):
        sheet.paste(pair.frozen, (0, row * side))
        sheet.paste(pair.trained, (side, row * side))
    return sheet


def picture_plot(pairs: Sequence[Pair], width: int, height: int, mode: ColourMode) -> Text:
    """The first pairs, each over its caption, as large as `height` lines of `width` cells allow."""
    count, across, rows = _grid(len(pairs), width, height)
    if 0 < count < len(pairs):
        more, last = f"  +{len(pairs) - count} more", pairs[count - 1]
        pairs = [*pairs[: count - 1], last._replace(caption=one_line(last.caption, 4 * rows + 1 - len(more)) + more)]
    lines = []
    for first in range(0, count, across):
        blocks = [_block(pair, rows, mode) for pair in pairs[first : min(first + across, count)]]
        lines += [Text(" " * GAP).join(parts) for parts in zip(*blocks, strict=True)]
    return Text("\n").join(lines)


def _grid(most: int, width: int, height: int) -> tuple[int, int, int]:
    """How many pairs to show, how many of them side by side, and a tile's rows."""
    for count in range(most, 0, -1):
        rows, across = max(
            (min(height // math.ceil(count / across) - 1, ((width + GAP) // across - GAP - 1) // 4, MOST_ROWS), across)
            for across in range(1, count + 1)
        )
        if rows >= (FAIR_ROWS if count > 1 else LEAST_ROWS):
            return count, across, rows
    return 0, 1, 0


def _block(pair: Pair, rows: int, mode: ColourMode) -> list[Text]:
    width = 4 * rows + 1
    tiles = zip(_tile(pair.frozen, rows, mode), _tile(pair.trained, rows, mode), strict=True)
    caption = Text(set_cell_size(one_line(pair.caption, width), width), GREY)
    return [*(Text(" ").join(sides) for sides in tiles), caption]


def _tile(picture: "Image", rows: int, mode: ColourMode) -> list[Text]:
    from PIL import Image, ImageOps

    side = 2 * rows
    if mode in (ColourMode.LIGHT, ColourMode.DARK):
        greys = picture.convert("L").resize((side, rows), Image.Resampling.BOX).tobytes()
        shades = SHADES if mode is ColourMode.LIGHT else SHADES[::-1]
        cells = "".join(shades[grey * len(shades) // 256] for grey in greys)
        return [Text(cells[start : start + side]) for start in range(0, len(cells), side)]
    small = picture.convert("RGB").resize((side, side), Image.Resampling.BOX)
    # Fewer colours make longer runs, and fewer cells that change: both are bytes saved on a slow line.
    if mode is ColourMode.XTERM:
        small = small.quantize(palette=_xterm_palette(), dither=Image.Dither.NONE).convert("RGB")
    else:
        small = ImageOps.posterize(small, 5)
    data = small.tobytes()
    pixels = [tuple(data[start : start + 3]) for start in range(0, len(data), 3)]
    lines = [pixels[start : start + side] for start in range(0, len(pixels), side)]
    return [_half_blocks(upper, lower) for upper, lower in zip(lines[::2], lines[1::2], strict=True)]


def _half_blocks(upper: Sequence[RGB], lower: Sequence[RGB]) -> Text:
    runs = groupby(zip(upper, lower, strict=True))
    return Text.assemble(*(("▀" * len(list(run)), _style(*colours)) for colours, run in runs))


@lru_cache(maxsize=4096)
def _style(upper: RGB, lower: RGB) -> Style:
    return Style.from_color(Color.from_rgb(*upper), Color.from_rgb(*lower))


@cache
def _xterm_palette() -> "Image":
    """The colour cube and the greys. The first 16 colours are the user's own, and so unknown."""
    from PIL import Image

    colours = [*product((0, 95, 135, 175, 215, 255), repeat=3), *((grey,) * 3 for grey in range(8, 239, 10))]
    palette = Image.new("P", (1, 1))
    palette.putpalette([channel for colour in colours for channel in colour])
    return palette
