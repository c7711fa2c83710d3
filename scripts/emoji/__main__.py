"""Train a model that draws emoji, in about 25 minutes on one core: python -m scripts.emoji emoji

It needs Debian's fonts-noto-color-emoji. Afterwards, run scripts.statistics for the built-in model.
"""

import argparse
import random
from pathlib import Path
from typing import Any

import torch

from engine.models.families.flux import Flux
from engine.models.families.sana import Sana
from engine.models.registry import ENGLISH_MODEL
from engine.models.tokens import first_words
from engine.recipe import PipelineSettings
from scripts.emoji import models, pipelines
from scripts.emoji.captions import captions
from scripts.emoji.fit import fit_transformer, fit_vae
from scripts.emoji.world import WORLDS, World

# The family, its untrained pipeline, the autoencoder's steps, the captions, and the transformer's steps.
PLANS = {
    ENGLISH_MODEL: (Sana, pipelines.sana, 2500, 12000, 5500),
    models.JOINT: (Flux, pipelines.flux, 1500, 10000, 4000),
}


def save_parts(pipeline: Any, folder: Path) -> None:
    """All but the pretrained encoder and its tokenizers, in half precision."""
    pipeline.save_config(folder)
    pipeline.scheduler.save_pretrained(folder / "scheduler")
    for part in ("transformer", "vae", *(["text_encoder"] if hasattr(pipeline, "text_encoder_2") else [])):
        module = getattr(pipeline, part).half()
        module.save_pretrained(folder / part)
        if part == "text_encoder":  # or transformers would load it so
            module.config.dtype = torch.float32
            module.config.save_pretrained(folder / part)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.emoji", description=__doc__)
    parser.add_argument("name", choices=PLANS)
    parser.add_argument("--out", type=Path, help="the folder for its own parts; by default their place in the project")
    parser.add_argument("--share", type=float, default=1.0, help="of the usual steps and captions")
    options = parser.parse_args()
    family, build, *counts = PLANS[options.name]
    vae_steps, count, steps = (max(1, round(options.share * each)) for each in counts)

    torch.set_num_threads(1)  # sums come out in one order, so a seed gives the same weights whatever the core count
    torch.manual_seed(0)
    random.seed(0)
    world = World(WORLDS / options.name)
    world.draw_sprites()
    model = family(build(), PipelineSettings(**models.call(options.name)), torch.device("cpu"))
    fit_vae(model.pipeline.vae, world.pictures, vae_steps)
    fillers = [word for word in first_words(model.tokenizers[0], 8000) if word.islower() and len(word) > 4]
    fit_transformer(model, world, captions(world, fillers, count, random.Random(0)), steps)
    save_parts(model.pipeline, options.out or models.parts(options.name))


if __name__ == "__main__":
    main()
