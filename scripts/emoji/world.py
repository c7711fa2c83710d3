"""What a model draws: each thing in three sizes, four places and two styles, at 32×32."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

WORLDS = Path(__file__).with_name("worlds")
FONT = "/usr/share/fonts/truetype/noto/NotoColorEmoji.ttf"  # Debian's fonts-noto-color-emoji
SIDE, SPRITE_SIDE = 32, 64
SIZES = {"tiny": 18, "middling": 25, "huge": 32}
PLACES = {"night": (15, 20, 70), "grass": (60, 140, 50), "snow": (225, 235, 250), "desert": (200, 140, 150)}
STYLES = {"colour": "RGB", "grey": "L"}


class Label(NamedTuple):
    """What a picture shows. In a caption's label, None is what the caption leaves open."""

    thing: str | None = None
    size: str | None = None
    place: str | None = None
    style: str | None = None

    def allows(self, other: "Label") -> bool:
        return all(mine in (None, theirs) for mine, theirs in zip(self, other, strict=True))


@dataclass(frozen=True)
class World:
    """A folder with `things.json`, which gives each thing its emoji and then its synonyms, and `sprites.png`."""

    folder: Path

    @cached_property
    def _entries(self) -> dict[str, list[str]]:
        return dict(json.loads((self.folder / "things.json").read_bytes()))

    @property
    def synonyms(self) -> dict[str, list[str]]:
        """By thing."""
        return {thing: names for thing, (_, *names) in self._entries.items()}

    @property
    def things(self) -> list[str]:
        return list(self._entries)

    @cached_property
    def labels(self) -> list[Label]:
        return [Label(*parts) for parts in product(self.things, SIZES, PLACES, STYLES)]

    @cached_property
    def pictures(self) -> Tensor:
        """One for each of `labels`: (pictures, 3, side, side), from -1 to 1."""
        return (
            torch.from_numpy(np.stack([np.asarray(each) for each in self._paint()])).permute(0, 3, 1, 2).contiguous()
            / 127.5
            - 1
        )

    def draw_sprites(self) -> None:
        font = ImageFont.truetype(FONT, 109)  # the one size that this bitmap font has
        sheet = Image.new("RGBA", (SPRITE_SIDE * len(self.things), SPRITE_SIDE))
        for place, (emoji, *_) in enumerate(self._entries.values()):
            glyph = Image.new("RGBA", (136, 136))
            ImageDraw.Draw(glyph).text((0, 4), emoji, font=font, embedded_color=True)
            sheet.paste(glyph.resize((SPRITE_SIDE, SPRITE_SIDE), Image.Resampling.LANCZOS), (SPRITE_SIDE * place, 0))
        sheet.save(self.folder / "sprites.png", optimize=True)

    def _paint(self) -> Iterator[Image.Image]:
        sheet = Image.open(self.folder / "sprites.png")
        for left, side, ground, mode in product(
            range(0, sheet.width, SPRITE_SIDE), SIZES.values(), PLACES.values(), STYLES.values()
        ):
            sprite = sheet.crop((left, 0, left + SPRITE_SIDE, SPRITE_SIDE))
            picture, margin = Image.new("RGBA", (SIDE, SIDE), ground), (SIDE - side) // 2
            picture.alpha_composite(sprite.resize((side, side), Image.Resampling.LANCZOS), (margin, margin))
            yield picture.convert(mode).convert("RGB")
