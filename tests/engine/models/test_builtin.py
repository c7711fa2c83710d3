"""The emoji model, with its real encoder, which the first of these downloads."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from diffusers import SanaPipeline
from safetensors.torch import load_file, save_file

import engine
from engine.errors import InputError
from engine.jobs.warm import WarmModel
from engine.models.assembly import assemble, is_assembled
from engine.models.catalog import POCKET_FOLDER, built_in_folder, find_model, fingerprint
from engine.models.registry import BUILT_IN
from engine.models.usage import usage_lines
from engine.recipe import as_recipe, load_recipe
from engine.recipe.settings import BUILT_IN_IDS
from engine.scorers.catalog import PICKSCORE, scorer_id
from tests.engine.models.test_usage import drawn

PARTS = BUILT_IN["emoji"].parts
WEIGHTS, ENCODER_WEIGHTS = "transformer/diffusion_pytorch_model.safetensors", "text_encoder/model.safetensors"


def test_the_folder_is_a_stock_pipeline_in_fp32_whatever_the_parts_are_stored_in(tmp_path):
    parts = shutil.copytree(PARTS, tmp_path / "parts")
    for file in parts.glob("*/*.safetensors"):
        save_file({key: weight.half() for key, weight in load_file(file).items()}, file)
    folder = assemble(parts)
    pipe = SanaPipeline.from_pretrained(folder)
    assert type(pipe.text_encoder).__name__ == "LlamaModel"
    assert {part.dtype for part in (pipe.text_encoder, pipe.transformer, pipe.vae)} == {torch.float32}
    short, long = pipe.tokenizer(["cat", "a huge cat"], padding=True).input_ids
    assert pipe.tokenizer.decode(long) == "<|endoftext|>a huge cat"
    assert pipe.tokenizer.decode(short).startswith("<|endoftext|>cat")
    assert sum(file.lstat().st_size for file in folder.rglob("*")) < 20e6


def test_other_weights_get_another_folder_and_the_same_are_not_written_again(tmp_path):
    parts = shutil.copytree(PARTS, tmp_path / "parts")
    written = ((folder := assemble(parts)) / WEIGHTS).stat()
    assert (assemble(parts) / WEIGHTS).stat().st_ino == written.st_ino
    save_file({key: weight + 1 for key, weight in load_file(parts / WEIGHTS).items()}, parts / WEIGHTS)
    assert assemble(parts) != folder
    assert (assemble(parts) / WEIGHTS).read_bytes() == (parts / WEIGHTS).read_bytes()


def point_nowhere(folder):
    (folder / ENCODER_WEIGHTS).unlink()
    (folder / ENCODER_WEIGHTS).symlink_to(folder / "gone")


@pytest.mark.parametrize("spoil", [shutil.rmtree, lambda folder: shutil.rmtree(folder / "vae"), point_nowhere])
def test_a_folder_that_lost_files_is_made_whole(spoil):
    folder, known_by = built_in_folder("emoji"), fingerprint("emoji")
    spoil(folder)
    assert find_model("emoji").folder is None
    assert built_in_folder("emoji") == find_model("emoji").folder == folder
    assert find_model(str(folder)).folder == folder  # which reads every part's header
    assert fingerprint("emoji") == known_by


def test_processes_may_assemble_at_once(home):
    script = "from engine.models.catalog import *; print(find_model(str(built_in_folder('emoji'))).folder)"
    racers = [subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) for _ in range(3)]
    (printed,) = {racer.communicate()[0].strip() for racer in racers}
    assert list((home / "cache/models").iterdir()) == [Path(printed)]
    assert is_assembled(PARTS)


def test_a_cache_that_cannot_be_written_is_named(home):
    home.mkdir()
    (home / "cache").touch()
    with pytest.raises(InputError, match="set PHRASEBENCH_HOME"):
        built_in_folder("emoji")


def test_names_are_not_taken_for_folders(tmp_path):
    (tmp_path / "emoji").mkdir()
    assert as_recipe("cat--", model="emoji").anchored(tmp_path).model.id == "emoji"
    assert as_recipe("cat--", model="./emoji").anchored(tmp_path).model.id == str(tmp_path / "emoji")
    assert built_in_folder("pocket") == POCKET_FOLDER
    with pytest.raises(InputError, match="give pocket or emoji"):
        built_in_folder("acme/sana")


def test_its_defaults_lie_under_the_recipes_settings_on_a_warm_model_too():
    warm, recipe = WarmModel(), as_recipe("cat--", model="emoji")
    first = warm.load(recipe.changed(pipeline={"guidance_scale": 4.0}), "cpu", print)
    assert first.call.items() >= {"guidance_scale": 4.0, "num_inference_steps": 10}.items()
    second = warm.load(recipe, "cpu", print)
    assert second.pipeline is first.pipeline
    assert second.call.items() >= BUILT_IN["emoji"].call.items()


@pytest.mark.slow
def test_a_runs_lines_draw_with_its_lora_even_after_the_cache_was_emptied(tmp_path, monkeypatch, home):
    monkeypatch.chdir(tmp_path)
    lora = Path(engine.train("cat=dog", model="emoji", steps=1)["folder"], "lora.safetensors")
    lines = usage_lines(recipe := load_recipe(lora), lora)
    assert recipe.model.id == "emoji"
    assert "engine" not in lines.partition("pipe =")[0]
    assert (edited := drawn(lines)) != drawn(lines.replace("pipe.load_lora_weights", "# "))
    shutil.rmtree(home / "cache/models")
    assert drawn(usage_lines(recipe, lora)) == edited


def test_the_pocket_scorer_is_not_used_for_it():
    assert scorer_id(as_recipe(";cat", model="emoji")) == PICKSCORE


def test_recipes_take_the_registrys_ids_for_names_and_not_for_paths():
    assert tuple(BUILT_IN) == BUILT_IN_IDS
