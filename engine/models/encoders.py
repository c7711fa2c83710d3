"""Keeps the text encoders off the card, where the transformer needs the room."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import torch
from accelerate import cpu_offload  # type: ignore[import-untyped]
from accelerate.hooks import remove_hook_from_module  # type: ignore[import-untyped]
from torch.nn import Module

SMALL_SHARE = 8  # encoders that take less than this part of the free memory take less than training's passes will


class Encoders:
    """They go through the card a layer at a time, so the transformer never has to leave it or share it.

    That costs a copy of their weights for each batch, so those that are small beside the card come whole.
    """

    def __init__(self, encoders: Sequence[Module], device: torch.device) -> None:
        self.modules, self._device = encoders, device
        self._weights = {encoder: encoder.state_dict() for encoder in encoders}
        size = sum(weight.nbytes for encoder in encoders for weight in encoder.parameters())
        self.by_layer = device.type == "cuda" and size * SMALL_SHARE > torch.cuda.mem_get_info(device)[0]

    @contextmanager
    def fetched(self) -> Iterator[None]:
        with ExitStack() as hooks:
            for encoder, weights in self._weights.items():
                if self.by_layer:
                    hooks.callback(remove_hook_from_module, encoder, recurse=True)
                    cpu_offload(encoder, self._device, state_dict=weights)
                else:
                    encoder.to(self._device)
            yield

    def put_back(self) -> None:
        """By going back to the weights as loaded: no copy is needed."""
        for encoder, weights in self._weights.items():
            encoder.load_state_dict(weights, assign=True)
