"""Qwen-Image, as diffusers' QwenImagePipeline samples it."""

from collections.abc import Iterable
from typing import Any

import torch
from diffusers import QwenImagePipeline
from torch import Tensor

from engine.models import families
from engine.models.base import JOINT_ATTENTION, JOINT_QUERIES_AND_KEYS, Model
from engine.models.tokens import Spelling, spell


class QwenImage(Model):
    family = families.QWEN_IMAGE
    pipeline_class = QwenImagePipeline
    text_readers = "txt_in"
    text_projection = ("txt_norm.",)
    lora_targets = rf"{text_readers}|{JOINT_ATTENTION}"
    query_key_targets = JOINT_QUERIES_AND_KEYS
    is_recordable = False  # each pass copies the text's length from the host

    @property
    def guidance(self) -> float:
        return max(1.0, float(self.call["true_cfg_scale"]))

    def guide(self, *velocities: Tensor) -> Tensor:
        """Each token keeps the length that it has without guidance."""
        guided = super().guide(*velocities)
        return torch.mul(guided, velocities[0].norm(dim=-1, keepdim=True) / guided.norm(dim=-1, keepdim=True))

    def embed(self, prompts: list[str]) -> Iterable[Tensor]:
        length = self.call["max_sequence_length"]
        texts, masks = self.pipeline.encode_prompt(prompts, self.device, max_sequence_length=length)
        return list(texts) if masks is None else [text[mask.bool()] for text, mask in zip(texts, masks, strict=True)]

    def spell(self, prompt: str) -> list[Spelling]:
        stock = self.pipeline
        template = stock.prompt_template_encode.split("{}")
        whole = spell(stock.tokenizer, prompt, self.call["max_sequence_length"], *template)
        return [whole.without(slice(stock.prompt_template_encode_start_idx))]

    def project_text(self, text: Tensor) -> Tensor:
        normed: Tensor = self.transformer.txt_norm(text)
        return normed

    def host_noise(self, count: int, generator: torch.Generator) -> Any:
        return self.stock_noise(count, self.config.in_channels // 4, generator)

    def velocity(self, latents: Tensor, timesteps: Tensor, /, *text: Tensor) -> Tensor:
        shapes = [[(1, *self.grid)]] * len(latents)
        output: Tensor = self.transformer(
            latents.to(self.dtype), *text, timesteps.to(self.dtype) / 1000, shapes, return_dict=False
        )[0]
        return output.float()

    def vae_latents(self, latents: Tensor) -> Tensor:
        return super().vae_latents(self.pipeline._unpack_latents(latents, *self.size, self.pipeline.vae_scale_factor))
