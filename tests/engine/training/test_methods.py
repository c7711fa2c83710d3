"""Pixel rules, reward rules, GEM, and building on an earlier LoRA."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from transformers import CLIPConfig, CLIPModel

from engine import train
from engine.errors import InputError
from engine.language import parse_phrase
from engine.models.loading import load_model
from engine.objective.pool import load_pool
from engine.recipe import as_recipe, load_recipe
from engine.scorers.catalog import BUILT_IN_SCORERS
from engine.scorers.scorer import Scorer
from engine.training.closed_form.edit import ClosedFormEdit
from engine.training.context import TrainingContext
from engine.training.setup import prepare
from engine.training.step import Trainer

pytestmark = pytest.mark.filterwarnings("ignore:the pocket model does not know")


def count(pictures, word):
    return sum(word in seen for seen in pictures)


def trainer_for(denoiser, phrase):
    return Trainer(
        TrainingContext(denoiser, parse_phrase(phrase), load_pool(), seed=0),
        3e-3,
        Scorer("pocket", torch.device("cpu")),
    )


@pytest.mark.slow
def test_the_loss_on_pixels_makes_the_edit_without_the_closed_form(monkeypatch, painter):
    monkeypatch.setattr(ClosedFormEdit, "is_empty", True)
    trained = painter(train("red^blue", steps=80))
    assert count(trained("red"), "blue") >= 8
    assert count(trained("blue"), "blue") == 10


@pytest.mark.slow
def test_a_reward_raises_the_score_and_another_judge_agrees(frozen, painter):
    result = train(";crimson circle")
    before, after = result["scores"]["crimson circle"]
    assert after > before + 0.2
    assert result["verdict"] == "right"
    assert count(frozen("crimson circle"), "red") <= 4
    pictures = painter(result)("crimson circle")
    assert min(count(pictures, "red"), count(pictures, "circle")) >= 9
    assert load_recipe(Path(result["folder"], "recipe.toml")).as_run().reward.model == "pocket"


@pytest.mark.slow
def test_a_run_that_can_only_game_its_scorer_is_ended(tmp_path, painter):
    shutil.copytree(BUILT_IN_SCORERS["pocket"], tmp_path / "untrained")
    torch.manual_seed(0)
    CLIPModel(CLIPConfig.from_pretrained(BUILT_IN_SCORERS["pocket"])).save_pretrained(tmp_path / "untrained")
    result = train(as_recipe(";red circle", steps=300, reward={"model": str(tmp_path / "untrained")}))
    assert (result["verdict"], result["ending"]) == ("needs help", "the rewarded pictures broke down")
    assert result["kept_step"] < result["steps"] < 300
    assert "`;red circle` only exploits its scorer" in result["notes"][0]
    assert count(painter(result)("red circle"), "circle") >= 7


@pytest.mark.parametrize("phrase", ["red^blue", ";red"])
def test_what_a_step_keeps_for_its_gradient_does_not_grow_with_the_sampling_steps(make_denoiser, phrase):
    def kept(steps):
        trainer, sizes = trainer_for(make_denoiser(num_inference_steps=steps), phrase), []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()) or t, lambda t: t):
            for _ in range(4):
                trainer.step()
        return sum(sizes)

    assert kept(200) == pytest.approx(kept(4), rel=0.1)


def test_gem_learns_from_the_early_latents_of_one_trajectory(make_denoiser, monkeypatch):
    denoiser, asked = make_denoiser(num_inference_steps=28), []
    learning = denoiser.trained_with_gradient
    monkeypatch.setattr(denoiser, "trained_with_gradient", lambda queries: asked.extend(queries) or learning(queries))
    trainer_for(denoiser, "red--:mode=gem").step()
    assert [query.timestep for query in asked] == denoiser.model.scheduler().timesteps[:10].tolist()
    likeness = torch.stack([query.latent.flatten() for query in asked]).corrcoef()
    assert likeness.diagonal(1).min() > 0.9


def test_gem_has_its_own_adapter():
    weights = load_file(Path(train("red--:mode=gem|#", steps=1)["folder"], "lora.safetensors"))
    assert {key.split(".")[-3] for key in weights} == {"to_q", "to_k", "to_v"}
    assert {min(weight.shape) for weight in weights.values()} == {16}


def test_a_run_builds_on_an_earlier_lora(tmp_path, painter):
    first = Path(train("red=blue")["folder"], "lora.safetensors")
    second = train(as_recipe("green=red", start=str(first)))
    trained = painter(second)
    # The first stage is part of the teacher, so by now "red" means blue.
    assert min(count(trained(prompt), "blue") for prompt in ("red", "green")) >= 9
    (tmp_path / "other.safetensors").write_bytes(first.read_bytes().replace(b"blocks.3", b"blocks.9"))
    with pytest.raises(InputError, match="for another model"):
        train(as_recipe("green=red", start=str(tmp_path / "other.safetensors")))


def test_a_missing_scorer_is_reported_before_torch_is_imported(tmp_path):
    script = """
import sys, engine, engine.errors, engine.recipe
try:
    engine.train(engine.recipe.as_recipe(";red", reward={"model": "./nowhere"}))
except engine.errors.InputError as error:
    print(error)
assert "torch" not in sys.modules
"""
    said = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert f"cannot find the scorer {tmp_path / 'nowhere'}" in said.stdout


def test_gem_is_not_right_while_its_concept_stays_though_its_hinge_is_closed(monkeypatch):
    monkeypatch.setattr(ClosedFormEdit, "is_empty", True)
    result = train("red--:mode=gem:eta=100", steps=2)
    assert result["verdict"] == "needs help"
    assert "misses its target" in result["notes"][0]


def test_gem_goes_all_the_way_to_its_anchor(painter):
    result = train("red--:mode=gem:anchor=green")
    assert result["verdict"] == "right"
    assert min(count(painter(result)(prompt), "green") for prompt in ("red", "green")) >= 9


def test_the_empty_prompt_counts_as_moved_when_only_the_users_own_does():
    recipe = as_recipe("red--:mode=gem")
    with prepare(load_model(recipe, torch.device("cpu")), recipe) as setup:
        # SANA's ∅ is a single token, on which queries and keys have no hold.
        for name, (_, b) in setup.denoiser.adapter.lora().items():
            b.data.fill_(0.3 * name.endswith(("to_q", "to_k")))
        evaluator = setup.evaluator
        assert evaluator.probe.measure(evaluator.trained).points[""].moved < 1e-4
        assert evaluator.measure().points[""].moved > 0.01
