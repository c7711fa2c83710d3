import json
import os
import shutil
import subprocess
import sys

import pytest

from engine.errors import InputError
from engine.models.catalog import POCKET_FOLDER, find_model
from engine.models.warnings import unknown_words
from engine.recipe import load_recipe

TOKEN = "hf_notARealToken0123456789"
WEIGHTS = "transformer/diffusion_pytorch_model.safetensors"


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(POCKET_FOLDER, tmp_path / "model")


def reindex(model, **changes):
    index = model / "model_index.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | changes))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda model: (model / WEIGHTS).rename((model / WEIGHTS).with_suffix(".bin")), "no .safetensors file"),
        (lambda model: os.truncate(model / WEIGHTS, 100_000), "partly downloaded"),
        (lambda model: (model / WEIGHTS).write_text("version https://git-lfs.github.com/spec/v1"), "partly downloaded"),
        (lambda model: shutil.rmtree(model / "vae"), "vae is missing"),
        (lambda model: (model / "vae/config.json").unlink(), "vae/config.json is missing"),
        (lambda model: (model / "tokenizer/tokenizer.json").unlink(), "no vocabulary"),
        (lambda model: reindex(model, transformer=["my_dit", "MyDit"]), "custom code for its transformer"),
        (lambda model: reindex(model, vae=["diffusers", "X", {"type_hint": ["mine", "X"]}]), "custom code for its vae"),
        (lambda model: reindex(model, _class_name="PixartPipeline"), "is a PixartPipeline"),
        (lambda model: (model / "model_index.json").write_text("[]"), "not a diffusers pipeline"),
    ],
)
def test_a_folder_that_cannot_be_used_is_refused_without_loading_it(model, spoil, cause):
    spoil(model)
    with pytest.raises(InputError, match=cause):
        find_model(str(model))


def test_a_variant_that_was_never_downloaded_does_no_harm(model):
    (model / WEIGHTS).with_suffix(".fp16.safetensors").write_text("version https://git-lfs.github.com/spec/v1")
    assert find_model(str(model)).weights["transformer"].variant is None


def test_a_snapshot_in_the_hubs_cache_has_its_repositorys_name(tmp_path):
    snapshot = shutil.copytree(POCKET_FOLDER, tmp_path / "models--acme--Fast-Turbo/snapshots/0123")
    assert find_model(str(snapshot)).name == "Fast-Turbo"


def test_only_the_pocket_model_has_unknown_words(other_sana):
    assert unknown_words("pocket", ["A RED Cat, striped!", "Cat dog"]) == ["Cat", "dog"]
    assert unknown_words(str(other_sana), ["cat"]) == []


@pytest.fixture
def train_from_hub(tmp_path, other_sana):
    """Runs the command offline, on a hub cache that holds acme/sana and acme/pixart."""
    commit = "0" * 40
    for name in ("sana", "pixart"):
        repository = tmp_path / "hub" / f"models--acme--{name}"
        snapshot = shutil.copytree(other_sana, repository / "snapshots" / commit)
        (repository / "refs").mkdir()
        (repository / "refs/main").write_text(commit)
        reindex(snapshot, _class_name=f"{name.title()}Pipeline")
    hub = {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1", "HF_TOKEN": TOKEN}

    def train(hub_id):
        arguments = ["train", "red=blue", "--model", hub_id, "--steps", "2", "--out", "run"]
        command = [sys.executable, "-m", "workbench", *arguments]
        return subprocess.run(command, env=os.environ | hub, cwd=tmp_path, capture_output=True, text=True)

    return train


@pytest.mark.slow
def test_a_hub_id_trains_and_no_token_is_written(train_from_hub, tmp_path, home):
    process = train_from_hub("acme/sana")
    assert process.returncode == 0, process.stderr
    assert (tmp_path / "run/lora.safetensors").exists()
    assert load_recipe(tmp_path / "run/recipe.toml").model.id == "acme/sana"
    files = [file for folder in (tmp_path / "run", home) for file in folder.rglob("*") if file.is_file()]
    assert not [file for file in files if TOKEN.encode() in file.read_bytes()]
    assert TOKEN not in process.stdout + process.stderr


@pytest.mark.parametrize(("hub_id", "cause"), [("acme/none", "there is no model"), ("acme/pixart", "PixartPipeline")])
def test_a_missing_or_unsupported_hub_id_is_bad_input(train_from_hub, tmp_path, hub_id, cause):
    process = train_from_hub(hub_id)
    (message,) = process.stderr.splitlines()
    assert process.returncode == 2
    assert cause in message
    assert not (tmp_path / "run").exists()
