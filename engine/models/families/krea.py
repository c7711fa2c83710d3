"""Krea 2, as diffusers' Krea2Pipeline samples it."""

from typing import Any

import torch
from diffusers import Krea2Pipeline
from torch import Tensor

from engine.models import families
from engine.models.base import JOINT_ATTENTION, JOINT_QUERIES_AND_KEYS, Model
from engine.models.tokens import AFTER, Piece, Spelling, spell

DISTILLED_SHIFT = 1.15


class Krea(Model):
    family = families.KREA
    pipeline_class = Krea2Pipeline
    text_readers = r"txt_in\.linear_1"
    text_projection = "text_fusion.", "txt_in.norm."
    is_causal = False  # its text is refined by attention before it is read
    lora_targets = rf"{text_readers}|{JOINT_ATTENTION}"
    query_key_targets = JOINT_QUERIES_AND_KEYS

    @property
    def stride(self) -> int:
        return int(self.pipeline.vae_scale_factor * self.pipeline.patch_size)

    @property
    def guidance(self) -> float:
        return 1 + float(self.call["guidance_scale"])

    def embed(self, prompts: list[str]) -> list[Tensor]:
        """(tokens, layers, width). The padding lies before the template's end, but takes up no positions."""
        length = min(max(len(self.spell(prompt)[0].ids) for prompt in prompts), self.call["max_sequence_length"])
        texts, masks = self.pipeline.encode_prompt(prompts, self.device, max_sequence_length=length)
        return [text[mask] for text, mask in zip(texts, masks, strict=True)]

    def spell(self, prompt: str) -> list[Spelling]:
        stock = self.pipeline
        start = spell(stock.tokenizer, prompt, self.call["max_sequence_length"], stock.prompt_template_encode_prefix)
        end = stock.tokenizer.encode(stock.prompt_template_encode_suffix)  # the pipeline encodes it apart
        whole = start._replace(ids=start.ids + end, pieces=start.pieces + [Piece(AFTER, n) for n in range(len(end))])
        return [whole.without(slice(stock.prompt_template_encode_start_idx))]

    def project_text(self, text: Tensor) -> Tensor:
        normed: Tensor = self.transformer.txt_in.norm(self.transformer.text_fusion(text[None])[0])
        return normed

    def host_noise(self, count: int, generator: torch.Generator) -> Any:
        channels = self.config.in_channels // self.pipeline.patch_size**2
        return self.stock_noise(count, channels, generator)

    def shift(self, steps: int) -> float:
        return DISTILLED_SHIFT if self.is_distilled else super().shift(steps)

    def velocity(self, latents: Tensor, timesteps: Tensor, /, *text: Tensor) -> Tensor:
        tokens, mask = text
        positions = self.pipeline.prepare_position_ids(tokens.shape[1], *self.grid, self.device)
        time = (timesteps / self.pipeline.scheduler.config.num_train_timesteps).to(self.dtype)
        output: Tensor = self.transformer(latents.to(self.dtype), tokens, time, positions, mask, return_dict=False)[0]
        return output.float()

    def vae_latents(self, latents: Tensor) -> Tensor:
        return super().vae_latents(self.pipeline._unpack_latents(latents, *self.size))
