"""CUDA graphs. A pass is thousands of small kernels, and launching them takes longer than running them."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence

import torch
from torch import Tensor

Forward = Callable[..., Tensor]
Backward = Callable[[Tensor], object]
"""Given the gradient of a pass's output, adds to the gradients of the weights."""

# Recording costs about two plain passes, so it waits until a shape has shown that it recurs.
SIGHTINGS = 3
MOST_GRAPHS = 32


class Recording:
    """`forward` on inputs of one shape, and its backward pass if gradients are on."""

    def __init__(self, forward: Forward, inputs: Sequence[Tensor], pool: "torch.cuda._POOL_HANDLE") -> None:
        self._inputs = [tensor.clone() for tensor in inputs]
        self._forward, self._backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._forward, pool):
            output = forward(*self._inputs)
        self._output, self._gradient = output.detach(), torch.empty_like(output)
        if output.requires_grad:
            with torch.cuda.graph(self._backward, pool):
                output.backward(self._gradient)

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        for slot, tensor in zip(self._inputs, inputs, strict=True):
            slot.copy_(tensor)
        self._forward.replay()
        return self._output.clone()

    def backward(self, gradient: Tensor) -> None:
        self._gradient.copy_(gradient)
        self._backward.replay()


class Graphs:
    """Runs passes, from a recording where that pays.

    The recordings share their memory, so a pass's `Backward` must be called before the next pass.
    """

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self._sightings: Counter[Hashable] = Counter()
        self._recordings: dict[Hashable, Recording] = {}
        self._pool = torch.cuda.graph_pool_handle() if enabled else None

    def run(self, forward: Forward, inputs: Sequence[Tensor]) -> tuple[Tensor, Backward]:
        key = forward, torch.is_grad_enabled(), *(tensor.shape for tensor in inputs)
        if self.enabled and self._pool and key not in self._recordings and len(self._recordings) < MOST_GRAPHS:
            self._sightings[key] += 1
            if self._sightings[key] >= SIGHTINGS:
                self._recordings[key] = Recording(forward, inputs, self._pool)
        if recording := self._recordings.get(key):
            return recording.forward(inputs), recording.backward
        # The output is let go once used: while any plain pass's autograd nodes live, no recording can be made.
        pending = [forward(*inputs)]
        return pending[0].detach(), lambda gradient: pending.pop().backward(gradient)

    def give_up(self) -> None:
        """Free the recordings' memory, and make no more."""
        self.enabled = False
        self._recordings.clear()
