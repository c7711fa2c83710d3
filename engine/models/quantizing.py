"""The transformer with its blocks' matrices in 8 or 4 bits, through diffusers' torchao back end."""

import math
from dataclasses import dataclass
from typing import Any

import diffusers
import torch
from torchao.core.config import AOBaseConfig
from torchao.quantization import FqnToConfig, Int8WeightOnlyConfig, to_nf4
from torchao.quantization.transform_module import register_quantize_module_handler

# What embeds the inputs or makes the output is small, and touches every token, so it stays as it is.
IN_A_BLOCK = r"re:\w+\.\d+\.\w+\..+"
BLOCK, SCALES = 64, 256  # weights that share a scale, and scales that share one, as in QLoRA (arXiv 2305.14314)


@dataclass
class Nf4Config(AOBaseConfig):  # type: ignore[misc]
    """torchao's own is a private prototype, and takes only matrices of a multiple of 16384 weights."""


@register_quantize_module_handler(Nf4Config)  # type: ignore[untyped-decorator]
def _to_nf4(layer: torch.nn.Linear, _: Nf4Config, **__: object) -> torch.nn.Linear:
    block = math.gcd(BLOCK, layer.weight.numel())
    packed = to_nf4(layer.weight.detach(), block, math.gcd(SCALES, layer.weight.numel() // block))
    # Where a group's scales all equal the mean, as in a matrix of zeros, this is infinite and the weights would be NaN.
    packed.quantization_factor.nan_to_num_()
    layer.weight = torch.nn.Parameter(packed, requires_grad=False)
    return layer


def quantizing_options(quantize: str, device: torch.device) -> dict[str, Any]:
    """For `from_pretrained`: a matrix at a time on the device, so that the whole is never in anyone's memory."""
    scheme = Nf4Config() if quantize == "nf4" else Int8WeightOnlyConfig(set_inductor_config=False)
    return {
        "quantization_config": diffusers.TorchAoConfig(FqnToConfig({IN_A_BLOCK: scheme})),
        "device_map": {"": device},
    }
