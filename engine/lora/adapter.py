"""A LoRA on the model's one copy of its weights: switched on it is the trained model, and off the frozen one."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import Linear
from torch import Tensor

from engine.lora.files import Lora
from engine.models.base import Model

NAME = "default"
INPUT_SCALE = 1024
ROWS = 4096  # at a time


class QuickLora(Linear):  # type: ignore[misc]
    """peft's layer, computed in the model's precision, with a switch that costs nothing.

    peft's own pass casts each input to fp32, and its switch walks every module.
    """

    is_on = True

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.base_layer(inputs)
        if not self.is_on:
            return outputs
        a, b = self.lora_A[NAME].weight.to(inputs.dtype), self.lora_B[NAME].weight.to(inputs.dtype)
        return torch.addmm(outputs.flatten(0, -2), inputs.flatten(0, -2) @ a.T, b.T).view_as(outputs)


class Adapter:
    """Every matrix, and its gradient, is a view of `flat`, so an update or a copy is one operation. Always fp32."""

    def __init__(self, model: Model, rank: int, seed: int, targets: str | None = None) -> None:
        transformer = model.transformer.requires_grad_(False)
        # With alpha equal to the rank there is no scale to fold into the saved weights.
        config = LoraConfig(r=rank, lora_alpha=rank, target_modules=targets or model.lora_targets)
        config._register_custom_module({torch.nn.Linear: QuickLora})
        inject_adapter_in_model(config, transformer)
        self.rank, self._seed, self._transformer, self._dtype = rank, seed, transformer, model.dtype
        self._layers = {name: layer for name, layer in transformer.named_modules() if isinstance(layer, QuickLora)}
        self._matrices: dict[str, Tensor] = {
            f"transformer.{name}.{half}.weight": getattr(layer, half)[NAME].weight
            for name, layer in self._layers.items()
            for half in ("lora_A", "lora_B")
        }
        sizes = [matrix.numel() for matrix in self._matrices.values()]
        self.flat = torch.zeros(sum(sizes), device=model.device)
        self.flat.grad = self.gradient = torch.zeros_like(self.flat)
        views = zip(self._matrices.values(), self.flat.split(sizes), self.gradient.split(sizes), strict=True)
        for matrix, values, gradient in views:
            matrix.data, matrix.grad = values.view_as(matrix), gradient.view_as(matrix)
        self.reset()

    def reset(self) -> None:
        """Start as a no-op, from the same weights on any device."""
        generator = torch.Generator().manual_seed(self._seed)
        starts = [
            torch.randn(matrix.numel(), generator=generator) / matrix.shape[1] ** 0.5
            if key.endswith("lora_A.weight")
            else torch.zeros(matrix.numel())
            for key, matrix in self._matrices.items()
        ]
        self.flat.copy_(torch.cat(starts))

    @torch.no_grad()
    def map_inputs(self, modules: str, read: Tensor, write: Tensor) -> Tensor:
        """Make the matching modules act as if each input `x` were `x + writeᵀ·read·x`. Both are (ranks, width).

        Gives a mask over `flat` of the weights that `write` went into.
        """
        self.gradient.zero_()  # borrowed, as it has each matrix's view
        for name, layer in self._layers.items():
            if re.fullmatch(modules, name):
                layer.lora_A[NAME].weight[: len(read)] = read
                layer.lora_B[NAME].weight[:, : len(read)] = _linear_part(layer.base_layer, write.to(self._dtype)).T
                layer.lora_B[NAME].weight.grad[:, : len(read)] = 1
        return self.gradient.clone()

    @torch.no_grad()
    def output_change(self, modules: str, inputs: Tensor) -> Tensor:
        """For each of `inputs`, the length of what the adapter adds to the outputs of all matching modules."""
        # With B = QR, ‖B·A·x‖ = ‖R·A·x‖, which has a row for each rank and not for each output.
        rows = [torch.linalg.qr(b.cpu(), mode="r").R @ a.cpu() for a, b in self.lora(modules).values()]
        return (inputs @ torch.cat([inputs[:0], *rows]).T).square().sum(1).sqrt()

    @torch.no_grad()
    def frozen_output(self, modules: str, inputs: Tensor) -> Tensor:
        """For each of `inputs`, the length of what the matching modules' own weights make of it."""
        layers = [layer.base_layer for name, layer in self._layers.items() if re.fullmatch(modules, name)]
        parts = (part.to(self.flat.device, self._dtype) for part in inputs.split(ROWS))
        squares = [
            torch.stack([_linear_part(layer, part).square().sum(1) for layer in layers]).sum(0) for part in parts
        ]
        return torch.cat(squares).sqrt().cpu()

    @contextmanager
    def disabled(self) -> Iterator[None]:
        try:
            for layer in self._layers.values():
                layer.is_on = False
            yield
        finally:
            for layer in self._layers.values():
                layer.is_on = True

    @contextmanager
    def scratch(self) -> Iterator[None]:
        """For trials: whatever is done to the weights within this is undone after it.

        A second adapter would not do, as CUDA graphs have recorded the address of this one.
        """
        weights = self.flat.clone()
        try:
            yield
        finally:
            self.flat.copy_(weights)

    def remove(self) -> None:
        """Give the model back as it came."""
        for name, layer in self._layers.items():
            self._transformer.set_submodule(name, layer.base_layer)
        del self._transformer.peft_config
        if self._transformer.is_gradient_checkpointing:
            self._transformer.disable_gradient_checkpointing()

    def lora(self, modules: str = ".*") -> Lora:
        layers = {name: layer for name, layer in self._layers.items() if re.fullmatch(modules, name)}
        return {name: (layer.lora_A[NAME].weight, layer.lora_B[NAME].weight) for name, layer in layers.items()}


def _linear_part(layer: torch.nn.Module, inputs: Tensor) -> Tensor:
    """Without the bias. By calling the layer, whose weights may be quantised or have an earlier LoRA applied."""
    scales = INPUT_SCALE / inputs.norm(dim=1, keepdim=True).clamp(min=1e-12)  # or in bf16 the bias would drown them
    outputs: Tensor = layer(torch.cat([scales * inputs, inputs.new_zeros(1, inputs.shape[1])])).float()
    return torch.div(outputs[:-1] - outputs[-1], scales)
