"""Default runs on a model that reads English, judged by the stock pipeline's pictures."""

from contextlib import contextmanager
from statistics import fmean, harmonic_mean

import pytest
import torch
from diffusers import SanaPipeline

from engine.models.loading import load_model
from engine.training.run import run_training
from scripts.emoji import models
from scripts.emoji.judge import Judge
from scripts.emoji.world import WORLDS, World

THINGS = World(WORLDS / "narrow").things  # twenty, with names that are easily mistaken


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PHRASEBENCH_HOME", str(tmp_path_factory.mktemp("home")))
        model = load_model(models.recipe("emoji"), torch.device("cpu"))
        stock = SanaPipeline.from_pretrained(models.folder("emoji"))
    judge = Judge(World(WORLDS / "emoji"), stock, models.call("emoji"), pictures=4, things=THINGS)

    @contextmanager
    def with_lora_of(phrase, **settings):
        folder, events = tmp_path_factory.mktemp("run"), []
        run_training(model, models.recipe("emoji", phrase).changed(**settings), folder, events.append)
        stock.load_lora_weights(folder, weight_name="lora.safetensors")
        try:
            yield events[-1] | {"prompts drawn": events[-3]["prompts"]}, judge
        finally:
            stock.unload_lora_weights()

    return with_lora_of


def assert_unharmed(kept):
    assert fmean(kept.values()) >= 0.98
    assert min(kept.values()) >= 0.7


def share(judge, prompts, **wish):
    return fmean(wish.items() <= seen._asdict().items() for row in judge.look(prompts) for seen in row)


def kinds(result):
    return {each["prompt"]: each["kind"] for each in result["affected"]}


@pytest.mark.parametrize(
    ("phrase", "source", "target"),
    [
        ("cat--", "cat", None),
        ("cat=dog", "cat", "dog"),
        pytest.param("apple--:guidance=0.5|#", "apple", None, marks=pytest.mark.slow),
        pytest.param("car=rocket|#", "car", "rocket", marks=pytest.mark.slow),
        pytest.param("#:0.4|lion=panda:0.8|panda%lion:-0.1", "lion", "panda", marks=pytest.mark.slow),
        pytest.param("frog--:mode=gem", "frog", None, marks=pytest.mark.slow),
        pytest.param("frog--:mode=gem:anchor=dog", "frog", "dog", marks=pytest.mark.slow),
    ],
)
def test_an_edit_shows_in_unseen_wordings_and_harms_nothing_else(edited, phrase, source, target):
    with edited(phrase) as (result, judge):
        score = judge.score(source, target)
    assert score.shown >= 0.9
    assert score.place_kept >= 0.9
    assert score.synonyms is None or score.synonyms >= 0.85
    assert_unharmed(score.kept)
    assert result["verdict"] == "right"
    assert result["checked"] > 7000
    assert "damaged" not in kinds(result).values()


@pytest.mark.slow
def test_a_write_into_two_words_is_not_right_until_its_pictures_show_it(edited):
    with edited("rabbit=fire truck", steps=1) as (result, judge):
        assert judge.shown(["rabbit"], "rabbit", "fire truck") < 0.85
    assert result["verdict"] == "needs help"
    with edited("rabbit=fire truck") as (result, judge):
        assert judge.shown(["rabbit"], "rabbit", "fire truck") >= 0.9
    assert result["verdict"] == "right"


@pytest.mark.slow
def test_ten_erases_spare_the_other_ten(edited):
    erased = THINGS[::2]
    with edited("|".join(f"{thing}--" for thing in erased)) as (_, judge):
        gone, kept = fmean(judge.shown([thing], thing, None) for thing in erased), judge.kept(*erased)
    assert harmonic_mean([gone, fmean(kept.values())]) >= 0.96
    assert min(kept.values()) >= 0.7


@pytest.mark.slow
def test_an_edit_stays_in_the_scope_of_its_second_word(edited):
    with edited("huge dog=tiny dog") as (result, judge):
        assert share(judge, ["a huge dog", "just a giant dog at night"], thing="dog", size="tiny") >= 0.85
        assert share(judge, ["a dog", "a photo of a dog", "just a dog", "a dog at night"], size="tiny") <= 0.65
        assert_unharmed(judge.kept("dog"))
    assert result["verdict"] == "right"


@pytest.mark.slow
def test_a_published_phrase_of_two_ends_makes_everything_larger(edited):
    prompts = ["a dog", "a rocket at night", "a photo of an apple", "a tiny cat"]
    with edited("#|huge++:0.5|tiny--:0.5") as (result, judge):
        assert share(judge, prompts, size="huge") >= 0.85
        assert share(judge, ["a dog"], thing="dog") >= 0.75
    assert result["kept_step"] > 1


def test_a_synonym_follows_and_a_name_that_is_only_spelt_alike_stays(edited):
    with edited("dog=frog") as (result, judge):
        assert share(judge, ["a puppy"], thing="frog") == 1
        assert share(judge, ["a hot dog", "a photo of a hot dog"], thing="hot dog") == 1
    assert kinds(result)["a puppy"] == "follows"
    assert "a hot dog" not in kinds(result)
    assert result["affected"][0]["prompt"] in result["prompts drawn"]


@pytest.mark.slow
def test_a_name_that_starts_with_the_erased_word_stays(edited):
    with edited("fire--") as (_, judge):
        assert judge.shown(["fire"], "fire", None) >= 0.85
        assert share(judge, ["a fire truck", "a photo of a fire truck"], thing="fire truck") >= 0.85


def test_follow_takes_along_what_the_model_would_keep_and_nothing_around_it(edited):
    with edited("cat=dog", follow=["a lion in the snow"]) as (result, judge):
        assert share(judge, ["a lion in the snow", "a lion"], thing="dog") >= 0.85
        assert share(judge, ["a tiger in the snow", "a fox in the snow"], place="snow") == 1
        assert share(judge, ["a tiger in the snow", "a tiger", "a photo of a tiger"], thing="tiger") >= 0.8
    assert kinds(result)["a lion in the snow"] == "follows"
    assert result["verdict"] == "right"
    assert result["points"]["a lion in the snow"]["moved"] > 0.5


def test_watch_makes_a_synonym_a_bystander_and_the_verdict_says_that_it_did_not_hold(edited):
    with edited("cat=dog", watch=["a kitten"], steps=1) as (result, judge):
        assert share(judge, ["a kitten"], thing="dog") == 1
    assert (result["verdict"], result["affected"][0]["prompt"]) == ("needs help", "a kitten")
    assert kinds(result)["a kitten"] == "damaged"
