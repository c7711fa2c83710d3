"""Checkpoints as they are published, and as they get damaged."""

import json
import os
import shutil
import socket
import subprocess
import sys

import pytest
import torch
from diffusers import SanaPipeline
from safetensors.torch import load_file, save_file

from engine.errors import InputError
from engine.models.catalog import POCKET_FOLDER, find_model, index_in
from engine.models.hub import needed_files
from engine.models.loading import load_model
from engine.models.usage import usage_lines
from engine.models.warnings import defaults_warning
from engine.recipe import as_recipe
from engine.scorers.catalog import BUILT_IN_SCORERS
from engine.scorers.scorer import Scorer

CPU = torch.device("cpu")


def load(folder):
    return load_model(as_recipe("#", model=folder), CPU)


def rewrite(part, change):
    (file,) = part.glob("*.safetensors")
    save_file(change(load_file(file)), file, {"format": "pt"})


def put_in_cache(folder, hub, name):
    repository = hub / f"models--acme--{name}"
    snapshot = shutil.copytree(folder, repository / "snapshots" / ("0" * 40))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("0" * 40)
    return snapshot


@pytest.mark.parametrize("part", ["text_encoder", "transformer", "vae"])
@pytest.mark.parametrize(
    "spoil", [lambda weights: {f"other.{key}": each for key, each in weights.items()}, lambda w: dict([*w.items()][1:])]
)
def test_missing_weights_are_an_error_that_names_the_part(tmp_path, part, spoil):
    rewrite((folder := shutil.copytree(POCKET_FOLDER, tmp_path / "model")) / part, spoil)
    with pytest.raises(InputError, match=f"{part}: its files lack"):
        load(folder)


def test_so_are_a_scorers(tmp_path):
    rewrite(
        folder := shutil.copytree(BUILT_IN_SCORERS["pocket"], tmp_path / "clip"),
        lambda weights: dict([*weights.items()][1:]),
    )
    with pytest.raises(InputError, match="its files lack 1 of"):
        Scorer(str(folder), CPU)


@pytest.mark.parametrize(("variant", "shard"), [("fp16", "1GB"), ("bf16", "1GB"), ("bf16", "100KB")])
def test_weights_named_for_their_precision_load_and_are_all_that_is_downloaded(tmp_path, monkeypatch, variant, shard):
    (stock := SanaPipeline.from_pretrained(POCKET_FOLDER)).save_pretrained(
        tmp_path, variant=variant, max_shard_size=shard
    )
    torch.testing.assert_close(load(tmp_path).transformer.state_dict(), stock.transformer.state_dict())
    assert f"variant='{variant}'" in usage_lines(as_recipe("#", model=tmp_path), "lora.safetensors")
    names = {str(file.relative_to(tmp_path)) for file in tmp_path.glob("*/*")}
    offered = [*names, "vae/diffusion_pytorch_model.bin", "vae/diffusion_pytorch_model.fp32.safetensors"]
    assert set(needed_files(offered, find_model(str(tmp_path)).index)) == names


@pytest.mark.parametrize(
    ("name", "dtype", "is_clamped"),
    [
        ("tune", torch.float16, True),
        ("Sana_1600M_1024px_diffusers", torch.float32, True),
        ("Sana_1600M_1024px_BF16_diffusers", torch.float32, False),
        ("tune", torch.bfloat16, False),
    ],
)
def test_a_sana_that_was_trained_in_fp16_keeps_that_precisions_clamp(tmp_path, name, dtype, is_clamped):
    loud = "transformer_blocks.0.attn1.to_out.0.weight"
    folder = shutil.copytree(POCKET_FOLDER, tmp_path / name)
    rewrite(
        folder / "transformer", lambda w: {k: (1e5 * v.float() if k == loud else v).to(dtype) for k, v in w.items()}
    )
    tokens = 30 * torch.randn(1, 16, 64, generator=torch.Generator().manual_seed(0))
    ours = load(folder).transformer.transformer_blocks[0].attn1(tokens)
    stock = SanaPipeline.from_pretrained(folder, dtype=torch.float16 if is_clamped else torch.float32)
    theirs = stock.transformer.transformer_blocks[0].attn1(tokens.to(stock.transformer.dtype)).float()
    assert ours.abs().max() >= 65504
    assert (ours - theirs).norm() < 0.02 * theirs.norm()
    assert ("torch.float16" in usage_lines(as_recipe("#", model=folder), "lora.safetensors")) is is_clamped


@pytest.mark.parametrize(("name", "steps"), [("Z-Image-Turbo", 8), ("Z-Image", 50), ("Z-Image-De-Turbo", 50)])
def test_only_a_known_checkpoint_is_taken_for_distilled_and_any_other_is_said_not_to_be(tiny, tmp_path, name, steps):
    recipe = as_recipe("#", model=shutil.copytree(tiny.folder("z-image"), tmp_path / name))
    assert load_model(recipe, CPU).call["num_inference_steps"] == steps
    assert ("base Z-Image defaults" in (defaults_warning(recipe) or "")) is ("De-" in name)
    assert not defaults_warning(recipe.changed(pipeline={"num_inference_steps": 8, "guidance_scale": 0.0}))


@pytest.mark.slow
def test_cached_models_need_no_network_and_a_fork_gives_its_own_weights(tiny, tmp_path):
    original, fork = (put_in_cache(tiny.folder("anima"), tmp_path, name) for name in ("original", "fork"))
    put_in_cache(BUILT_IN_SCORERS["pocket"], tmp_path, "clip")
    put_in_cache(POCKET_FOLDER, tmp_path, "sana")
    index = json.loads(index_in(original).read_bytes())
    for entry in (entry for entry in index.values() if isinstance(entry, list)):
        entry[2]["pretrained_model_name_or_path"] = "acme/original"
    index_in(fork).write_text(json.dumps(index))
    rewrite(fork / "transformer", lambda weights: {key: 0 * each for key, each in weights.items()})
    script = """
import torch, engine
from engine.models.loading import load_model
from engine.recipe import as_recipe
fork = load_model(as_recipe("#", model="acme/fork"), torch.device("cpu"))
assert not any(weight.any() for weight in fork.transformer.parameters())
engine.train(as_recipe("red=blue|;red", model="acme/sana", steps=1, reward={"model": "acme/clip"}))
"""
    with socket.create_server(("127.0.0.1", 0)) as silent:  # like a network that drops packets
        hub = {"HF_HUB_CACHE": str(tmp_path), "HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        subprocess.run([sys.executable, "-c", script], env=os.environ | hub, check=True, timeout=100)
        silent.setblocking(False)
        with pytest.raises(BlockingIOError):
            silent.accept()
