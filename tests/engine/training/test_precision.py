"""Runs in bf16, on the pocket model and on copies whose prompts change a velocity by about a hundredth."""

import pytest
import torch

from engine.models.base import Model
from engine.models.loading import load_model
from engine.recipe import as_recipe
from engine.training.run import run_training


def in_bf16(faintness):
    model = load_model(as_recipe("#"), torch.device("cpu"), torch.bfloat16)
    for block in model.transformer.transformer_blocks:
        block.attn2.to_out[0].weight.data *= faintness
    return model


def result_of(model, folder, phrase="red=blue", **settings):
    folder.mkdir(exist_ok=True)
    run_training(model, as_recipe(phrase, watch=["green"], **settings), folder, (events := []).append)
    return events[-1]


def test_the_noise_floor_is_measured_and_does_not_count_as_a_move(tmp_path, monkeypatch):
    monkeypatch.setattr(Model, "has_room_for_fp32", False)
    plain, faint = (result_of(in_bf16(faintness), tmp_path / str(faintness)) for faintness in (1, 0.04))
    assert 0.02 < plain["noise_floor"] < 0.08
    assert faint["noise_floor"] > 0.4
    for result in (plain, faint):
        assert (result["verdict"], result["ending"]) == ("right", "the edit was reached")
        assert result["points"]["green"]["moved"] < 0.5 * result["noise_floor"]


def test_a_faint_edit_is_trained_in_fp32_and_the_model_is_given_back_as_it_came(tmp_path):
    model = in_bf16(0.005)
    before = {key: weight.clone() for key, weight in model.transformer.state_dict().items()}
    result = result_of(model, tmp_path, steps=3)
    assert (result["verdict"], result["noise_floor"]) == ("right", 0)
    assert result["reached"] > 0.9
    assert any("in fp32" in note for note in result["notes"])
    torch.testing.assert_close(model.transformer.state_dict(), before, atol=0, rtol=0)
    assert model.dtype == torch.bfloat16


@pytest.mark.parametrize("phrase", ["red=blue", "red--"])
def test_without_room_for_that_it_is_never_right_and_says_why(tmp_path, monkeypatch, phrase):
    monkeypatch.setattr(Model, "has_room_for_fp32", False)
    result = result_of(in_bf16(0.005), tmp_path, phrase, steps=1)
    assert result["verdict"] == "needs help"
    assert "too faint to judge" in result["notes"][0]
