from rich.cells import cell_len

from workbench.plots import loss_plot


def draw(curves, width=60, height=10):
    return loss_plot(curves, width, height).plain.split("\n")


def test_losses_of_any_size_share_a_logarithmic_scale():
    *rows, steps, legend = draw(
        {"red=blue": [1.0] * 9, "dot#dot": [0.01] * 9, "#": [0.0] * 9, "red++": [1e-4, 0.1] * 4}
    )
    ends = {row[-1]: row[:5].strip() for row in rows if row[-1] != " "}
    assert (ends["1"], ends["2"], ends["3"]) == ("1", "0.01", "1e-4")
    assert steps.rstrip().endswith("step 9")
    assert legend == "1 red=blue  2 dot#dot  3 #  4 red++"


def test_curves_that_end_together_keep_their_numbers():
    *rows, _, _ = draw({"red=blue": [1.0, 0.1], "dot#dot": [0.5, 0.1]})
    assert {row[-1] for row in rows} == {" ", "1", "2"}


def test_noise_is_averaged_away():
    rows = draw({"red=blue": [0.1, 0.9] * 5000})
    assert sum(any("⠁" <= glyph <= "⣿" for glyph in row) for row in rows) == 1


def test_many_rules_are_counted_and_fit():
    rows = draw({f"猫{n}=犬 " * 9: [1 / (n + 1), 0.5] for n in range(500)})
    assert rows[-1].endswith("and 498 more")
    assert len(rows) == 10
    assert max(map(cell_len, rows)) == 60


def test_no_steps_give_no_plot():
    assert draw({}) == draw({"#": []}) == [""]


def test_a_rule_that_the_legend_has_no_room_for_keeps_its_curve():
    curves = {"red=blue": [1, 0.1], "stripe=dot": [0.1, 0.01], "yellow#yellow": [0.01, 0.001]}
    *rows, legend = loss_plot(curves, 30, 10).plain.splitlines()
    assert "and 2 more" in legend
    assert [row[-1] for row in rows[:-1] if row[-1] != " "] == ["1", "2", "3"]


def test_a_negative_loss_is_seen_to_fall():
    plot = loss_plot({";crimson": [-0.1, -0.5, -1.0]}, 40, 10, last_step=30).plain
    (end,) = (row for row in plot.splitlines() if ";crimson" in row)
    assert end.lstrip().startswith("-1┤")
    assert "step 30" in plot
