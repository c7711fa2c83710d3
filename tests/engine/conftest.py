import pytest

from engine.lora.adapter import Adapter
from engine.models.loading import choose_device, load_model
from engine.recipe import Recipe
from engine.sampling.denoiser import Denoiser


@pytest.fixture
def make_denoiser():
    def make(device="cpu", model="pocket", **pipeline):
        recipe = Recipe(phrase="").changed(model=model, pipeline=pipeline)
        loaded = load_model(recipe, choose_device(device))
        loaded.pipeline.set_progress_bar_config(disable=True)
        return Denoiser(loaded, Adapter(loaded, rank=8, seed=0))

    return make
