"""What we sample is what the stock pipeline samples."""

import pytest
import torch
from diffusers import SanaPipeline

from engine.lora.files import write_lora
from engine.models.catalog import POCKET_FOLDER
from engine.sampling.denoiser import Query
from engine.sampling.trajectory import Trajectory

PROMPTS = ["A Red stripe", "", "blue dots on a square, with something in the background"]


@pytest.fixture(params=["pocket", "other"])
def folder(request, other_sana):
    return POCKET_FOLDER if request.param == "pocket" else other_sana


def ours(model, velocities):
    return Trajectory(model, PROMPTS, model.noise(len(PROMPTS), torch.Generator().manual_seed(3))).run(velocities)


def theirs(pipeline, call):
    return pipeline(PROMPTS, generator=torch.Generator().manual_seed(3), output_type="latent", **call).images


def assert_same(left, right):
    torch.testing.assert_close(left, right, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"guidance_scale": 1.0},
        {"negative_prompt": "green circle"},
        {"complex_human_instruction": []},
        {"height": 64, "width": 32},
        {"max_sequence_length": 4},
    ],
    ids=str,
)
def test_frozen_sampling_equals_the_stock_pipeline(make_denoiser, folder, settings):
    denoiser = make_denoiser(model=folder, num_inference_steps=4, **settings)
    denoiser.adapter.flat.add_(0.1)  # which the frozen side must not feel
    stock = SanaPipeline.from_pretrained(folder)
    assert_same(ours(denoiser.model, denoiser.frozen), theirs(stock, denoiser.model.call))


def test_the_instruction_matters_to_the_other_model(make_denoiser, other_sana):
    instructed, bare = make_denoiser(model=other_sana), make_denoiser(model=other_sana, complex_human_instruction=[])
    assert (ours(instructed.model, instructed.frozen) - ours(bare.model, bare.frozen)).abs().max() > 0.05


def test_a_batch_of_unequal_rows_equals_its_rows_singly(make_denoiser, folder):
    together, singly = make_denoiser(model=folder), make_denoiser(model=folder)
    latents = together.model.noise(3, torch.Generator().manual_seed(0))
    queries = [Query(*row) for row in zip(PROMPTS, latents, (999.0, 500.0, 20.0), strict=True)]
    assert_same(together.frozen(queries), torch.cat([singly.frozen([query]) for query in queries]))


def test_the_exported_file_gives_the_stock_pipeline_our_trained_model(make_denoiser, folder, tmp_path):
    denoiser = make_denoiser(model=folder, num_inference_steps=4)
    flat = denoiser.adapter.flat
    flat.add_(0.03 * torch.randn(len(flat), generator=torch.Generator().manual_seed(0)))
    write_lora(tmp_path / "lora.safetensors", denoiser.adapter.lora(), "")
    stock = SanaPipeline.from_pretrained(folder)
    stock.load_lora_weights(tmp_path / "lora.safetensors")
    trained = ours(denoiser.model, denoiser.trained)
    assert_same(trained, theirs(stock, denoiser.model.call))
    assert (trained - ours(denoiser.model, denoiser.frozen)).abs().max() > 0.05
