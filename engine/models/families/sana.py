"""SANA, as diffusers' SanaPipeline samples it."""

import inspect
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import torch
from diffusers import SanaPipeline
from diffusers.pipelines.sana import pipeline_sana as stock
from torch import Tensor

from engine.errors import InputError
from engine.models import families
from engine.models.base import NEGATIVE, Model
from engine.models.catalog import ModelSource
from engine.models.tokens import Spelling, spell

FP16_MOST = torch.finfo(torch.float16).max
SIZE_BINS = {
    16: stock.ASPECT_RATIO_512_BIN,
    32: stock.ASPECT_RATIO_1024_BIN,
    64: stock.ASPECT_RATIO_2048_BIN,
    128: stock.ASPECT_RATIO_4096_BIN,
}


class Sana(Model):
    family = families.SANA
    pipeline_class = SanaPipeline
    lora_targets = r".*\.attn[12]\.(to_q|to_k|to_v|to_out\.0)"
    query_key_targets = r".*\.attn2\.(to_q|to_k)"
    text_readers = r".*\.attn2\.(to_k|to_v)"
    keys_and_values = r".*\.attn2\.to_k", r".*\.attn2\.to_v"
    text_projection = "caption_projection.", "caption_norm."

    @classmethod
    def load_pipeline(cls, source: ModelSource, parts: Mapping[str, Any], dtype: torch.dtype) -> Any:
        # Such a checkpoint overflows in self-attention, and learnt to work with the clamp that diffusers applies in
        # fp16 alone (diffusers 10336).
        for block in parts["transformer"].transformer_blocks if source.needs_fp16 else ():
            block.attn1.register_forward_hook(lambda _, __, output: output.clamp(-FP16_MOST, FP16_MOST))
        return super().load_pipeline(source, parts, dtype)

    def native_call(self) -> dict[str, Any]:
        latent_side, factor = self.config.sample_size, self.pipeline.vae_scale_factor
        instruction = inspect.signature(self.pipeline.__call__).parameters["complex_human_instruction"]
        return {
            "height": latent_side * factor,
            "width": latent_side * factor,
            "complex_human_instruction": instruction.default,
            "use_resolution_binning": latent_side in SIZE_BINS and factor == 32,  # the bins assume the full-size VAE
        }

    @cached_property
    def size(self) -> tuple[int, int]:
        height, width = self.call["height"], self.call["width"]
        if self.call["use_resolution_binning"]:
            if not (bins := SIZE_BINS.get(self.config.sample_size)):
                raise InputError("pipeline.use_resolution_binning: this model has no size bins; set it to false")
            height, width = self.pipeline.image_processor.classify_height_width_bin(height, width, ratios=bins)
        if height % 32 or width % 32:
            raise InputError("pipeline.height and pipeline.width must be multiples of 32 for SANA")
        return height, width

    @property
    def stride(self) -> int:
        return int(self.pipeline.vae_scale_factor * self.config.patch_size)

    def wording(self, prompt: str) -> str:
        """Left to `embed`, since only ∅ and the negative prompt go without the instruction."""
        return prompt

    def embed(self, prompts: list[str]) -> list[Tensor]:
        instruction = self.call["complex_human_instruction"]
        plain = {"": "", NEGATIVE: self.call["negative_prompt"]}
        instructed = [prompt for prompt in prompts if instruction and prompt not in plain]
        others = [prompt for prompt in prompts if prompt not in instructed]
        texts = [*self._embed(instructed, instruction), *self._embed([plain.get(each, each) for each in others], None)]
        encoded = dict(zip([*instructed, *others], texts, strict=True))
        return [encoded[prompt] for prompt in prompts]

    def _embed(self, prompts: list[str], instruction: list[str] | None) -> list[Tensor]:
        if not prompts:
            return []
        # The encoder is causal, so less padding changes nothing. The margin is for tokens that join the instruction.
        longest = max(map(len, self.pipeline.tokenizer([prompt.lower() for prompt in prompts]).input_ids))
        text, mask, _, _ = self.pipeline.encode_prompt(
            prompts,
            do_classifier_free_guidance=False,
            device=self.device,
            max_sequence_length=min(max(2, longest + 8 * bool(instruction)), self.call["max_sequence_length"]),
            complex_human_instruction=instruction,
        )
        return [tokens[:length] for tokens, length in zip(text, mask.sum(1).tolist(), strict=True)]

    def spell(self, prompt: str) -> list[Spelling]:
        tokenizer, room = self.pipeline.tokenizer, self.call["max_sequence_length"]
        instruction = "\n".join(self.call["complex_human_instruction"]) if prompt else ""
        # Of the instruction, the first token and the last keep their places.
        dropped = slice(1, len(tokenizer.encode(instruction)) - 1 if instruction else 1)
        return [spell(tokenizer, prompt.lower().strip(), room, instruction).without(dropped)]

    def project_text(self, text: Tensor) -> Tensor:
        projected: Tensor = self.transformer.caption_norm(self.transformer.caption_projection(text))
        return projected

    def host_noise(self, count: int, generator: torch.Generator) -> Any:
        return self.stock_noise(count, self.config.in_channels, generator)

    def schedule(self, steps: int) -> dict[str, Any]:
        return {"num_inference_steps": steps}

    def velocity(self, latents: Tensor, timesteps: Tensor, /, *text: Tensor) -> Tensor:
        tokens, mask = text
        output: Tensor = self.transformer(
            latents.to(self.dtype),
            encoder_hidden_states=tokens,
            encoder_attention_mask=mask,
            timestep=timesteps * self.config.timestep_scale,
            return_dict=False,
        )[0]
        return output[:, : self.config.in_channels].float()  # any further channels are a learned variance
