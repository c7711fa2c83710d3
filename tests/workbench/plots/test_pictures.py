import pytest
from PIL import Image
from rich.console import Console

from workbench.plots.pictures import ColourMode, Pair, pairs_in, picture_plot


def halves(upper, lower):
    picture = Image.new("RGB", (32, 32), lower)
    picture.paste(upper, (0, 0, 32, 16))
    return picture


PAIR = Pair("[b]猫", halves("#f80000", "#f80000"), halves("#ffffff", "#000000"))


@pytest.mark.parametrize(
    ("colours", "red", "white"), [(ColourMode.TRUE, "#f80000", "#f8f8f8"), (ColourMode.XTERM, "#ff0000", "#ffffff")]
)
def test_a_cell_holds_two_pixels_frozen_on_the_left(colours, red, white):
    *rows, caption = picture_plot([PAIR], 13, 4, colours).split()
    frozen, trained = (rows[1].get_style_at_offset(Console(), column) for column in (0, 12))
    assert [row.plain for row in rows] == ["▀▀▀▀▀▀ ▀▀▀▀▀▀"] * 3
    assert [each.name for each in (frozen.color, frozen.bgcolor)] == [red, red]
    assert [each.name for each in (trained.color, trained.bgcolor)] == [white, "#000000"]
    assert caption.plain.strip() == "[b]猫"


def test_without_colour_shades_show_the_brightness_on_either_background():
    assert picture_plot([PAIR], 9, 3, ColourMode.LIGHT).plain.split("\n")[:2] == ["░░░░ ████", "░░░░     "]
    assert picture_plot([PAIR], 9, 3, ColourMode.DARK).plain.split("\n")[:2] == ["▓▓▓▓     ", "▓▓▓▓ ████"]


def test_pairs_that_would_be_too_small_are_counted_instead():
    assert picture_plot([PAIR] * 5, 60, 8, ColourMode.TRUE).plain.split("\n")[-1].split() == [
        "[b]猫",
        "[b]猫",
        "+3",
        "more",
    ]
    assert not picture_plot([PAIR], 8, 8, ColourMode.TRUE)


def test_a_sheet_is_cut_into_its_rows():
    sheet = Image.new("L", (4, 4))
    sheet.paste(9, (2, 2, 4, 4))
    corners = [(pair.frozen.getpixel((0, 0)), pair.trained.getpixel((0, 0))) for pair in pairs_in(sheet, "abc")]
    assert corners == [(0, 0), (0, 9)]
