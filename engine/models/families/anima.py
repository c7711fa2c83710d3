"""Anima, as diffusers' AnimaModularPipeline samples it. There `guidance_scale` is a setting of the guider."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from diffusers import AnimaModularPipeline
from diffusers.modular_pipelines.anima.before_denoise import AnimaPrepareLatentsStep
from diffusers.modular_pipelines.anima.encoders import AnimaTextEncoderStep
from torch import Tensor

from engine.models import families
from engine.models.base import Model
from engine.models.catalog import ModelSource
from engine.models.tokens import Spelling, spell


class Anima(Model):
    family = families.ANIMA
    pipeline_class = AnimaModularPipeline
    lora_targets = r".*\.attn[12]\.(to_q|to_k|to_v|to_out\.0)"
    query_key_targets = r".*\.attn2\.(to_q|to_k)"
    text_readers = r".*\.attn2\.(to_k|to_v)"
    is_causal = False

    @classmethod
    def load_pipeline(cls, source: ModelSource, parts: Mapping[str, Any], dtype: torch.dtype) -> Any:
        logging.getLogger("diffusers.guiders").setLevel(logging.ERROR)  # it warns of a guider that we never use
        pipeline, parts = cls.pipeline_class(pretrained_model_name_or_path=str(source.folder)), dict(parts)
        # Part by part, as `load_components` only logs a failure. A fork's index still names the original repository.
        for name in (name for name in pipeline.pretrained_component_names if name not in parts):
            own = {"pretrained_model_name_or_path": str(source.folder), "subfolder": name, "revision": None}
            is_here = source.folder and (source.folder / name).is_dir()
            parts[name] = pipeline.get_component_spec(name).load(**(own if is_here else {}))
        pipeline.update_components(**parts)
        # The transformer needs torchvision only to resize a mask of zeros, so `velocity` gives it that channel.
        pipeline.transformer.register_to_config(concat_padding_mask=False)
        return pipeline

    @property
    def guidance(self) -> float:
        return float(self.call["guidance_scale"])  # its guider is on below 1 as well

    def embed(self, prompts: list[str]) -> list[Tensor]:
        # An empty prompt has no tokens, and only by itself does it get the stand-in that the negative prompt gets.
        encoded: dict[str, Tensor] = {}
        for group in filter(None, ([prompt for prompt in prompts if prompt], [""] * ("" in prompts))):
            length = self.call["max_sequence_length"]
            parts = AnimaTextEncoderStep.encode_prompt(self.pipeline, group, None, False, length, self.device)
            keys = "qwen_prompt_embeds", "t5_input_ids", "t5_attention_mask", "qwen_attention_mask"
            texts = self.pipeline.text_conditioner(*(parts[key] for key in keys))
            lengths = parts["t5_attention_mask"].sum(1).tolist()
            encoded |= {prompt: text[:length] for prompt, text, length in zip(group, texts, lengths, strict=True)}
        return [encoded[prompt] for prompt in prompts]

    def spell(self, prompt: str) -> list[Spelling]:
        tokenizers = self.pipeline.t5_tokenizer, self.pipeline.tokenizer
        return [spell(each, prompt, self.call["max_sequence_length"]) for each in tokenizers]

    def collate(self, texts: list[Tensor], multiple: int) -> Sequence[Tensor]:
        """Its padding is zeros, up to the conditioner's least length, and is attended to."""
        least = self.pipeline.text_conditioner.config.min_sequence_length
        text, mask = super().collate(texts, least)
        mask[:, :least] = True
        return (text,) if text.shape[1] == least else (text, mask)

    def host_noise(self, count: int, generator: torch.Generator) -> Any:
        sizes = count, self.config.in_channels, *self.size, self.pipeline.vae_scale_factor
        return AnimaPrepareLatentsStep.prepare_latents(*sizes, torch.float32, "cpu", generator)

    def velocity(self, latents: Tensor, timesteps: Tensor, /, *text: Tensor) -> Tensor:
        latents, (tokens, *mask) = latents.to(self.dtype), text
        has_mask_channel = self.transformer.patch_embed.proj.in_features > 4 * self.config.in_channels
        output: Tensor = self.transformer(
            latents,
            timesteps.to(self.dtype) / self.pipeline.scheduler.config.num_train_timesteps,
            tokens,
            attention_mask=mask[0] if mask else None,
            condition_mask=torch.zeros_like(latents[:, :1]) if has_mask_channel else None,
            return_dict=False,
        )[0]
        return output.float()
