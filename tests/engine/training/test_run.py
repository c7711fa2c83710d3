"""Whole runs, and the files that they leave."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from PIL import Image
from safetensors.torch import load, load_file

from engine import train
from engine.errors import RunError
from engine.evaluation.evaluator import Evaluator
from engine.jobs.runner import UnknownWordsWarning
from engine.models.loading import load_model
from engine.recipe import as_recipe, load_recipe
from engine.training.judging import judge
from engine.training.loop import TrainingLoop
from engine.training.setup import prepare


def lora(result):
    return Path(result["folder"], "lora.safetensors").read_bytes()


def test_a_run_leaves_its_record(tmp_path):
    out = tmp_path / "run"
    with pytest.warns(UnknownWordsWarning, match='"lion"'):
        returned = train("red=blue:0.5|#|#", out=out, steps=13, rank=2, watch=["a lion"])
    files = {"recipe.toml", "events.jsonl", "lora.safetensors", "grid.png", "preview.png", "result.json"}
    assert {file.name for file in out.iterdir()} == files

    events = [json.loads(line) for line in (out / "events.jsonl").read_text().splitlines()]
    steps = [event for event in events if event["event"] == "step"]
    assert [event["step"] for event in steps] == list(range(1, 14))
    write, *pins = steps[-1]["losses"].values()
    assert len(pins) == 2
    assert steps[-1]["loss"] == pytest.approx(0.5 * write + sum(pins))

    result = json.loads((out / "result.json").read_text())
    assert returned == result | {"id": 1, "folder": str(out)}
    assert (result["state"], result["steps"], result["verdict"]) == ("done", 13, "right")
    assert result["train_seconds"] == round(steps[-1]["seconds"], 3)
    assert list(result["points"]) == ["red", "blue", "a lion", ""]
    assert result["points"]["red"]["trained"] == pytest.approx(result["points"]["blue"]["frozen"], abs=0.2)
    assert '"lion"' in result["notes"][-1]

    recipe = load_recipe(out / "recipe.toml").as_run()
    assert None not in (
        recipe.train.lr,
        recipe.train.steps,
        *recipe.pipeline.model_dump(exclude={"true_cfg_scale"}).values(),
    )
    assert {min(weight.shape) for weight in load_file(out / "lora.safetensors").values()} == {2}

    grid = Image.open(out / "grid.png")
    frozen, trained = (grid.getpixel((x, 92)) for x in (76, grid.width // 2 + 70))  # the first tile of each side
    assert frozen[0] > frozen[2]
    assert trained[2] > trained[0]


@pytest.mark.slow
def test_the_recorded_recipe_makes_the_same_bytes_and_another_seed_does_not():
    first = train("red=red stripe|#", seed=5)
    recipe = load_recipe(Path(first["folder"], "recipe.toml"))
    assert lora(train(recipe)) == lora(first)
    assert lora(train("red=blue", steps=2, seed=1)) != lora(train("red=blue", steps=2, seed=2))


@pytest.mark.parametrize(
    ("phrase", "lr", "cause"),
    [
        ("red=blue", 1e30, r"`red=blue` is not finite.*lower the learning rate"),
        ("red=blue", 1e300, "lower the learning rate"),
        ("#|red++:guidance=1e30", None, r"`red\+\+:guidance=1e\+30` is not finite.*guidance is too large"),
    ],
)
def test_a_loss_that_is_not_finite_fails_with_its_cause_and_no_adapter(tmp_path, phrase, lr, cause):
    with pytest.raises(RunError, match=cause) as raised:
        train(phrase, lr=lr, steps=10, out=tmp_path)
    result = json.loads((tmp_path / "result.json").read_text())
    assert (result["state"], result["verdict"], result["error"]) == ("failed", None, str(raised.value))
    assert not (tmp_path / "lora.safetensors").exists()


def test_a_huge_weight_is_only_a_share():
    heavy, light = (load(lora(train(phrase, steps=3))) for phrase in ("red=blue:1e30", "red=blue"))
    torch.testing.assert_close(heavy, light, atol=0, rtol=0)


def test_a_huge_guidance_is_named():
    result = train("red++:guidance=1000")
    assert result["verdict"] == "needs help"
    assert any("guidance=1000" in note for note in result["notes"])


@pytest.mark.filterwarnings("ignore::engine.jobs.runner.UnknownWordsWarning")
def test_a_phrase_that_asks_for_what_is_so_changes_nothing_and_reaches_nothing():
    result = train("cat=dog", steps=2)
    assert (result["verdict"], result["reached"], result["damage"]) == ("no-op", 0, 0)
    assert not any(weight.any() for key, weight in load(lora(result)).items() if "lora_B" in key)


@pytest.mark.slow
def test_a_collapse_check_that_refuses_every_adapter_still_leaves_the_last_one(monkeypatch, painter):
    evaluate = Evaluator.evaluate
    monkeypatch.setattr(Evaluator, "evaluate", lambda self: replace(evaluate(self), error_ratio=3.0))
    result = train("red=blue", steps=40)
    assert (result["state"], result["verdict"], result["kept_step"]) == ("done", "needs help", 40)
    assert "denoising error is 3.0× the usual" in result["notes"][0]
    assert "no adapter passed the collapse check" in result["notes"][-1]
    assert sum("blue" in seen for seen in painter(result)("red")) >= 8


def test_judging_a_conflict_leaves_the_adapter_as_it_was_trained():
    recipe = as_recipe("red--|red#red", steps=10)
    with prepare(load_model(recipe, torch.device("cpu")), recipe) as setup:
        list((loop := TrainingLoop(setup)).train())
        trained = setup.denoiser.adapter.flat.clone()
        assert judge(setup, loop.summary()).report.verdict == "conflict"
        assert torch.equal(setup.denoiser.adapter.flat, trained)


def test_the_closed_form_edit_takes_no_backward_pass():
    recipe, with_gradient = as_recipe("red=blue", steps=1), []
    model = load_model(recipe, torch.device("cpu"))
    model.transformer.register_forward_pre_hook(lambda *_: with_gradient.append(torch.is_grad_enabled()))
    with prepare(model, recipe) as setup:
        (step,) = TrainingLoop(setup).train()
    assert step.loss > 0
    assert set(with_gradient) == {False}
