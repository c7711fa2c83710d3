"""The autoencoder's decoder, with a gradient whose memory does not grow with the picture.

At 1024 px a backward pass would keep over 10 GiB. So the picture is decoded whole, without a gradient, and its gradient
is taken a tile at a time. A tile sees only a margin around it, which makes that gradient close but not exact.
"""

from itertools import product
from typing import Any

import torch
from torch import Tensor

from engine.models.memory.size import DECODED_SIDE

MARGIN = 1 / 8  # of a tile's side, on each side


def decode(vae: Any, latents: Tensor, size: tuple[int, int]) -> Tensor:
    """`size` is the picture's, in pixels."""
    is_large = size[0] * size[1] > DECODED_SIDE**2
    pixels: Tensor = _Tiled.apply(vae, latents) if is_large and latents.requires_grad else _whole(vae, latents)
    return pixels


def _whole(vae: Any, latents: Tensor) -> Any:
    return vae.decode(latents, return_dict=False)[0]


class _Tiled(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, vae: Any, latents: Tensor) -> Any:
        context.vae = vae
        context.save_for_backward(latents)
        return _whole(vae, latents)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        (latents,), (upstream,) = context.saved_tensors, gradients
        scale, total = upstream.shape[-1] // latents.shape[-1], torch.zeros_like(latents)
        margin = round(MARGIN * DECODED_SIDE / scale)
        core = DECODED_SIDE // scale - 2 * margin
        for corner in product(*(range(0, side, core) for side in latents.shape[-2:])):
            seen = [slice(max(0, start - margin), start + core + margin) for start in corner]
            own = [slice(start * scale, (start + core) * scale) for start in corner]
            inner = [slice(a.start - b.start * scale, a.stop - b.start * scale) for a, b in zip(own, seen, strict=True)]
            with torch.enable_grad():
                tile = latents[..., *seen].detach().requires_grad_()
                pixels = _whole(context.vae, tile)[..., *inner]
            total[..., seen[0], seen[1]] += torch.autograd.grad(pixels, tile, upstream[..., own[0], own[1]])[0]
        return None, total
