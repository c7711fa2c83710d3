"""One clear message, exit status 2, and nothing changed."""

import os
import shlex
import shutil
from pathlib import Path

import pytest

from engine.models.catalog import POCKET_FOLDER

BAD_TRAINING = {
    "": "give a phrase",
    "red": "operator",
    "red=\udcff": "phrase",
    "--recipe none.toml": "none.toml",
    "--recipe taken": "cannot read the recipe",
    "--recipe typo.toml": "train.step",
    "--recipe pool.toml": "none.txt",
    "--recipe ~nosuchuser/x": "~nosuchuser/x",
    "--recipe loop": "symbolic links",
    "--recipe looped.toml": "symbolic links",
    "--recipe nul.toml": "NUL",
    "red++ --out loop/run": "cannot write",
    "red++ --model loop": "there is no model",
    "red++ --model none": "there is no model",
    "red++ --model ~nosuchuser/x": "there is no model",
    f"red++ --model {'x' * 300}": "there is no model",
    "red++ --model typo.toml": "single file",
    "red++ --model taken": "not a diffusers pipeline",
    "red++ --model unet": "StableDiffusionPipeline",
    "red++ --model cut --out new/run": "partly downloaded",
    "red++ --out taken": "already holds a run",
    "red++ --out typo.toml": "cannot write",
    "red++ --out ~nosuchuser/x": "no such user",
    "red++ --device gpu": "no device",
    "red++ --device cuda:99 --out new/run": "cuda:99",
    "red++ --sweep colour=1,2": "NAME is one of",
    "red++ --sweep lr=1e-3,fast": "not a number",
    "red++ --sweep seed=1,-1 --out new": "seed=-1",
    "red++ --sweep weight=1,2": "one rule",
    "red++ --sweep seed=1,2 --out swept": "already holds a run",
    "red++ --steps 0": "steps",
    "red++ --rank 0": "rank",
    "red++ --lr nan": "lr",
    "red++ --seed -1": "seed",
}
BAD_COMMANDS = {
    **{
        f"train {arguments}{detach}": cause for arguments, cause in BAD_TRAINING.items() for detach in ("", " --detach")
    },
    "train --recipe size.toml --out new/run": "multiples of 32",
    "train --recipe size.toml --out empty": "multiples of 32",
    "train red++ --model misshapen": "cannot load the model",
    "": "needs a terminal",
    "trian": "neither a recipe file nor a command",
    "~nosuchuser/x": "neither a recipe file nor a command",
    "typo.toml": "train.step",
    "atlas --out typo.toml": "cannot write",
    "atlas --out ~nosuchuser/x": "no such user",
    **{f"jobs {action} 7": "no job 7" for action in ("stop", "resume", "logs", "rank", "rm")},
    "sample 7 red": "no job 7",
    "sample empty red": "no LoRA file",
    "sample loop red": "no LoRA file",
    "sample taken red": "cannot read the LoRA",
    "export loop --for comfyui": "no LoRA file",
    "check looped.toml --field words": "symbolic links",
    "atlas --out loop": "cannot write",
    "sample taken red --out taken/lora.safetensors": "not there yet",
}


@pytest.fixture(autouse=True)
def files(tmp_path, home):
    texts = {
        "taken/lora.safetensors": "precious",
        "swept/seed=2/lora.safetensors": "precious",
        "unet/model_index.json": '{"_class_name": "StableDiffusionPipeline"}',
        "typo.toml": 'phrase = "red++"\ntrain.step = 5',
        "pool.toml": 'phrase = "red++"\ntrain.prompts = "none.txt"',
        "looped.toml": 'phrase = "red++"\ntrain.prompts = "loop"',
        "nul.toml": 'phrase = "red++"\nmodel.id = "a\\u0000b"',
        "size.toml": 'phrase = "red++"\npipeline.height = 33',
    }
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "empty").mkdir()
    (tmp_path / "loop").symlink_to("loop")
    (home / "jobs").mkdir(parents=True)


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize("command", BAD_COMMANDS, ids=lambda command: ascii(command[:50]))
def test_bad_input(phrasebench, command):
    if "--model cut" in command:
        os.truncate(shutil.copytree(POCKET_FOLDER, "cut") + "/vae/diffusion_pytorch_model.safetensors", 1000)
    if "--model misshapen" in command:
        Path(shutil.copytree(POCKET_FOLDER, "misshapen"), "transformer/config.json").write_text("{")
    before = contents()
    status, out, err = phrasebench(*shlex.split(command))
    (message,) = (line for line in err.splitlines() if line.startswith("error: "))
    assert (status, out) == (2, "")
    assert BAD_COMMANDS[command] in message
    assert contents() == before
