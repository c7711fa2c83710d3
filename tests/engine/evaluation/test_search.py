"""The search for damage, on adapters whose damage is known."""

import pytest
import torch

from engine.evaluation.relations import Relation
from engine.language import parse_phrase
from engine.models.loading import load_model
from engine.objective.pool import load_pool
from engine.recipe import as_recipe
from engine.sampling.text_statistics import load_statistics
from engine.training.closed_form.edit import ClosedFormEdit, SearchFindings
from engine.training.judging import judge
from engine.training.loop import TrainingLoop
from engine.training.setup import prepare


@pytest.fixture(scope="module")
def setup_of(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PHRASEBENCH_HOME", str(tmp_path_factory.mktemp("home")))
        model = load_model(as_recipe("", model="emoji"), torch.device("cpu"))
    return lambda phrase, **settings: prepare(model, as_recipe(phrase, model="emoji", **settings))


@pytest.mark.parametrize("victim", ["a penguin", "a guitar"])
def test_a_prompt_that_nobody_named_is_found_among_thousands_and_spoils_the_verdict(setup_of, victim):
    with setup_of("cat=dog") as setup:
        list((loop := TrainingLoop(setup)).train())
        assert judge(setup, loop.summary()).report.verdict == "right"
        statistics, rules = load_statistics(setup.denoiser.model), parse_phrase(f"cat=dog|{victim}=a pizza")
        ClosedFormEdit(setup.denoiser, statistics, rules, load_pool()).apply(SearchFindings())
        assert victim not in setup.search.relations
        setup.search.extend()
        report = judge(setup, loop.summary()).report
    assert report.verdict == "needs help"
    assert victim in [each.prompt for each in report.affected if each.kind == "damaged"]


def test_the_frozen_model_and_not_the_spelling_says_what_a_prompt_means(setup_of):
    expected = {
        Relation.SYNONYM: ["a puppy", "a hound"],
        Relation.SHOWS: ["a tiny dog", "a dog in the snow", "a puppy at night"],
        Relation.BYSTANDER: ["a hot dog", "a hot dog at night", "a cat", "a fox in the snow"],
    }
    with setup_of("dog--") as setup:
        for relation, prompts in expected.items():
            setup.search.examine(prompts)
            assert {setup.search.relations[prompt] for prompt in prompts} == {relation}


def test_a_name_is_scoped_only_if_part_of_it_means_much_the_same(setup_of):
    with setup_of("huge dog=tiny dog|teddy bear--") as setup:
        assert setup.search.relations.scoped == {"huge dog": ["a dog", "a huge"]}
