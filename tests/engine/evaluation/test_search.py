"""The search for damage, on adapters whose damage is known."""

from contextlib import closing

import pytest
import torch

from engine.evaluation.relations import Relation
from engine.language import parse_phrase
from engine.models.loading import load_model
from engine.objective.pool import load_pool
from engine.recipe import as_recipe
from engine.sampling.text_statistics import text_statistics
from engine.training.closed_form import ClosedFormEdit, Findings
from engine.training.fitting import Fitting
from engine.training.ruling import find_affected, judge


@pytest.fixture(scope="module")
def fitting_of(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PHRASEBENCH_HOME", str(tmp_path_factory.mktemp("home")))
        model = load_model(as_recipe("", model="emoji"), torch.device("cpu"))
    return lambda phrase, **settings: closing(Fitting(model, as_recipe(phrase, model="emoji", **settings)))


@pytest.mark.parametrize("victim", ["a penguin", "a guitar"])
def test_a_prompt_that_nobody_named_is_found_among_thousands_and_spoils_the_verdict(fitting_of, victim):
    with fitting_of("cat=dog") as fitting:
        list(fitting.train())
        assert judge(fitting, find_affected(fitting)).report.verdict == "right"
        statistics, rules = text_statistics(fitting.denoiser.model), parse_phrase(f"cat=dog|{victim}=a pizza")
        ClosedFormEdit(fitting.denoiser, statistics, rules, load_pool()).apply(Findings())
        assert victim not in fitting.search.relations
        fitting.search.look()
        report = judge(fitting, find_affected(fitting)).report
    assert report.verdict == "needs help"
    assert victim in [each.prompt for each in report.affected if each.kind == "damaged"]


def test_the_frozen_model_and_not_the_spelling_says_what_a_prompt_means(fitting_of):
    expected = {
        Relation.SYNONYM: ["a puppy", "a hound"],
        Relation.SHOWS: ["a tiny dog", "a dog in the snow", "a puppy at night"],
        Relation.BYSTANDER: ["a hot dog", "a hot dog at night", "a cat", "a fox in the snow"],
    }
    with fitting_of("dog--") as fitting:
        for relation, prompts in expected.items():
            fitting.search.examine(prompts)
            assert {fitting.search.relations[prompt] for prompt in prompts} == {relation}


def test_a_name_is_scoped_only_if_part_of_it_means_much_the_same(fitting_of):
    with fitting_of("huge dog=tiny dog|teddy bear--") as fitting:
        assert fitting.search.relations.scoped == {"huge dog": ["a dog", "a huge"]}
