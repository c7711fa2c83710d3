"""The verdict on velocities that are set by hand: each prompt is an axis, and training moves the prompts named."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from engine.language import parse_phrase
from engine.objective import UNSEEN_TEMPLATES, content_words
from engine.verdict.gauge import above
from engine.verdict.judge import Judge
from engine.verdict.probe import Probe

WORDS = "cat", "dog", "lion", "fire", "truck", "lake"
AXES = dict(zip(WORDS, torch.eye(len(WORDS)), strict=True))
CAT, DOG, LION, FIRE, TRUCK, _ = AXES.values()


def velocities(moves, scale=1.0):
    """A prompt is the sum of its known words. `moves` has where a word, or ∅, ends up."""
    places = AXES | moves

    def of(prompt):
        return sum((places[word] for word in prompt.split() if word in AXES), moves.get("", 0 * CAT) * (not prompt))

    return lambda rows: scale * torch.stack([of(row.prompt.strip()) for row in rows])[:, None]


def decide(phrase, moves, watch=(), alone=None, scale=1.0, found=None, **options):
    probe = Probe(parse_phrase(phrase), watch, velocities({}, scale), landmarks=["lake"], **options)
    outcome = probe.measure(velocities(moves, scale))
    solo = {index: probe.measure(velocities(each, scale)) for index, each in (alone or {}).items()}
    return Judge(probe, watch, outcome, content_words, solo.get, found).decide(), outcome


@pytest.mark.parametrize(
    ("phrase", "moves", "verdict", "note"),
    [
        ("cat=dog", {"cat": DOG}, "right", "`cat=dog` reached its target"),
        ("cat=dog", {"cat": CAT.lerp(DOG, 0.65)}, "right", "reached its target"),
        ("cat=dog", {"cat": CAT.lerp(DOG, 0.5)}, "needs help", "50% of the distance remaining"),
        ("cat=dog", {"cat": CAT.lerp(DOG, -0.5)}, "needs help", "further from it than it began"),
        ("cat=dog", {"cat": DOG, "lion": DOG}, "needs help", '"lion" (1.41) moved but should have stayed'),
        ("cat=dog", {"cat": DOG, "": 0.6 * FIRE}, "needs help", "the empty prompt (0.60)"),
        ("cat=dog|lion#lion", {"cat": DOG, "lion": 0 * LION}, "needs help", '"lion" is pinned but moved 1.00'),
        ("cat--", {"cat": 0 * CAT}, "right", "reached its target"),
        ("cat=dog", {}, "no-op", "moved nothing"),
        ("cat=cat", {}, "no-op", "only holds a prompt still"),
        ("cat=dog:0", {}, "no-op", "has no weight"),
    ],
)
def test_each_outcome_has_its_verdict_and_its_reason(phrase, moves, verdict, note):
    judgement, _ = decide(phrase, moves, watch=["lion"])
    assert judgement.verdict == verdict
    assert note in judgement.notes[0]


def test_a_miss_is_a_conflict_only_if_the_rule_reaches_its_target_alone():
    halfway = {"cat": DOG.lerp(LION, 0.5)}
    judgement, _ = decide("cat=dog|cat=lion", halfway, alone={0: {"cat": DOG}, 1: {"cat": LION}})
    assert (judgement.verdict, sorted(map(str, judgement.rivals))) == ("conflict", ["cat=dog", "cat=lion"])
    assert decide("cat=dog|cat=lion", halfway, alone={0: halfway, 1: halfway})[0].verdict == "needs help"


def test_a_shared_word_excuses_a_watched_prompt_on_a_field_but_not_after_a_search():
    assert decide("cat=dog", {"cat": DOG}, watch=["cat lake"])[0].verdict == "right"
    assert decide("cat=dog", {"cat": DOG}, watch=["cat lake"], found={})[0].strays == ["cat lake"]


def test_damage_that_a_search_found_spoils_the_verdict_however_small_the_move():
    judgement, _ = decide("cat=dog", {"cat": DOG}, found={"a fox": 0.3})
    assert (judgement.verdict, judgement.strays) == ("needs help", ["a fox"])


def test_on_a_model_a_write_into_two_words_must_come_nearer_than_any_other():
    def verdict(phrase, target):
        return decide(phrase, {"cat": CAT.lerp(target, 0.68)}, templates=UNSEEN_TEMPLATES)[0].verdict

    assert (verdict("cat=dog", DOG), verdict("cat=fire truck", FIRE + TRUCK)) == ("right", "needs help")


@given(share=st.floats(0, 1), scale=st.floats(1e-3, 1e3))
def test_what_remains_is_a_share_whatever_the_size_of_the_velocities(share, scale):
    _, outcome = decide("cat=dog", {"cat": CAT.lerp(DOG, share)}, scale=scale)
    assert outcome.remaining == [pytest.approx(1 - share, abs=1e-4)]
    assert outcome.points["cat"].moved == pytest.approx(share * 2**0.5, abs=1e-4)


def test_rounding_noise_is_taken_out_of_a_distance_in_quadrature():
    assert (above(5, 3), above(2, 3), above(2, 0)) == (4, 0, 2)
