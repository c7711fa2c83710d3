import pytest
import torch
from diffusers import SanaPipeline
from peft import LoraConfig, get_peft_model_state_dict
from safetensors.torch import save_file

from engine import train
from engine.errors import InputError
from engine.jobs.store import list_jobs
from engine.lora.files import read_lora
from engine.lora.keys import keys_of
from engine.models.catalog import POCKET_FOLDER
from engine.recipe import as_recipe

LAYER = "transformer_blocks.0.attn1.to_q"


@pytest.mark.parametrize(
    "settings", [{}, {"use_rslora": True}, {"rank_pattern": {"to_k": 2}, "alpha_pattern": {"attn2.to_q": 16}}], ids=str
)
def test_a_diffusers_lora_acts_as_strongly_as_in_the_stock_pipeline(tmp_path, settings):
    config = LoraConfig(r=8, lora_alpha=1, target_modules=["to_q", "to_k"], init_lora_weights=False, **settings)
    (trained := SanaPipeline.from_pretrained(POCKET_FOLDER).transformer).add_adapter(config)
    weights = get_peft_model_state_dict(trained)
    SanaPipeline.save_lora_weights(tmp_path, weights, transformer_lora_adapter_metadata=config.to_dict())
    (stock := SanaPipeline.from_pretrained(POCKET_FOLDER)).load_lora_weights(tmp_path)
    lora = read_lora(tmp_path / "pytorch_lora_weights.safetensors")
    assert len(lora) == 16
    for name, (a, b) in lora.items():
        torch.testing.assert_close(b @ a, stock.transformer.get_submodule(name).get_delta_weight("default_0"))


@pytest.mark.parametrize(
    ("a", "b", "cause"),
    [
        (torch.ones(2, 64), torch.ones(64, 3), "unequal ranks"),
        (torch.ones(64), torch.ones(64), "unequal ranks"),
        (torch.ones(1, 64), torch.full((64, 1), torch.nan), "NaN"),
        (torch.ones(1, 32), torch.ones(64, 1), "another model"),
    ],
)
def test_a_start_that_cannot_work_is_named_and_leaves_no_job(tmp_path, a, b, cause):
    save_file(dict(zip(keys_of(LAYER), (a, b), strict=True)), tmp_path / "start.safetensors")
    with pytest.raises(InputError, match=cause):
        train(as_recipe("red=blue", start=str(tmp_path / "start.safetensors")))
    assert list_jobs() == []
