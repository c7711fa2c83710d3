import pytest

from engine import check
from engine.preview.abandoning import Abandoned, OnlyWhile
from engine.preview.check import Preview
from engine.recipe import Recipe


def offers(phrase, *watch):
    return [offer.phrase for offer in check(phrase, watch=watch).suggestions]


@pytest.mark.parametrize(
    ("phrase", "watch", "suggested"),
    [
        ("{random_prompt}=cat", (), "{random_prompt}=cat|#"),
        ("{random_prompt} = cat | sky#sky", (), "{random_prompt} = cat | sky#sky | #"),
        ('"{random_prompt}=cat|sky#sky"', (), "{random_prompt}=cat|sky#sky|#"),
        ("{random_prompt}=cat|#", ("a lion",), "{random_prompt}=cat|#|a lion#a lion"),
        ("fog++|sky#sky:0.0001", (), "fog++|sky#sky"),
        ("cat--|cat#cat", (), "cat--"),
        ("red%stripe:-1|stripe%red:-1", (), "red=red stripe"),
        ("red~blue", (), "red=blue"),
    ],
)
def test_the_suggestion_is_offered_and_is_better(phrase, watch, suggested):
    assert suggested in offers(phrase, *watch)
    assert check(suggested, watch=watch).rank < check(phrase, watch=watch).rank


def test_nothing_is_offered_when_right_or_when_no_suggestion_helps():
    assert offers("cat=dog") == offers("=blue") == offers("cat#cat") == []


def test_a_suggestion_that_leaves_nothing_to_do_is_not_offered():
    assert "cat#cat" not in offers("cat--|cat#cat")


def test_rules_that_need_pictures_survive_a_suggestion():
    assert offers("a^b|cat--|cat#cat") == ["a^b|cat--"]


def test_dropping_a_pin_is_offered_before_dropping_the_edit():
    assert offers("cat=dog|cat#cat|sky--")[0] == "cat=dog|sky--"


def test_muted_rules_survive_a_suggestion():
    assert offers("cat-- | //dog++ | cat#cat") == ["cat-- | //dog++"]


def test_advice_ends_at_the_first_operation_after_it_is_no_longer_wanted():
    preview = Preview(Recipe(phrase="cat--|cat#cat"))
    report, answers = preview.verdict(), iter([True] * 50 + [False])  # one more question would raise StopIteration
    with pytest.raises(Abandoned), OnlyWhile(answers.__next__):
        preview.with_advice(report)
    with OnlyWhile(lambda: True):
        assert [each.phrase for each in preview.with_advice(report).suggestions] == ["cat--"]
