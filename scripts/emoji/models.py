"""The three models, as whole pipeline folders.

`emoji` is the built-in one. `joint` is a FLUX.1 on T5, with capitalised and longer names. `narrow` is a SANA of width
96 on the same encoder as `emoji`; it was trained apart from these scripts, on other captions and with AdamW.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import transformers

from engine.files import cache_home
from engine.models.assembly import assemble
from engine.models.registry import BUILT_IN, ENGLISH_MODEL
from engine.recipe import Recipe, as_recipe
from scripts.emoji.pipelines import T5_ENCODER, T5_TOKENS
from scripts.emoji.world import SIDE, WORLDS

JOINT, NARROW = "joint", "narrow"
JOINT_CALL: dict[str, float] = {"height": SIDE, "width": SIDE, "max_sequence_length": T5_TOKENS}
JOINT_CALL |= {"num_inference_steps": 10, "true_cfg_scale": 2.5}


def parts(name: str) -> Path:
    """Where its own weights are."""
    return BUILT_IN[ENGLISH_MODEL].parts if name == ENGLISH_MODEL else WORLDS / name / name


def call(name: str) -> dict[str, Any]:
    """The stock pipeline's settings."""
    return dict(JOINT_CALL if name == JOINT else BUILT_IN[ENGLISH_MODEL].call)


def folder(name: str) -> Path:
    """Made in the cache on first use, with the encoder from the hub."""
    if name != JOINT:
        return assemble(parts(name))
    if not (whole := cache_home() / "models" / name).exists():
        whole.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=whole.parent) as scratch:
            draft = shutil.copytree(parts(name), Path(scratch, name))
            tokenizer = transformers.AutoTokenizer.from_pretrained(T5_ENCODER, model_max_length=T5_TOKENS)
            for part in ("tokenizer", "tokenizer_2"):
                tokenizer.save_pretrained(draft / part)
            transformers.T5EncoderModel.from_pretrained(T5_ENCODER).save_pretrained(draft / "text_encoder_2")
            draft.rename(whole)
    return whole


def recipe(name: str, phrase: str = "#") -> Recipe:
    return as_recipe(phrase, model=ENGLISH_MODEL if name == ENGLISH_MODEL else folder(name), pipeline=call(name))
