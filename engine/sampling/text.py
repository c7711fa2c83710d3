"""Encoded prompts, each made once, and kept without any padding that is masked."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from engine.models.base import Model

BATCH = 32
PADDED_BATCH = 16  # an encoder may keep every layer's output for each of 512 tokens


class TextCache:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._encoded: dict[str, Tensor] = {}
        self.batches: list[list[str]] = []  # a prompt's last bits depend on its company, so a resumed run repeats these

    @torch.no_grad()
    def encode(self, prompts: Sequence[str]) -> list[Tensor]:
        """For each prompt, (tokens, …)."""
        # Like lengths go together, so that the encoder sees little padding.
        new = sorted({prompt for prompt in prompts if prompt not in self._encoded}, key=lambda p: (len(p), p))
        size = PADDED_BATCH if self._model.keeps_padding else BATCH
        for start in range(0, len(new), size):
            batch = new[start : start + size]
            self.batches.append(batch)
            self._encoded.update(zip(batch, self._model.encode(batch), strict=True))
        return [self._encoded[prompt] for prompt in prompts]

    def finish(self, prompts: Iterable[str]) -> None:
        """Take the encoder off the card, after encoding the `prompts` still to come. On a CPU they can wait."""
        if self._model.device.type != "cpu":
            self.encode(list(prompts))
            self._model.encoders.put_back()

    def batch(self, prompts: Sequence[str], multiple: int) -> Sequence[Tensor]:
        """The text as `Model.velocity` takes it; where padding is masked, up to a `multiple` of tokens."""
        return self._model.collate(self.encode(prompts), multiple)
