import random

import pytest

from engine.language import parse_phrase
from engine.objective.augmentation import (
    BLANK,
    Augmentation,
    augmented_terms,
    probe_terms,
    sample_augmentations,
    unrelated_prompts,
)
from engine.objective.prompts import TEMPLATES, UNSEEN_TEMPLATES, worded
from engine.objective.terms import Angle, Match

PHOTO = Augmentation("a photo of {}", filler="a lake")


def staged(phrase, augmentation=PHOTO):
    return [term for rule in parse_phrase(phrase) for term in augmented_terms(rule, augmentation)]


def test_both_sides_share_one_template_and_pins_follow_it():
    cat, dog, lion = (f"a photo of {word}" for word in ("cat", "dog", "lion"))
    assert staged("cat=dog|lion#lion") == [Match(cat, {dog: 1}, dog), Match(lion, {lion: 1}, lion)]
    assert staged("cat--:keep=lion") == [Match(cat, {"a photo of something": 1}, cat), Match(lion, {lion: 1}, lion)]
    assert staged("cat--:mode=gem:anchor=dog")[0].target == {dog: 1}


@pytest.mark.parametrize(
    ("template", "prompt", "text"),
    [
        ("a small {} in a field", "cat", "a small cat in a field"),
        ("a small {} in a field", "The Hague", "The Hague in a field"),
        ("a small {} in a field", "", "a small thing in a field"),
        ("a photo of {}", "a cat", "a photo of a cat"),
        ("{}", "", ""),
    ],
)
def test_a_wording_has_one_article_and_outlasts_an_erase(template, prompt, text):
    assert worded(template, prompt) == text


def test_a_model_is_probed_in_wordings_that_it_never_trains_on():
    (rule,) = parse_phrase("cat=dog")
    probed = {term.prompt for term in probe_terms(rule, [], UNSEEN_TEMPLATES)}
    trained = {term.prompt for template in TEMPLATES for term in augmented_terms(rule, Augmentation(template, ""))}
    assert probed & trained == {"cat"}
    assert len(probed) == 3


def test_an_angle_is_not_wrapped_and_is_scaled_down():
    assert staged("cat%dog") == [Angle("dog", {"cat": 1, "": -1}, "", scale=0.01)]


def test_a_rule_on_the_empty_prompt_covers_both_of_its_encodings():
    assert staged("=dog") == [Match("", {"dog": 1}, "dog", 0.5), Match(BLANK, {"dog": 1}, "dog", 0.5)]
    assert staged("#") == [Match("", {"": 1}, "", 0.5), Match(BLANK, {BLANK: 1}, "", 0.5)]


def test_exaggerating_trains_an_unrelated_carrier_seven_times_in_ten():
    augmentations = [
        augmentation for seed in range(10) for augmentation in sample_augmentations(["a lake"], random.Random(seed))
    ]
    terms = [staged("cat++", augmentation) for augmentation in augmentations]
    hosted = terms.count([Match("a lake", {"a lake": -2, "a lake, cat": 3}, "a lake")])
    assert hosted + terms.count([Match("cat", {"": -2, "cat": 3}, "")]) == len(augmentations)
    assert hosted / len(augmentations) == pytest.approx(0.7, abs=0.04)
    assert {augmentation.template for augmentation in augmentations} == set(TEMPLATES)


def test_a_prompt_that_already_shows_the_concept_is_no_carrier():
    assert staged("cat++", Augmentation("{}", "", carrier="a Cat asleep"))[0].prompt == "cat"


@pytest.mark.parametrize("line", ["a|b", "x=y:2", "{} and {0} {name", "{random_prompt}", r'"C#"\1++'])
def test_a_random_prompt_is_text_and_never_parsed(line):
    prompt = f"a photo of {line}"
    assert staged("{random_prompt}#{random_prompt}", Augmentation("a photo of {}", line)) == [
        Match(prompt, {prompt: 1}, prompt)
    ]


def test_unrelated_prompts_share_no_content_word():
    assert unrelated_prompts(["a Red barn", "a lake"], ["a red"], 2) == ["a lake"]
    assert unrelated_prompts(["a red barn"], ["red"], 2) == ["a red barn"]
