import pytest

from engine import check
from engine.models.warnings import edits_unknown_words, vocabulary_warning
from engine.recipe import as_recipe

WAY_OUT = "--model emoji"


@pytest.mark.parametrize(
    "phrase",
    [
        *("cat=dog | #", "cat--", "cat++", "=fog", "red=dog", "cat=blue", "cat~dog", "red%cat", "cat^dog", ";cat"),
        *("a red cat=a red dog", "red=red cat", "red=blue|cat--", "{random_prompt}=cat", "red--:mode=gem:anchor=dog"),
    ],
)
def test_an_edit_of_unknown_words_is_not_right_on_the_pocket_model(phrase):
    report = check(phrase)
    assert report.verdict != "right"
    assert any(WAY_OUT in note for note in report.notes)
    assert vocabulary_warning(as_recipe(phrase, model="emoji")) is None


@pytest.mark.parametrize(
    "phrase",
    [
        "a photo of red=blue",
        "a red cat=a blue cat",
        "red=blue|cat#cat",
        "red=blue|cat--:0",
        "red-striped--",
        "red--|//cat--",
    ],
)
def test_unknown_words_that_are_not_edited_leave_the_verdict_alone(phrase):
    recipe = as_recipe(phrase, watch=["a lion"])
    assert not edits_unknown_words(recipe)
    assert WAY_OUT not in vocabulary_warning(recipe)
    assert check(recipe).verdict == check(recipe, field="words").verdict


def test_the_verdict_keeps_its_arrows_and_claims_no_success():
    report, on_emoji = check("cat=dog | #"), check("cat=dog | #", model="emoji")
    assert (report.verdict, on_emoji.verdict) == ("needs help", "right")
    assert report.notes == [
        f'the pocket model does not know "cat", "dog", and reads all unknown words alike: use {WAY_OUT}'
    ]
    assert report.points == on_emoji.points


def test_the_words_field_chosen_by_name_judges_the_phrase_and_still_warns():
    report = check("cat=dog | #", field="words")
    assert (report.verdict, report.points["cat"].moved > 1) == ("right", True)
    assert WAY_OUT in report.notes[1]


def test_a_conflict_stays_one_and_its_suggestion_promises_nothing_of_this_model():
    report = check("cat--|cat#cat")
    assert report.verdict == "conflict"
    assert report.suggestions[0].reason.endswith("on a model that knows the words")
