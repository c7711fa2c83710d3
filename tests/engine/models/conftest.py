from functools import cache

import pytest
import torch
from diffusers import SanaPipeline, SanaTransformer2DModel
from transformers import Gemma2Config, Gemma2Model

from engine.lora.adapter import Adapter
from engine.models.catalog import POCKET_FOLDER
from engine.models.loading import choose_device, load_model
from engine.recipe import as_recipe
from engine.sampling.denoiser import Denoiser
from scripts.tiny.pipelines import SETTINGS, save_tiny
from scripts.tiny.stock import load_stock


class Tiny:
    """The tiny pipelines by name, each saved and loaded once."""

    def __init__(self, parent):
        self.folder = cache(lambda name: save_tiny(name, parent))
        self.stock = cache(lambda name: load_stock(self.folder(name)))
        self._loaded = cache(lambda name, device: load_model(self.recipe(name), choose_device(device)))
        self.adapters = []

    def recipe(self, name, phrase="", **settings):
        return as_recipe(phrase, model=self.folder(name), pipeline=SETTINGS | {"num_inference_steps": 3} | settings)

    def model(self, name, device="cpu", **settings):
        return self._loaded(name, device).configured(self.recipe(name, **settings).pipeline)

    def denoiser(self, name, device="cpu", is_gem=False, **settings):
        self.clear()
        model = self.model(name, device, **settings)
        self.adapters.append(Adapter(model, rank=8, seed=0, targets=model.query_key_targets if is_gem else None))
        return Denoiser(model, self.adapters[-1])

    def clear(self):
        while self.adapters:
            self.adapters.pop().remove()


@pytest.fixture(scope="session")
def all_tiny(tmp_path_factory):
    return Tiny(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def tiny(all_tiny):
    yield all_tiny
    all_tiny.clear()


@pytest.fixture(scope="session")
def other_sana(tmp_path_factory):
    """A random SANA folder with what the pocket model lacks. Its encoder sees the whole instruction."""
    torch.manual_seed(0)
    pocket = SanaPipeline.from_pretrained(POCKET_FOLDER)
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 8}
    sizes = {"vocab_size": len(pocket.tokenizer), "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2}
    encoder = Gemma2Model(Gemma2Config(**heads, **sizes))
    transformer = SanaTransformer2DModel(
        in_channels=12,
        out_channels=24,  # a learned variance
        patch_size=2,
        timestep_scale=0.001,
        sample_size=8,
        num_layers=2,
        num_attention_heads=3,
        attention_head_dim=8,
        num_cross_attention_heads=2,
        cross_attention_head_dim=12,
        cross_attention_dim=24,
        caption_channels=16,
    )
    folder = tmp_path_factory.mktemp("other-sana")
    SanaPipeline(pocket.tokenizer, encoder, pocket.vae, transformer, pocket.scheduler).save_pretrained(folder)
    return folder
