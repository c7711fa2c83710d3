import json
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from engine import check
from engine.fields.fixture.field import FROZEN, Fixture, embed
from engine.language import parse_phrase
from engine.objective.loss import Objective
from engine.objective.terms import compile_rule

CASES = [json.loads(line) for line in (Path(__file__).parents[2] / "cases/fixture.jsonl").read_text().splitlines()]
PROMPTS = st.lists(st.sampled_from(["red", "blue", "stripe", "dot"]), min_size=1, max_size=3).map(" ".join)
RULES = st.builds(
    str.format, st.sampled_from(["{}={}", "{}#{}:0.5", "{}++:0.3", "{}--:guidance=1", "={}"]), PROMPTS, PROMPTS
)


def notes(phrase, **options):
    return " | ".join(check(phrase, field="fixture", **options).notes)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["phrase"])
def test_known_answers(case):
    report = check(case["phrase"], watch=list(case.get("trained", ())))
    assert (report.field, report.verdict) == ("fixture", case["verdict"])
    for prompt, place in case.get("trained", {}).items():
        assert report.points[prompt].trained == pytest.approx(place, abs=2e-3)


@settings(max_examples=15)
@given(st.lists(RULES, min_size=1, max_size=4).map("|".join))
def test_the_shortcut_for_quadratic_losses_equals_autograd_and_the_stock_optimiser(phrase):
    rules = parse_phrase(phrase)
    objective = Objective([compile_rule(rule) for rule in rules], like=FROZEN)
    frozen = Fixture().velocities(FROZEN)(objective.frozen_rows)
    text = embed([row.prompt for row in objective.trained_rows])[:, None]
    a = (0.05 * torch.randn(2, 4, generator=torch.Generator().manual_seed(0))).double().requires_grad_()
    b = FROZEN.new_zeros(64, 2, requires_grad=True)
    optimizer = torch.optim.Adam([a, b], 0.08)
    for _ in range(40):
        optimizer.zero_grad()
        losses = objective.losses(objective.targets(frozen), text @ (FROZEN + b @ a).T)
        sum(rule.alpha * loss for rule, loss in zip(rules, losses, strict=True)).backward()
        for weight in (a, b):
            weight.grad = torch.hardshrink(weight.grad, 1e-12)
        torch.nn.utils.clip_grad_norm_([a, b], 1)
        optimizer.step()
    torch.testing.assert_close(Fixture().train(rules)[-1], FROZEN + b @ a, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    "phrase", ["red stripe=stripe red", "red stripe%red stripe", "red++:guidance=1", "red=blue:0", "red blue--", "#"]
)
def test_rounding_noise_never_becomes_a_step(phrase):
    report = check(phrase, field="fixture")
    assert report.verdict == "no-op"
    assert {point.moved for point in report.points.values()} == {0}


def test_points_hold_the_named_the_watched_and_the_empty_prompt():
    report = check("RED=Blue", watch=["dot"])
    assert list(report.points) == ["RED", "Blue", "dot", ""]
    assert report.points["RED"].moved == pytest.approx(2.167, abs=1e-3)


@pytest.mark.parametrize(
    ("phrase", "remark"),
    [
        ("red=blue", "blue turns red too"),
        ("red++", "blue moves too, to (-3.2, 0.0)"),
        ("=blue", "cannot move the empty prompt"),
        ("red%stripe", "perpendicular"),
        ("red~blue", "linear fixture ties together"),
    ],
)
def test_notes_own_up_to_the_linearity(phrase, remark):
    assert remark in notes(phrase)


def test_a_true_contradiction_is_not_blamed_on_the_fixture():
    assert check("red=blue|red=stripe").verdict == "conflict"
    assert "ties together" not in notes("red=blue|red=stripe")


@pytest.mark.parametrize("phrase", ["cat=dog", "cat=dog|#", "red=blue|cat#cat", "red%{random_prompt}"])
def test_unknown_words_cannot_be_judged(phrase):
    assert check(phrase, field="fixture").verdict == "cannot judge"


def test_unknown_watched_prompts_are_left_off_and_named():
    assert "lion" in notes("red=blue", watch=["lion"])


def test_rules_that_need_pictures_are_set_aside():
    assert check("red^blue|red--").verdict == "right"
    assert "not judged" in notes("red^blue|red--")


def test_traces_give_leak_and_hold_step_by_step():
    mix, erase = check("red=red stripe").traces, check("stripe--|red#red").traces
    assert len(mix["leak"]) == 41
    assert (mix["leak"][0], mix["leak"][-1]) == pytest.approx((0, 0.985), abs=1e-3)
    assert (erase["leak"][-1], erase["hold"][-1]) == pytest.approx((0, 1), abs=1e-2)
