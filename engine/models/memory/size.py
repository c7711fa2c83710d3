"""The memory that a model takes, from its size alone. No torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from engine.models.families import Family
from engine.models.known import KNOWN_MODELS, KnownModel
from engine.models.parts import copies_among

MILLION, GIB = 10**6, 2**30
HALF, SINGLE = 2, 4  # bytes of a weight in bf16, as on a card, and in fp32, as on a CPU
QUANTIZED = {"int8": 1.0, "nf4": 0.52}  # bytes of a weight, with its share of the scales
# Numbers that a backward pass holds for each one that a layer puts out, beyond every layer's input: at least, at most.
LEAST_KEPT, MOST_KEPT = 14, 60
CONTEXT = GIB // 4  # what CUDA takes at least
SPARE = 2 * GIB  # for CUDA, the LoRA's state, a layer of the text encoder and the decoding of a picture

DECODED_SIDE = 512  # of the largest piece of a picture that a gradient passes through at once
KEPT_A_PIXEL = 5_000, 7_500  # numbers that the autoencoder's backward pass holds: at least, at most


@dataclass(frozen=True)
class Size:
    """Counts of weights. What files do not tell is taken low, so that nothing is refused that would run."""

    transformer: int
    encoders: int = 0
    stored: tuple[int, int] = (HALF, HALF)  # bytes of a weight in the files of those two
    shape: KnownModel | None = None  # a known checkpoint of the same build
    decodes: bool = False  # with a gradient, for `^` and `;`
    scorer: int = 0

    @classmethod
    def of_known(cls, known: KnownModel) -> Self:
        return cls(known.transformer * MILLION, known.encoders * MILLION, shape=known)

    @classmethod
    def of_files(cls, family: Family, sizes: Mapping[str, int]) -> Self:
        """A fine-tune is as large as its base, in one precision or the other."""
        parts = _part_bytes(sizes)
        transformer = parts.get("transformer", 0)
        encoders = sum(size for part, size in parts.items() if part.startswith("text_"))
        builds = [(each, stored) for each in KNOWN_MODELS if each.family is family for stored in (HALF, SINGLE)]
        for known, stored in builds:
            if 0.98 < transformer / (known.transformer * MILLION * stored) < 1.12:  # files hold buffers too
                theirs = SINGLE if encoders > 3 * known.encoders * MILLION else HALF
                return cls(known.transformer * MILLION, encoders // theirs, (stored, theirs), known)
        return cls(transformer // SINGLE)

    def least_on_card(self, quantize: str | None, pixels: int | None = None) -> int:
        """With less it cannot train, even one row at a time with gradient checkpointing. No pixels: only load."""
        return self._weights(quantize, HALF) + self._pass(pixels, LEAST_KEPT) + self._pictures(pixels, 0) + CONTEXT

    def ample_on_card(self, quantize: str | None, pixels: int | None = None) -> int:
        """With this it should."""
        vae = self.shape.vae * MILLION * HALF if self.shape else 0
        return self._weights(quantize, HALF) + vae + self._pass(pixels, MOST_KEPT) + self._pictures(pixels, 1) + SPARE

    def least_on_host(self, quantize: str | None, has_card: bool, pixels: int | None = 0) -> int:
        """Weights that are used as they are stored stay in their files, so they do not count."""
        used = HALF if has_card else SINGLE
        is_mapped = has_card and (quantize or self.stored[0] == used)  # each pass on a CPU reads the whole transformer
        weights = (0 if is_mapped else self._weights(quantize, used)) + self.encoders * used * (self.stored[1] != used)
        return weights + (0 if has_card else self._pictures(pixels, 0) * SINGLE // HALF)

    def _pictures(self, pixels: int | None, bound: int) -> int:
        """The scorer, the autoencoder and its backward pass."""
        if not self.decodes or not (shape := self.shape):
            return self.scorer * HALF
        decoded = min(shape.side**2 if pixels is None else pixels, DECODED_SIDE**2)
        return (self.scorer + shape.vae * MILLION + decoded * KEPT_A_PIXEL[bound]) * HALF

    def _weights(self, quantize: str | None, plain: int) -> int:
        return int(self.transformer * (QUANTIZED[quantize] if quantize else plain))

    def _pass(self, pixels: int | None, kept: int) -> int:
        if not (shape := self.shape):
            return 0
        tokens = (shape.side**2 if pixels is None else pixels) // shape.stride**2
        return tokens * shape.width * (shape.depth + kept) * HALF


def gib(size: float) -> str:
    return f"{size / GIB:.1f} GiB"


def _part_bytes(sizes: Mapping[str, int]) -> dict[str, int]:
    """A part may have several copies of its weights."""
    parts: dict[str, dict[str, int]] = {}
    for (part, _, name), size in ((path.partition("/"), size) for path, size in sizes.items()):
        parts.setdefault(part, {})[name] = size
    copies = {part: copies_among(files) for part, files in parts.items()}
    return {part: sum(parts[part].get(name, 0) for name in each[0].files) for part, each in copies.items() if each}
