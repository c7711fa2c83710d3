"""FLUX.2 Klein, as diffusers' Flux2KleinPipeline samples it."""

from functools import cached_property
from typing import Any

import torch
from diffusers import Flux2KleinPipeline
from diffusers.pipelines.flux2.pipeline_flux2_klein import compute_empirical_mu
from torch import Tensor

from engine.models import families
from engine.models.base import JOINT_ATTENTION, JOINT_QUERIES_AND_KEYS, Model
from engine.models.tokens import Spelling, spell_chat


class Klein(Model):
    family = families.KLEIN
    pipeline_class = Flux2KleinPipeline
    text_readers = "context_embedder"
    # The single-stream blocks have one matrix for attention and the MLP together, so no queries or keys of their own.
    lora_targets = rf"{text_readers}|{JOINT_ATTENTION}|single_transformer_blocks\.\d+\.attn\.(to_qkv_mlp_proj|to_out)"
    query_key_targets = JOINT_QUERIES_AND_KEYS
    keeps_padding = lets_solver_space = True

    @property
    def guidance(self) -> float:
        return 1.0 if self.is_distilled else super().guidance

    def embed(self, prompts: list[str]) -> Tensor:
        # Without the encoder's head, whose logits would take gigabytes.
        encoder, length = self.pipeline.text_encoder.base_model, self.call["max_sequence_length"]
        texts: Tensor = self.pipeline._get_qwen3_prompt_embeds(
            encoder, self.pipeline.tokenizer, prompts, device=self.device, max_sequence_length=length
        )
        return texts

    def spell(self, prompt: str) -> list[Spelling]:
        return [spell_chat(self.pipeline.tokenizer, prompt, self.call["max_sequence_length"], thinking=False)]

    def host_noise(self, count: int, generator: torch.Generator) -> Any:
        return self.stock_noise(count, self.config.in_channels // 4, generator)[0].contiguous()

    def shift(self, steps: int) -> float:
        return float(compute_empirical_mu(self.tokens, steps))

    @cached_property
    def _positions(self) -> dict[str, Tensor]:
        return {
            "img_ids": self.place(self.pipeline._prepare_latent_ids(torch.empty(1, 0, *self.grid))),
            "txt_ids": self.place(self.pipeline._prepare_text_ids(torch.empty(1, self.call["max_sequence_length"], 0))),
        }

    def velocity(self, latents: Tensor, timesteps: Tensor, /, *text: Tensor) -> Tensor:
        output: Tensor = self.transformer(
            latents.to(self.dtype), *text, timesteps.to(self.dtype) / 1000, **self._positions, return_dict=False
        )[0]
        return output.float()

    def vae_latents(self, latents: Tensor) -> Tensor:
        vae = self.pipeline.vae
        patches = latents * (vae.bn.running_var + vae.config.batch_norm_eps).sqrt() + vae.bn.running_mean
        unpacked: Tensor = self.pipeline._unpatchify_latents(patches.mT.unflatten(2, self.grid))
        return unpacked
