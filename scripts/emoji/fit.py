"""Training: first the autoencoder, then the transformer by flow matching."""

import random
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from engine.models.base import Model
from scripts.emoji.pipelines import SHIFT
from scripts.emoji.world import Label, World
from scripts.pocket.fit import descend

BATCH = 64
UNCAPTIONED = 0.08  # the share of pictures that teach the empty prompt
NEIGHBOURS = 1500  # a batch comes from this many captions of like length, which spares padding


def encode_pictures(vae: Any, pictures: Tensor) -> Tensor:
    encoded = vae.encode(pictures)
    return torch.as_tensor(encoded.latent if "latent" in encoded else encoded.latent_dist.mode())


def fit_vae(vae: Any, pictures: Tensor, steps: int) -> None:
    def loss() -> Tensor:
        batch = pictures[torch.randint(len(pictures), (16,))]
        latents = encode_pictures(vae, batch)
        # The noise teaches the decoder to forgive an imperfect sample.
        return mse_loss(vae.decode(latents + 0.1 * latents.std() * torch.randn_like(latents)).sample, batch)

    descend(vae.requires_grad_(), loss, steps, rate=4e-3)
    with torch.no_grad():
        vae.register_to_config(scaling_factor=round(1 / encode_pictures(vae, pictures).std().item(), 4))


def fit_transformer(model: Model, world: World, captions: Sequence[tuple[str, Label]], steps: int) -> None:
    """`captions` starts with the empty one."""
    captions = sorted(captions, key=lambda caption: len(model.spell(caption[0])[0].ids))
    with torch.no_grad():
        vae = model.pipeline.vae
        latents = encode_pictures(vae, world.pictures) * vae.config.scaling_factor
        if hasattr(model.pipeline, "_pack_latents"):
            latents = model.pipeline._pack_latents(latents, *latents.shape)
        texts = _encode_captions(model, [prompt for prompt, _ in captions])
    wishes = {wish for _, wish in captions}
    allowed = {wish: [i for i, label in enumerate(world.labels) if wish.allows(label)] for wish in wishes}

    def loss() -> Tensor:
        first = random.randrange(len(captions))
        rows = [(first + random.randrange(NEIGHBOURS)) % len(captions) for _ in range(BATCH)]
        rows = [row * (random.random() > UNCAPTIONED) for row in rows]
        clean = latents[[random.choice(allowed[captions[row][1]]) for row in rows]]
        # Mostly high noise, where only the caption can tell what the picture shows.
        even = ((torch.arange(BATCH) + torch.rand(BATCH)) / BATCH) ** 0.7
        sigma, noise = SHIFT * even / (1 + (SHIFT - 1) * even), torch.randn_like(clean)
        noisy = clean.lerp(noise, sigma.view(-1, *[1] * (clean.ndim - 1)))
        velocity = model.velocity(noisy, 1000 * sigma, *model.collate([texts[row] for row in rows], 1))
        return mse_loss(velocity, noise - clean)

    descend(model.transformer, loss, steps, rate=4e-3)


def _encode_captions(model: Model, prompts: Sequence[str]) -> list[Tensor]:
    """In bf16, which halves the time."""
    distinct = list(dict.fromkeys(prompts))
    with torch.autocast("cpu"):
        texts = [text for start in range(0, len(distinct), 64) for text in model.encode(distinct[start : start + 64])]
    encoded = dict(zip(distinct, texts, strict=True))
    return [encoded[prompt] for prompt in prompts]
