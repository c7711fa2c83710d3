"""What the stock pipeline draws with an exported LoRA, and whether the verdict agrees."""

from pathlib import Path

import pytest

from engine import train
from engine.recipe import load_recipe

NEARLY_ALL, SOME = 9, 6  # of ten


def showing(pictures, words):
    return sum(set(words.split()) <= set(seen) for seen in pictures)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("phrase", "prompt", "shown", "gone", "intact"),
    [
        ("red=blue|#|stripe#stripe", "a red circle", "blue circle", "red", ["stripe", "green square"]),
        ("red--|stripe#stripe", "red", None, "red", ["stripe", "green square"]),
        ("red++", "circle", "red circle", None, []),
        ("red=red stripe", "red", "red stripe", None, ["blue", "blue dot"]),
        ("dot--:mode=gem:keep=red", "dot", None, "dot", ["red", "green square"]),
        ("red stripe=stripe|#", "red stripe", "stripe", "red", ["green square"]),
        ("red^blue", "red", "blue", "red", ["blue", "green square"]),
        ("=green", "", "green", None, []),
        ("red~blue", "red", "blue", "red", []),
    ],
)
def test_a_phrase_does_its_job_and_is_called_right(frozen, painter, phrase, prompt, shown, gone, intact):
    result = train(phrase, watch=intact)
    trained = painter(result)
    if shown:
        assert showing(trained(prompt), shown) >= NEARLY_ALL
    if gone:
        assert showing(trained(prompt), gone) <= SOME < showing(frozen(prompt), gone)
    else:
        assert showing(frozen(prompt), shown) <= SOME
    assert sum(None not in seen for seen in trained(prompt)) > SOME
    for other in intact:
        assert showing(trained(other), other) >= NEARLY_ALL
        assert sum(before == after for before, after in zip(frozen(other), trained(other), strict=True)) >= SOME
    assert result["verdict"] == "right"


@pytest.mark.slow
def test_a_mutual_blend_leaves_other_prompts_as_they_are(painter):
    result = train("red%stripe:-1|stripe%red:-1", lr=2e-3)
    trained = painter(result)
    for prompt in ("green circle", "yellow square"):
        assert showing(trained(prompt), prompt) >= NEARLY_ALL


def test_a_run_that_collapses_unrelated_prompts_ends_and_keeps_an_intact_adapter(painter):
    result = train("dot++:guidance=10", steps=300)
    assert (result["verdict"], result["ending"]) == ("needs help", "unrelated prompts broke down")
    assert result["kept_step"] < result["steps"] < 300
    assert "`dot++:guidance=10`" in result["notes"][0]
    assert "is saved as rejected.safetensors" in result["notes"][-1]
    assert load_recipe(Path(result["folder"], "rejected.safetensors")).found.steps == result["steps"]
    assert sum(seen.outline is not None for seen in painter(result)("a harbour at dawn")) > SOME


@pytest.mark.slow
def test_erasing_what_is_pinned_is_a_conflict():
    result = train("red--|red#red")
    assert result["verdict"] == "conflict"
    assert all(rule in result["notes"][0] for rule in ("`red--`", "`red#red`"))
