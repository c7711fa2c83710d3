"""`lora.safetensors`: writing one, and putting one on a model."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from engine.errors import InputError, RunError, first_line
from engine.files import replacing
from engine.lora.keys import keys_of, paired, read_scales
from engine.models.base import Model
from engine.recipe import RECIPE_KEY

Lora = Mapping[str, tuple[Tensor, Tensor]]
"""A and B for each module of the transformer, by its name. Any scale is folded into B."""


def write_lora(path: Path, lora: Lora, recipe: str) -> None:
    """In the layout that diffusers' `load_lora_weights` reads; peft's own would load as nothing."""
    tensors = {
        key: matrix.detach().to("cpu", copy=True)
        for name, pair in lora.items()
        for key, matrix in zip(keys_of(name), pair, strict=True)
    }
    with replacing(path) as draft:
        # One key alone, as safetensors writes several in a random order, and a run must repeat to the byte.
        draft.write_bytes(save(tensors, {RECIPE_KEY: recipe}))
        written = read_lora(draft)
        pairs = (zip(pair, written[name], strict=True) for name, pair in lora.items())
        if not all(torch.equal(ours.cpu(), theirs) for pair in pairs for ours, theirs in pair):
            raise RunError(f"{path} does not read back as it was written")


def read_lora(path: Path) -> Lora:
    scales = read_scales(path)
    try:
        tensors = load(path.read_bytes())
    except (OSError, SafetensorError) as error:
        raise InputError(f"cannot read the LoRA {path}: {first_line(error)}") from None
    lora = {name: (a.float(), scales[name] * b.float()) for name, (a, b) in paired(tensors, path).items()}
    if broken := [name for name, pair in lora.items() if not all(matrix.isfinite().all() for matrix in pair)]:
        raise InputError(f"the LoRA {path} is damaged: the weights of {broken[0]} hold NaN or infinity")
    return lora


def stacked(*loras: Lora) -> Lora:
    """One LoRA that acts as all of them together. Its rank is the sum of theirs."""
    parts = {name: [lora[name] for lora in loras if name in lora] for each in loras for name in each}
    return {
        name: (torch.cat([a.float().cpu() for a, _ in pairs]), torch.cat([b.float().cpu() for _, b in pairs], dim=1))
        for name, pairs in parts.items()
    }


@contextmanager
def apply_lora(model: Model, lora: Lora, strength: float = 1.0) -> Iterator[None]:
    """Within this the LoRA is part of the frozen model. The weights themselves are not touched."""

    def add(a: Tensor, b: Tensor, _: object, inputs: tuple[Tensor], outputs: Tensor) -> Tensor:
        return outputs + inputs[0] @ a.T @ b.T

    modules = dict(model.transformer.named_modules())
    with ExitStack() as hooks:
        for name, (a, b) in lora.items():
            module = getattr(modules.get(name), "base_layer", modules.get(name))
            if not isinstance(module, torch.nn.Linear) or (module.out_features, module.in_features) != (
                len(b),
                len(a.T),
            ):
                raise InputError(f"the LoRA is for another model: this one has no {name} of its size")
            a, b = (matrix.to(model.device, model.dtype) for matrix in (a, strength * b))
            hooks.enter_context(module.register_forward_hook(partial(add, a, b)))
        yield
