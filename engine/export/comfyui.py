"""A LoRA under the names of ComfyUI's own modules, which each of its loaders matches with no table in between."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.errors import InputError
from engine.models import Family, families

Matrix = NDArray[np.float32]
Pair = tuple[Matrix, Matrix]  # A and B


class Place(NamedTuple):
    """A matrix of ComfyUI's, or one of the equal bands of rows into which it is cut."""

    module: str
    band: int = 0
    bands: int = 1


def _qkv(ours: str, theirs: str, bands: int = 3) -> dict[str, Place]:
    return {ours.format(letter): Place(theirs, band, bands) for band, letter in enumerate("qkv")}


def _two_streams(picture: str, text: str) -> dict[str, Place]:
    return {
        **_qkv("transformer_blocks.#.attn.to_{}", f"{picture}.qkv"),
        **_qkv("transformer_blocks.#.attn.add_{}_proj", f"{text}.qkv"),
        "transformer_blocks.#.attn.to_out.0": Place(f"{picture}.proj"),
        "transformer_blocks.#.attn.to_add_out": Place(f"{text}.proj"),
    }


_FLUX = _two_streams("double_blocks.#.img_attn", "double_blocks.#.txt_attn") | {"context_embedder": Place("txt_in")}
_POOLED = "time_text_embed.text_embedder.linear_1"
_ENDS = "q", "k", "v", "out.0"

# By diffusers' name for a module, with # for the number of its block.
PLACES: Mapping[Family, Mapping[str, Place]] = {
    families.Z_IMAGE: {
        **_qkv("layers.#.attention.to_{}", "layers.#.attention.qkv"),
        "layers.#.attention.to_out.0": Place("layers.#.attention.out"),
        "cap_embedder.1": Place("cap_embedder.1"),
    },
    families.KLEIN: {
        **_FLUX,
        "single_transformer_blocks.#.attn.to_qkv_mlp_proj": Place("single_blocks.#.linear1"),
        "single_transformer_blocks.#.attn.to_out": Place("single_blocks.#.linear2"),
    },
    families.QWEN_IMAGE: {name: Place(name) for name in (*_two_streams("", ""), "txt_in")},
    families.KREA: {
        **{f"transformer_blocks.#.attn.to_{end}": Place(f"blocks.#.attn.w{end[0]}") for end in _ENDS},
        "txt_in.linear_1": Place("txtmlp.1"),
    },
    families.ANIMA: {
        f"transformer_blocks.#.{ours}.to_{end}": Place(f"blocks.#.{theirs}.{name}_proj")
        for ours, theirs in (("attn1", "self_attn"), ("attn2", "cross_attn"))
        for end, name in zip(_ENDS, ("q", "k", "v", "output"), strict=True)
    },
    families.FLUX: {
        **_FLUX,
        **_qkv("single_transformer_blocks.#.attn.to_{}", "single_blocks.#.linear1", 7),  # the MLP has the last four
        _POOLED: Place("vector_in.in_layer"),
    },
    families.SD3: {
        **_two_streams("joint_blocks.#.x_block.attn", "joint_blocks.#.context_block.attn"),
        "context_embedder": Place("context_embedder"),
        _POOLED: Place("y_embedder.mlp.0"),
    },
}


def for_comfyui(lora: Mapping[str, Pair], family: Family) -> dict[str, Matrix]:
    """With no alpha, ComfyUI adds B·A as it is."""
    if family not in PLACES:
        raise InputError(
            f"ComfyUI has no {family.name} of its own, so there is nothing to export to. The LoRA loads as it is in "
            "diffusers, and so in custom nodes that call `load_lora_weights`"
        )
    parts: dict[str, list[Pair]] = defaultdict(list)
    for name, (a, b) in lora.items():
        module, band, bands = _place(name, family)
        parts[module].append((a, np.pad(b, ((band * len(b), (bands - band - 1) * len(b)), (0, 0)))))
    tensors = {}
    for module, pairs in parts.items():  # side by side, the parts of a fused matrix keep ranks of their own
        if len({(a.shape[1], len(b)) for a, b in pairs}) > 1:
            raise InputError(f"the LoRA's queries, keys and values differ in size, unlike ComfyUI's {module}")
        tensors[f"diffusion_model.{module}.lora_A.weight"] = np.concatenate([a for a, _ in pairs])
        tensors[f"diffusion_model.{module}.lora_B.weight"] = np.concatenate([b for _, b in pairs], axis=1)
    return tensors


def _place(name: str, family: Family) -> Place:
    block = re.fullmatch(r"(\w+)\.(\d+)\.(.+)", name)
    if not (place := PLACES[family].get(f"{block[1]}.#.{block[3]}" if block else name)):
        raise InputError(f"the LoRA changes {name}, for which no place is known in ComfyUI's {family.name}")
    return place._replace(module=place.module.replace("#", block[2])) if block else place
