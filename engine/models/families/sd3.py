"""Stable Diffusion 3.5, as diffusers' StableDiffusion3Pipeline samples it."""

from typing import Any

import torch
from diffusers import StableDiffusion3Pipeline
from torch import Tensor

from engine.models import families
from engine.models.base import JOINT_ATTENTION, JOINT_QUERIES_AND_KEYS
from engine.models.families.pooled import POOLED_READER, Pooled
from engine.models.tokens import Spelling, Stream, spelt_stream


class StableDiffusion3(Pooled):
    family = families.SD3
    pipeline_class = StableDiffusion3Pipeline
    lora_targets = rf"{Pooled.text_readers}|{POOLED_READER}|{JOINT_ATTENTION}"
    query_key_targets = JOINT_QUERIES_AND_KEYS

    @property
    def stride(self) -> int:
        return int(self.pipeline.vae_scale_factor * self.config.patch_size)

    def embed(self, prompts: list[str]) -> Tensor:
        tokens, _, pooled, _ = self.pipeline.encode_prompt(
            prompts,
            None,
            None,
            self.device,
            do_classifier_free_guidance=False,
            max_sequence_length=self.call["max_sequence_length"],
        )
        return self.joined(tokens, pooled)

    def spell(self, prompt: str) -> list[Spelling]:
        return self.spell_with(self.pipeline.tokenizer_3, prompt)

    def token_streams(self, prompt: str, tokens: Tensor) -> list[Stream]:
        """The two CLIPs' tokens lie side by side, and T5's follow."""
        t5, clip = self.spell(self.wording(prompt))
        parts = (t5, tokens[clip.room :], False), (clip, tokens[: clip.room], True)
        return [spelt_stream(self.text_readers, *part) for part in parts]

    def host_noise(self, count: int, generator: torch.Generator) -> Any:
        return self.stock_noise(count, self.config.in_channels, generator)

    def schedule(self, steps: int) -> dict[str, Any]:
        is_shifting = self.pipeline.scheduler.config.get("use_dynamic_shifting")
        return {"num_inference_steps": steps} | ({"mu": self.shift(steps)} if is_shifting else {})

    def velocity(self, latents: Tensor, timesteps: Tensor, /, *text: Tensor) -> Tensor:
        output: Tensor = self.transformer(latents.to(self.dtype), *self.parted(*text), timesteps, return_dict=False)[0]
        return output.float()
