import pytest
import torch
from PIL import Image

from engine.lora.files import write_lora
from engine.models.usage import usage_lines
from engine.recipe import Recipe, as_recipe, recipe_text
from engine.training.defaults import resolved
from scripts.tiny.pipelines import BASE


def drawn(lines):
    torch.manual_seed(0)
    exec(lines, {})
    with Image.open("edited.png") as picture:
        return picture.tobytes()


@pytest.mark.parametrize(("name", "quantize"), [*((name, None) for name in BASE), ("flux", "nf4")])
def test_the_lines_draw_with_the_lora(tiny, tmp_path, monkeypatch, name, quantize):
    monkeypatch.chdir(tmp_path)
    denoiser = tiny.denoiser(name)
    recipe = resolved(tiny.recipe(name, "red=blue"), denoiser.model)
    recipe = Recipe.from_tables(recipe.model_dump() | {"model": {"id": recipe.model.id, "quantize": quantize}})
    denoiser.adapter.flat.normal_(std=0.3, generator=torch.Generator().manual_seed(0))
    (folder := tmp_path / 'it\'s "mine"').mkdir()
    write_lora(folder / "lora.safetensors", denoiser.adapter.lora(), recipe_text(recipe))
    lines = usage_lines(recipe, folder / "lora.safetensors")
    assert len(lines) < 600 + 2 * len(str(tmp_path))
    assert drawn(lines) != drawn(lines.replace("pipe.load_lora_weights", "# "))


def test_an_instruction_of_the_users_own_is_passed_on():
    recipe = as_recipe("red=blue", pipeline={"complex_human_instruction": ["Draw:"]})
    assert "complex_human_instruction=['Draw:']" in usage_lines(recipe, "lora.safetensors")


def test_a_model_that_is_not_at_hand_is_left_to_diffusers_to_tell(tmp_path):
    assert "DiffusionPipeline.from_pretrained" in usage_lines(as_recipe("red=blue", model=tmp_path / "gone"), "lora")
