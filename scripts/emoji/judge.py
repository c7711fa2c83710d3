"""Names a picture by the nearest true one, and scores an edit from the stock pipeline's pictures alone."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from scripts.emoji.fit import encode_pictures
from scripts.emoji.world import Label, World

UNRECOGNISABLE = 0.25  # root mean square distance from every true picture, on a scale of -1 to 1
# Wordings that no run trains on or probes, each with the place that it names.
WORDINGS = {
    "just a {}": None,
    "grandmother's {} at night, oil on canvas": "night",
    "we came across a small {} in the snow": "snow",
    "a faded stamp from 1950, with a {} printed on it": None,
    "{} on a lawn, telephoto lens": "grass",
}
# How every other thing is asked for, with what its picture must show beside the thing.
OTHER_WORDINGS = {"a photo of a {}": Label(), "a huge {} on grass": Label(size="huge", place="grass")}
LONGEST = 24  # tokens of any of those; masked padding only takes time


@dataclass(frozen=True)
class Score:
    shown: float  # the share of pictures of unseen wordings that show the edit
    whole: float  # of those pictures, the share that show something recognisable
    place_kept: float
    synonyms: float | None  # the share of their pictures that show the edit
    kept: Mapping[str, float]

    @property
    def mean_kept(self) -> float:
        return fmean(self.kept.values())

    @property
    def least_kept(self) -> float:
        return min(self.kept.values())


class Judge:
    """`stock` is a pipeline that has no LoRA yet, and `call` its settings. It watches `things`, or all."""

    def __init__(
        self, world: World, stock: Any, call: Mapping[str, Any], pictures: int = 8, things: Sequence[str] = ()
    ) -> None:
        self.world, self.stock, self._call, self._pictures = world, stock, dict(call), pictures
        self._things = things or world.things
        stock.set_progress_bar_config(disable=True)
        with torch.no_grad():
            truth = stock.vae.decode(encode_pictures(stock.vae, world.pictures)).sample
        self._truth = truth.clamp(-1, 1).flatten(1)
        self._encoded: dict[str, list[Tensor]] = {}
        self._intact_before = self._intact()

    def draw(self, prompts: Sequence[str]) -> Tensor:
        """(prompts, pictures, 3, side, side), from 0 to 1, always from the same noise."""
        is_flux = hasattr(self.stock, "text_encoder_2")
        names = "prompt_embeds", "pooled_prompt_embeds" if is_flux else "prompt_attention_mask"
        text = {
            side + name: part.repeat_interleave(self._pictures, 0)
            for side, texts in {"": prompts, "negative_": [""] * len(prompts)}.items()
            for name, part in zip(names, self._encode(texts, is_flux), strict=True)
        }
        call = self._call | text | {"negative_prompt": None, "output_type": "pt"}
        pictures: Tensor = self.stock(generator=torch.Generator().manual_seed(7), **call).images
        return pictures.view(len(prompts), -1, *pictures.shape[1:])

    def look(self, prompts: Sequence[str]) -> list[list[Label]]:
        """What each prompt's pictures show. One that is like no true picture has no thing."""
        pixels = self.draw(prompts).flatten(0, 1).flatten(1) * 2 - 1
        distances, nearest = (torch.cdist(pixels, self._truth) / pixels.shape[1] ** 0.5).min(1)
        labels = [self.world.labels[index] for index in nearest]
        seen = [x if d < UNRECOGNISABLE else x._replace(thing=None) for x, d in zip(labels, distances, strict=True)]
        return [seen[start : start + self._pictures] for start in range(0, len(seen), self._pictures)]

    def shown(self, names: Iterable[str], source: str, target: str | None, wordings: Iterable[str] = WORDINGS) -> float:
        """The share of pictures that show `target`, or without one do not show `source`."""
        rows = self.look([wording.format(name) for name in names for wording in wordings])
        return fmean(_shows(seen, source, target) for row in rows for seen in row)

    def kept(self, *edited: str) -> dict[str, float]:
        """For each other thing, its pictures that follow their prompt, over the base model's from the same noise."""
        intact = self._intact()
        return {thing: min(1.0, intact[thing] / self._intact_before[thing]) for thing in intact if thing not in edited}

    def score(self, source: str, target: str | None = None) -> Score:
        rows = self.look([wording.format(source) for wording in WORDINGS])
        seen = [(label, place) for row, place in zip(rows, WORDINGS.values(), strict=True) for label in row]
        synonyms = self.world.synonyms[source]
        return Score(
            shown=fmean(_shows(label, source, target) for label, _ in seen),
            whole=fmean(label.thing is not None for label, _ in seen),
            place_kept=fmean(label.place == place for label, place in seen if place),
            synonyms=self.shown(synonyms, source, target, ["a {}"]) if synonyms else None,
            kept=self.kept(source),
        )

    def _intact(self) -> dict[str, float]:
        shares = dict.fromkeys(self._things, 0.0)
        for wording, wish in OTHER_WORDINGS.items():
            for thing, row in zip(shares, self.look([wording.format(thing) for thing in shares]), strict=True):
                shares[thing] += fmean(map(wish._replace(thing=thing).allows, row)) / len(OTHER_WORDINGS)
        return shares

    @torch.no_grad()
    def _encode(self, prompts: Sequence[str], is_flux: bool) -> list[Tensor]:
        """As the stock call takes them. A LoRA leaves the encoder alone, so each is encoded once."""
        if new := [prompt for prompt in dict.fromkeys(prompts) if prompt not in self._encoded]:
            if is_flux:
                parts = self.stock.encode_prompt(new, max_sequence_length=self._call["max_sequence_length"])
            else:
                parts = self.stock.encode_prompt(new, do_classifier_free_guidance=False, max_sequence_length=LONGEST)
            self._encoded |= {prompt: row for prompt, *row in zip(new, *parts[:2], strict=True)}
        return [torch.stack(part) for part in zip(*map(self._encoded.__getitem__, prompts), strict=True)]


def _shows(seen: Label, source: str, target: str | None) -> bool:
    return seen.thing == target if target else seen.thing != source
