import sys

import pytest
import torch

from engine.errors import InputError
from engine.jobs.preflight import refuse_bad_input
from engine.jobs.warm import WarmModel
from engine.lora.files import apply_lora, read_lora
from engine.models.loading import choose_device, load_model
from engine.models.memory.size import QUANTIZED
from engine.models.quantizing import Nf4Config, _to_nf4
from engine.recipe import Recipe
from engine.sampling.images import sample_lora
from engine.training.run import run_training
from scripts.tiny.pipelines import BASE

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]


def quantized(recipe, quantize):
    return Recipe.from_tables(recipe.model_dump() | {"model": {"id": recipe.model.id, "quantize": quantize}})


@torch.no_grad()
def velocity(model, prompt):
    latents, text = model.noise(1, torch.Generator().manual_seed(0)), model.collate(model.encode([prompt]), 1)
    return model.velocity(latents, model.place(torch.tensor([900.0])), *text)


def held(weight):
    return sum(getattr(weight, name).nbytes for name in weight.__tensor_flatten__()[0])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", BASE)
def test_each_family_loads_quantised_and_stays_near_its_plain_velocity(tiny, name, device):
    plain = velocity(tiny.model(name, device), "red")
    for quantize, most in {"int8": 0.05, "nf4": 0.3}.items():
        model = load_model(quantized(tiny.recipe(name), quantize), choose_device(device))
        assert 0 < (velocity(model, "red") - plain).norm() / plain.norm() < most


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("quantize", QUANTIZED)
def test_a_quantised_run_builds_on_another_samples_and_edits_the_plain_model(tiny, tmp_path, quantize, device):
    recipe = quantized(tiny.recipe("sana", "red=blue"), quantize).changed(steps=2)
    model = load_model(recipe, choose_device(device))
    first, second = tmp_path / "first/lora.safetensors", tmp_path / "second/lora.safetensors"
    for stage, lora in ((recipe, first), (recipe.changed(phrase="green=blue", start=str(first)), second)):
        lora.parent.mkdir()
        run_training(model.configured(recipe.pipeline), stage, lora.parent, lambda event: None)

    plain = tiny.model("sana", device)
    blue, before = velocity(plain, "blue"), {word: velocity(plain, word) for word in ("red", "green")}
    with apply_lora(plain, read_lora(second)):
        assert all((velocity(plain, word) - blue).norm() < 0.5 * (was - blue).norm() for word, was in before.items())
    sheet = sample_lora(model, second, ["red"], [1.0], 0)
    assert sheet.crop((0, 0, 32, 32)).tobytes() != sheet.crop((32, 0, 64, 32)).tobytes()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("quantize", QUANTIZED)
def test_gradients_are_the_same_under_checkpointing(tiny, quantize, device):
    model = load_model(quantized(tiny.recipe("qwen-image"), quantize), choose_device(device))
    with torch.no_grad():
        text = model.collate(model.encode(["red"]), 1)

    def gradient():
        latents = model.noise(1, torch.Generator().manual_seed(0)).requires_grad_()
        return torch.autograd.grad(model.velocity(latents, model.place(torch.tensor([500.0])), *text).sum(), latents)[0]

    kept = gradient()
    model.transformer.enable_gradient_checkpointing()
    assert (gradient() - kept).norm() < 0.01 * kept.norm()


def test_nf4_takes_the_bytes_that_are_counted_and_survives_a_matrix_of_zeros():
    layer = torch.nn.Linear(256, 256, bias=False)
    torch.nn.init.zeros_(layer.weight)
    _to_nf4(layer, Nf4Config())
    assert held(layer.weight) / 256**2 == pytest.approx(QUANTIZED["nf4"], abs=0.01)
    assert not layer(torch.ones(1, 256)).any()


def test_a_warm_runner_keeps_quantised_and_plain_apart(tiny):
    warm = WarmModel()
    models = [
        warm.load(quantized(tiny.recipe("sana"), mode), "cpu", print) for mode in (None, "nf4", "nf4", "int8", None)
    ]
    kinds = [type(model.transformer.transformer_blocks[0].attn1.to_q.weight).__name__ for model in models]
    assert kinds == ["Parameter", "NF4Tensor", "NF4Tensor", "Int8Tensor", "Parameter"]
    assert models[1].transformer is models[2].transformer


def test_without_torchao_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torchao", None)
    with pytest.raises(InputError, match="pip install 'torchao"):
        refuse_bad_input(quantized(Recipe(phrase="red=blue"), "int8"), None)


@needs_cuda
@pytest.mark.parametrize("quantize", QUANTIZED)
def test_the_card_never_holds_the_plain_weights(tiny, tmp_path, quantize):
    pipeline = BASE["flux"]()
    sizes = {"num_attention_heads": 64, "num_layers": 6, "num_single_layers": 12}
    pipeline.transformer = type(pipeline.transformer).from_config(pipeline.transformer.config, **sizes).bfloat16()
    pipeline.save_pretrained(tmp_path / "wide")
    count, before = pipeline.transformer.num_parameters(), torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    model = load_model(quantized(tiny.recipe("flux").changed(model=tmp_path / "wide"), quantize), choose_device("cuda"))
    assert (torch.cuda.memory_allocated() - before) / count == pytest.approx(QUANTIZED[quantize], abs=0.15)
    assert torch.cuda.max_memory_allocated() - before < 1.6 * count
    assert velocity(model, "red").isfinite().all()
