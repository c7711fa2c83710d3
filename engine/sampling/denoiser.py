"""Frozen and trained velocities for any mix of prompts, latents and timesteps, in batches that fit in memory."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from engine.errors import RunError
from engine.lora.adapter import Adapter
from engine.models.base import Model
from engine.sampling.graphs import Backward, Forward, Graphs
from engine.sampling.text import TextCache

KEPT_A_LAYER = 60  # numbers that the backward pass keeps, for each one that a layer puts out
HOST_BUDGET = 4 << 30  # bytes, where running out cannot be caught
MOST_ROWS = 32
WITHOUT_GRADIENT = 4  # times as many rows fit
GRAPH_TOKENS = 32  # text is padded to a multiple of this on CUDA, so that shapes recur

Value = TypeVar("Value")


class Query(NamedTuple):
    prompt: str
    latent: Tensor
    timestep: float


Pass = Callable[[Sequence[Query]], Tensor]
"""Gives a velocity for each query, stacked."""


class Denoiser:
    """A model with its adapter. Each pass takes queries, and gives velocities: (queries, *latent shape)."""

    def __init__(self, model: Model, adapter: Adapter) -> None:
        self.model, self.adapter, self.text = model, adapter, TextCache(model)
        on_cuda = model.device.type == "cuda"
        budget = torch.cuda.mem_get_info(model.device)[0] // 2 if on_cuda else HOST_BUDGET
        tokens = model.tokens + model.keeps_padding * model.call["max_sequence_length"]
        row_bytes = tokens * model.width * model.depth * KEPT_A_LAYER * model.dtype.itemsize
        self.batch = max(1, min(MOST_ROWS, budget // row_bytes))  # rows in a pass with gradients
        self._without_gradient = WITHOUT_GRADIENT
        if row_bytes > 2 * budget:
            model.transformer.enable_gradient_checkpointing()
        # A recording keeps memory of its own, and gains nothing where a single row fills the card.
        self.graphs = Graphs(enabled=on_cuda and model.is_recordable and row_bytes <= budget)
        self._token_multiple = GRAPH_TOKENS if self.graphs.enabled else 1

    def frozen(self, queries: Sequence[Query]) -> Tensor:
        return self._evaluate(self._frozen_velocity, queries)

    def trained(self, queries: Sequence[Query]) -> Tensor:
        return self._evaluate(self.model.velocity, queries)

    def trained_with_gradient(self, queries: Sequence[Query]) -> Iterator[tuple[Tensor, Backward]]:
        """Trained velocities, a batch at a time. Call each `Backward` before taking the next batch."""
        return self._passes(self.model.velocity, queries, self.batch)

    def within_memory(self, work: Callable[[], Value]) -> Value:
        """Do `work`, again with less memory each time that it runs out."""
        while True:
            try:
                return work()
            except torch.OutOfMemoryError:
                pass  # leave the handler first, as the traceback holds the failed pass's tensors
            self.graphs.give_up()
            if self.batch > 1:
                self.batch //= 2
            elif self._without_gradient > 1:
                self._without_gradient = 1
            elif not self.model.transformer.is_gradient_checkpointing:
                self.model.transformer.enable_gradient_checkpointing()
            else:
                raise RunError(
                    "out of memory with one row at a time: lower pipeline.height and width, or free the card"
                )

    @torch.no_grad()
    def _evaluate(self, forward: Forward, queries: Sequence[Query]) -> Tensor:
        def work() -> Tensor:
            rows = self.batch * self._without_gradient
            return torch.cat([velocities for velocities, _ in self._passes(forward, queries, rows)])

        return self.within_memory(work)

    def _passes(self, forward: Forward, queries: Sequence[Query], rows: int) -> Iterator[tuple[Tensor, Backward]]:
        for start in range(0, len(queries), rows):
            prompts, latents, timesteps = zip(*queries[start : start + rows], strict=True)
            text, times = self.text.batch(prompts, self._token_multiple), self.model.place(torch.tensor(timesteps))
            yield self.graphs.run(forward, (torch.stack(latents), times, *text))

    def _frozen_velocity(self, *inputs: Tensor) -> Tensor:
        with self.adapter.disabled():
            return self.model.velocity(*inputs)
