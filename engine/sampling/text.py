"""Encoded prompts, each made once, and kept without any padding that is masked."""

from collections.abc import Iterable, Iterator, Sequence, Set

import torch
from torch import Tensor

from engine.models.base import Model
from engine.models.tokens import Stream

PADDING = 40  # tokens, which cost a CPU about as much as one more call of the encoder


class TextCache:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._encoded: dict[str, Tensor] = {}
        self._streams: dict[str, list[Stream]] = {}
        self.batches: list[list[str]] = []  # a prompt's last bits depend on its batch, so a resumed run repeats these

    def encode(self, prompts: Sequence[str]) -> list[Tensor]:
        """For each prompt, (tokens, …)."""
        for batch in self._batched({prompt for prompt in prompts if prompt not in self._encoded}):
            self.encode_together(batch)
        return [self._encoded[prompt] for prompt in prompts]

    @torch.no_grad()
    def encode_together(self, batch: list[str]) -> None:
        if new := [prompt for prompt in batch if prompt not in self._encoded]:
            self.batches.append(new)
            self._encoded.update(zip(new, self._model.encode(new), strict=True))

    @torch.no_grad()
    def streams(self, prompts: Sequence[str]) -> dict[str, list[Stream]]:
        """Each prompt as the model's text readers receive it, on the CPU."""
        for prompt, text in zip(prompts, self.encode(prompts), strict=True):
            if prompt not in self._streams:
                streams = self._model.streams(prompt, text)
                self._streams[prompt] = [each._replace(vectors=each.vectors.float().cpu()) for each in streams]
        return {prompt: self._streams[prompt] for prompt in prompts}

    def finish(self, prompts: Iterable[str]) -> None:
        """Take the encoder off the card, after encoding the `prompts` still to come. On a CPU they can wait."""
        if self._model.device.type != "cpu":
            self.encode(list(prompts))
            self._model.encoders.put_back()

    def batch(self, prompts: Sequence[str], multiple: int) -> Sequence[Tensor]:
        """The text as `Model.velocity` takes it; where padding is masked, up to a `multiple` of tokens."""
        return self._model.collate(self.encode(prompts), multiple)

    def _batched(self, prompts: Set[str]) -> Iterator[list[str]]:
        """Like lengths go together, so that the encoder sees little padding."""
        model, batch = self._model, list[str]()
        lengths = {prompt: len(model.spell(model.wording(prompt))[0].ids) for prompt in prompts}
        is_wasteful = model.device.type == "cpu" and not (model.keeps_padding or model.shares_prefixes)
        for prompt in sorted(prompts, key=lambda prompt: (lengths[prompt], prompt)):
            padding = sum(lengths[prompt] - lengths[each] for each in batch)
            if len(batch) == model.encoding_batch or (is_wasteful and padding > PADDING):
                yield batch
                batch = []
            batch.append(prompt)
        if batch:
            yield batch
