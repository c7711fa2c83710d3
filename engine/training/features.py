"""Measures a model for the measured field: a prompt's direction, and its LoRA gradient.

Two prompts whose gradients agree move together when one is trained.
"""

from functools import cache

import torch
from torch import Tensor

from engine.evaluation import STOPS, FixedLatents
from engine.fields import DIMENSIONS, PromptFeatures
from engine.language import Op, Rule
from engine.lora.adapter import Adapter
from engine.models.base import Model
from engine.objective import Row, load_pool, words_in
from engine.sampling import Denoiser, Query, load_statistics
from engine.training.closed_form.edit import ClosedFormEdit, SearchFindings

GRADIENT_DIMENSIONS = 2048


class FeatureExtractor:
    """All prompts are measured at the same few latents, along ∅'s trajectory."""

    def __init__(self, model: Model) -> None:
        self.defaults = model.defaults
        self._statistics = load_statistics(model)
        self._denoiser = Denoiser(model, Adapter(model, rank=8, seed=0))
        self._latents = FixedLatents(self._denoiser, seed=0)
        self._origin = self._latents.frozen([Row("", "")])[0]
        self._pool, self._readers = load_pool(), model.text_readers
        self._pull = model.noise(STOPS, torch.Generator().manual_seed(1))

    def measure(self, prompt: str) -> PromptFeatures:
        queries = self._latents.queries([Row(prompt, "")])
        velocities = self._denoiser.within_memory(lambda: self._backpropagate(queries)).flatten(1)
        directions = velocities - self._origin if prompt else torch.zeros_like(velocities)
        streams = self._denoiser.text.streams([prompt])[prompt]
        tokens = torch.cat([stream.vectors for stream in streams if stream.readers == self._readers])
        return PromptFeatures(
            torch.stack([_sketch(direction, DIMENSIONS) for direction in directions]),
            # Signs, since Adam steps each weight about as far whatever the size of its gradient.
            _sketch(self._denoiser.adapter.gradient.sign(), GRADIENT_DIMENSIONS),
            tokens,
            self._reader(prompt, tokens),
        )

    def close(self) -> None:
        """Give the model back as it came."""
        self._denoiser.adapter.remove()

    def _reader(self, prompt: str, tokens: Tensor) -> Tensor:
        """Rows whose products with a token are as long as the change that replacing `prompt` would make to it."""
        is_word = words_in(prompt) == [prompt]
        edit = ClosedFormEdit(self._denoiser, self._statistics, [Rule(Op.WRITE, prompt or " ", "the")], self._pool)
        if not is_word or self._readers not in (maps := edit.solve(SearchFindings())):
            return tokens.new_zeros(0, tokens.shape[1])
        read, write = maps[self._readers]
        return torch.mul(read, write.norm(dim=1, keepdim=True)).cpu().contiguous()

    def _backpropagate(self, queries: list[Query]) -> Tensor:
        self._denoiser.adapter.gradient.zero_()
        batches, weighted_moves = [], iter(self._pull)
        for velocities, backward in self._denoiser.trained_with_gradient(queries):
            backward(torch.stack([next(weighted_moves) for _ in velocities]))
            batches.append(velocities)
        return torch.cat(batches)


def _sketch(values: Tensor, size: int) -> Tensor:
    """A count sketch: it keeps inner products, on average."""
    buckets, signs = _hashes(len(values), size)
    return torch.zeros(size).index_add_(0, buckets, values.cpu() * signs)


@cache
def _hashes(count: int, size: int) -> tuple[Tensor, Tensor]:
    generator = torch.Generator().manual_seed(0)
    return torch.randint(size, (count,), generator=generator), torch.randint(2, (count,), generator=generator) * 2.0 - 1
