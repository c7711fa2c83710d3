"""FLUX.1, as diffusers' FluxPipeline samples it."""

from functools import cached_property
from typing import Any

import torch
from diffusers import FluxPipeline
from torch import Tensor

from engine.models import families
from engine.models.base import JOINT_ATTENTION, JOINT_QUERIES_AND_KEYS
from engine.models.families.pooled import POOLED_READER, Pooled
from engine.models.tokens import Spelling


class Flux(Pooled):
    family = families.FLUX
    pipeline_class = FluxPipeline
    lora_targets = rf"{Pooled.text_readers}|{POOLED_READER}|(single_)?{JOINT_ATTENTION}"
    query_key_targets = rf"(single_)?{JOINT_QUERIES_AND_KEYS}"
    lets_solver_space = True

    @property
    def is_distilled(self) -> bool:
        return not self.config.guidance_embeds  # schnell

    @property
    def guidance(self) -> float:
        """`guidance_scale` is only an input of the transformer, which ∅ gets too."""
        return max(1.0, float(self.call["true_cfg_scale"]))

    def embed(self, prompts: list[str]) -> Tensor:
        length = self.call["max_sequence_length"]
        tokens, pooled, _ = self.pipeline.encode_prompt(prompts, device=self.device, max_sequence_length=length)
        return self.joined(tokens, pooled)

    def spell(self, prompt: str) -> list[Spelling]:
        return self.spell_with(self.pipeline.tokenizer_2, prompt)

    def host_noise(self, count: int, generator: torch.Generator) -> Any:
        return self.stock_noise(count, self.config.in_channels // 4, generator)[0]

    @cached_property
    def _positions(self) -> dict[str, Tensor]:
        return {
            "img_ids": self.pipeline._prepare_latent_image_ids(1, *self.grid, self.device, self.dtype),
            "txt_ids": torch.zeros(self.call["max_sequence_length"], 3, device=self.device, dtype=self.dtype),
        }

    def velocity(self, latents: Tensor, timesteps: Tensor, /, *text: Tensor) -> Tensor:
        output: Tensor = self.transformer(
            latents.to(self.dtype),
            *self.parted(*text),
            timesteps.to(self.dtype) / 1000,
            guidance=torch.full_like(timesteps, self.call["guidance_scale"]) if self.config.guidance_embeds else None,
            **self._positions,
            return_dict=False,
        )[0]
        return output.float()

    def vae_latents(self, latents: Tensor) -> Tensor:
        return super().vae_latents(self.pipeline._unpack_latents(latents, *self.size, self.pipeline.vae_scale_factor))
