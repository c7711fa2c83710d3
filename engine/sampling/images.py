"""Frozen pictures beside trained ones, from the same noise."""

import textwrap
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import torch
from PIL import Image, ImageDraw, ImageFont, ImageOps

from engine.lora.adapter import Adapter
from engine.lora.files import apply_lora, read_lora
from engine.models.base import Model
from engine.sampling.denoiser import Denoiser, Pass
from engine.sampling.trajectory import Trajectory

MOST_PROMPTS = 8
SEEDS = 3
TILE_SIDES = 128, 384  # the least and the most, in a file that people look at
PREVIEW_SIDE = 128  # at most
MARGIN, HEADING = 12, 28

Rows = Sequence[Sequence[Image.Image]]
"""For each prompt, a picture for each noise."""


@torch.no_grad()
def draw(
    model: Model, velocities: Pass, prompts: Sequence[str], seed: int, count: int, steps: int | None = None
) -> Rows:
    generator = torch.Generator().manual_seed(seed)
    # One at a time, so that the first noise is the same whatever the count.
    noise = torch.cat([model.noise(1, generator) for _ in range(count)] * len(prompts))
    latents = Trajectory(model, [prompt for prompt in prompts for _ in range(count)], noise, steps).run(velocities)
    return [[picture for latent in row.split(1) for picture in model.decode(latent)] for row in latents.split(count)]


def sample_lora(model: Model, lora: Path, prompts: Sequence[str], strengths: Sequence[float], seed: int) -> Image.Image:
    """As `pairs` lays them out, at the model's own size: a row for each prompt at each strength."""
    weights, trained = read_lora(lora), []
    with ExitStack() as stack:
        denoiser = Denoiser(model, Adapter(model, rank=1, seed=0))
        stack.callback(denoiser.adapter.remove)
        denoiser.text.finish(part for prompt in prompts for part in model.guidance_prompts(prompt))
        for strength in strengths:
            with apply_lora(model, weights, strength):
                trained.append(draw(model, denoiser.trained, prompts, seed, count=1))
        frozen = [row for row in draw(model, denoiser.frozen, prompts, seed, count=1) for _ in strengths]
    return pairs(frozen, [row for rows in zip(*trained, strict=True) for row in rows], max(frozen[0][0].size))


def pairs(frozen: Rows, trained: Rows, most: int = PREVIEW_SIDE) -> Image.Image:
    """Square tiles with no labels: a row for each prompt, frozen on the left and trained on the right."""
    side = min(max(frozen[0][0].size), most)
    sheet = Image.new("RGB", (2 * side, len(frozen) * side))
    for column, rows in enumerate((frozen, trained)):
        for row, (picture, *_) in enumerate(rows):
            sheet.paste(ImageOps.pad(picture, (side, side)), (column * side, row * side))
    return sheet


def labelled(sheet: Image.Image, prompts: Sequence[str]) -> Image.Image:
    """A sheet from `pairs`, with headings."""
    side = sheet.width // 2
    frozen, trained = (
        [[sheet.crop((left, top, left + side, top + side))] for top in range(0, sheet.height, side)]
        for left in (0, side)
    )
    return grid(frozen, trained, prompts, max(side, 2 * TILE_SIDES[0]))


def grid(frozen: Rows, trained: Rows, prompts: Sequence[str], width: int | None = None) -> Image.Image:
    first = frozen[0][0]
    width = width or min(max(first.width, TILE_SIDES[0]), TILE_SIDES[1])
    height = width * first.height // first.width
    resampling = Image.Resampling.NEAREST if width > first.width else Image.Resampling.LANCZOS
    block = len(frozen[0]) * width + MARGIN
    sheet = Image.new("RGB", (2 * block + MARGIN, len(prompts) * (height + HEADING) + MARGIN), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(15)
    for side, (name, rows) in enumerate({"frozen": frozen, "trained": trained}.items()):
        for row, (prompt, tiles) in enumerate(zip(prompts, rows, strict=True)):
            left, top = MARGIN + side * block, row * (height + HEADING) + HEADING
            label = textwrap.shorten(f"{name}: {prompt or '(empty prompt)'}", block // 8, placeholder="...")
            pen.text((left, top - 5), label, fill="black", font=font, anchor="ld")
            for column, tile in enumerate(tiles):
                sheet.paste(tile.resize((width, height), resampling), (left + column * width, top))
    return sheet
