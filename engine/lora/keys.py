"""The keys of `lora.safetensors`: those that diffusers' `load_lora_weights` reads. No torch."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from engine.errors import InputError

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
