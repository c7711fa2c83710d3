"""The keys of `lora.safetensors`: those that diffusers' `load_lora_weights` reads. No torch."""

import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from safetensors import SafetensorError, safe_open

from engine.errors import InputError, first_line

CONFIG_KEY = "lora_adapter_metadata"  # where diffusers keeps peft's settings

Matrix = TypeVar("Matrix")


def keys_of(module: str) -> tuple[str, str]:
    return f"transformer.{module}.lora_A.weight", f"transformer.{module}.lora_B.weight"


def paired(tensors: Mapping[str, Matrix], path: Path) -> dict[str, tuple[Matrix, Matrix]]:
    """A and B, by the name of their module."""
    names = dict.fromkeys(key.removeprefix("transformer.").rpartition(".lora_")[0] for key in sorted(tensors))
    keys = {name: keys_of(name) for name in names}
    if not tensors or tensors.keys() != {key for pair in keys.values() for key in pair}:
        raise InputError(f"{path} is not a LoRA as Phrasebench writes them: transformer.<module>.lora_A.weight and _B")
    return {name: (tensors[a], tensors[b]) for name, (a, b) in keys.items()}


def read_scales(path: Path) -> dict[str, float]:
    """What each module's product is multiplied by: alpha / rank. From the header alone, which this also checks."""
    try:
        with safe_open(path, "numpy") as file:
            shapes = {key: file.get_slice(key).get_shape() for key in file.keys()}  # noqa: SIM118 (it is no dict)
            settings = json.loads((file.metadata() or {}).get(CONFIG_KEY, "{}"))
        config = {key.removeprefix("transformer."): settings[key] for key in settings if key.startswith("transformer.")}
        scales = {}
        for name, (a, b) in paired(shapes, path).items():
            if len(a) != 2 or len(b) != 2 or not 0 < a[0] == b[1]:
                raise InputError(f"the LoRA {path} is damaged: A and B of {name} have unequal ranks, as {a} and {b}")
            patterns = config.get("alpha_pattern") or {}
            own = (alpha for pattern, alpha in patterns.items() if re.fullmatch(rf"(.*\.)?({pattern})", name))
            alpha = next(own, config.get("lora_alpha", a[0]))
            scales[name] = alpha / (math.sqrt(a[0]) if config.get("use_rslora") else a[0])
    except InputError:
        raise
    except (OSError, SafetensorError, ValueError, TypeError, AttributeError, re.error) as error:
        raise InputError(f"cannot read the LoRA {path}: {first_line(error)}") from None
    return scales
