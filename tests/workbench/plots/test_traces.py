import math

import pytest
from rich.cells import cell_len

from workbench.plots import trace_plot


def draw(traces, width=60, height=10):
    return trace_plot(traces, width, height).plain.split("\n")


def test_traces_share_a_linear_scale_and_are_named_at_their_ends():
    *rows, steps = draw({"colour": [1, 0, -1], "leak": [0, 0, 0], "hold": [1, 1, 1]})
    assert [(row.partition("┤")[0].strip(), row.split()[-1]) for row in rows[::4]] == [
        ("1", "hold"),
        ("0", "leak"),
        ("-1", "colour"),
    ]
    assert "step 2" in steps


def test_what_all_names_say_is_said_once():
    assert "".join(draw({'"cat" moved': [0, 1], '"dog" moved': [0, 1]})).count("moved") == 1


@pytest.mark.parametrize(("width", "height"), [(20, 4), (41, 10)])
def test_odd_traces_fill_the_room_exactly(width, height):
    traces = {"猫" * 50: [0, math.nan, 9e11], "flat": [0.0], "none": [], **{f"p{n}": [-n, math.inf] for n in range(9)}}
    assert [cell_len(row) for row in draw(traces, width, height)] == [width] * height


def test_no_traces_give_no_plot():
    assert draw({}) == [""]
