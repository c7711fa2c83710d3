import json
import math
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from engine import check
from engine.language import Op, Rule, format_rules, parse_phrase, read_phrase
from engine.objective.loss import Objective
from engine.objective.terms import compile_rule
from engine.preview.check import Preview
from engine.recipe import Recipe

PUBLISHED = (Path(__file__).parents[2] / "cases/long-phrases.txt").read_text().splitlines()


def forecast(phrase, *watch):
    return check(phrase, watch=watch, field="words")


def moved(phrase, prompt):
    return forecast(phrase, prompt).points[prompt].moved


@pytest.mark.parametrize("phrase", [*PUBLISHED, "猫=犬", "🐱=🐶", "बिल्ली--", "dog bites man=man bites dog"])
def test_peoples_own_words_get_a_verdict(phrase):
    report = check(phrase)
    assert report.field == "words"
    assert report.verdict in ("right", "needs help", "conflict")


@pytest.mark.parametrize("phrase", ["red=blue", "=red", "red~blue"])
def test_what_works_on_a_real_model_is_right_even_where_the_fixture_says_no(phrase):
    assert forecast(phrase).verdict == "right"


def test_a_write_spares_its_target_and_carries_prompts_that_share_its_word():
    assert moved("cat=dog", "dog") < 0.1 < 1 < moved("cat=dog", "a sleeping cat")


def test_an_edit_leaks_through_the_shared_component_and_a_pin_stops_it():
    assert moved("{random_prompt}=cat|#", "") < 0.25 < 0.5 < moved("{random_prompt}=cat", "")
    assert moved("=cat", "a lion") > 0.5 > moved("cat--:guidance=1", "a lion") > moved("cat=dog", "a lion") > 0


def test_too_low_a_rank_leaks_and_says_so():
    recipe = Recipe(phrase="cat=dog|sky=sea|old=new|day=night|tea=ink", watch=["a lion"])
    roomy, cramped = check(recipe), check(recipe.changed(rank=1))
    assert cramped.points["a lion"].moved > 5 * roomy.points["a lion"].moved
    assert "rank 1" in cramped.notes[-1]


def test_exaggerating_moves_unrelated_prompts_and_that_is_only_a_note():
    report = forecast("fog++", "a lion")
    assert report.verdict == "right"
    assert report.points["a lion"].moved > 1
    assert "move everything" in report.notes[-1]


def test_distinct_words_start_alike_so_that_an_angle_can_act():
    assert forecast("cat%dog|#").rules[0].reached > 0.5


def test_a_conflict_names_the_rules_that_fight_and_no_other():
    report = forecast("sky--|cat=dog|cat=fox")
    assert report.verdict == "conflict"
    assert {"cat=dog", "cat=fox"} == {rule for rule in ("sky--", "cat=dog", "cat=fox") if rule in report.notes[0]}


@pytest.mark.parametrize(("pin", "verdict"), [("cat#cat", "conflict"), ("a cat#a cat", "needs help")])
def test_a_pin_that_slips_is_named(pin, verdict):
    report = forecast(f"cat--|{pin}:0.05")
    assert report.verdict == verdict
    assert "pinned but moved" in " ".join(report.notes)


@pytest.mark.parametrize("phrase", ["#", "cat=cat", "cat=Cat", "cat=dog:0", "cat#cat|dog#dog"])
def test_nothing_asked_is_a_no_op(phrase):
    assert forecast(phrase).verdict == "no-op"


@pytest.mark.parametrize("field", ["words", "fixture"])
def test_a_field_that_diverges_says_so(field):
    report = check("red++:guidance=1e300", field=field)
    assert report.verdict == "cannot judge"
    assert "diverged" in report.notes[0]


def test_notes_show_a_random_prompt_as_typed():
    assert "{random_prompt}=cat" in forecast("{random_prompt}=cat|#").notes[0]


def test_the_axes_are_the_first_concepts_and_can_be_held():
    first = forecast("cat=dog")
    assert first.axes == ("cat", "dog")
    assert first.points["cat"].frozen == pytest.approx((1, 0), abs=1e-5)
    held = Preview(Recipe(phrase="sky--|cat=dog"), axes=first.axes).verdict()
    assert held.axes == first.axes
    assert held.points["dog"].frozen == pytest.approx(first.points["dog"].frozen, abs=1e-4)


def test_more_words_than_dimensions_still_work():
    report = Preview(Recipe(phrase="|".join(f"old{n} thing{n}=new{n}" for n in range(120))), "words").verdict()
    assert report.verdict == "right"


SIDES = st.one_of(st.sampled_from(["cat", "a cat", "dog", "{random_prompt}", "red"]), st.text(min_size=1, max_size=8))
WEIGHTS = st.sampled_from([1.0, 0.0, 1e-9, 0.3, 1e9, -0.1])
RULES = st.builds(Rule, st.sampled_from(list(Op)), SIDES, SIDES, WEIGHTS)


@settings(max_examples=120)
@given(st.lists(RULES, min_size=1, max_size=4), st.lists(st.text(max_size=6), max_size=2))
def test_any_phrase_that_parses_gets_a_finite_report(rules, watch):
    one_sided = (Op.EXAGGERATE, Op.ERASE, Op.REWARD)
    phrase = format_rules(Rule(r.op, r.a, "" if r.op in one_sided else r.b, r.alpha) for r in rules)
    if read_phrase(phrase).ok:
        report = check(phrase, watch=watch, field="words")
        json.dumps(report.to_json(), allow_nan=False)
        assert report.notes
        assert all(math.isfinite(point.moved) for point in report.points.values())
        assert all(read_phrase(offer.phrase).ok for offer in report.suggestions)


def test_a_fields_gradient_is_that_of_the_loss():
    rules = parse_phrase("a=b:0.5|a--:mode=gem:keep=c|b%c:-2|c++|a%d")
    objective = Objective([compile_rule(rule, 0.01) for rule in rules], like=torch.zeros((), dtype=torch.float64))
    generator, alphas = torch.Generator().manual_seed(0), torch.tensor([rule.alpha for rule in rules]).double()
    frozen, start, trained = (
        torch.randn(len(rows), 3, 5, generator=generator).double()
        for rows in (objective.frozen_rows, objective.trained_rows, objective.trained_rows)
    )
    (expected,) = torch.autograd.grad(
        objective.losses(objective.targets(frozen), trained.requires_grad_()) @ alphas, trained
    )
    torch.testing.assert_close(objective.gradient(frozen, start, alphas)(trained.detach()), expected)
