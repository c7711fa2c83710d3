"""Z-Image, as diffusers' ZImagePipeline samples it."""

from collections.abc import Sequence
from typing import Any

import torch
from diffusers import ZImagePipeline
from torch import Tensor

from engine.models import families
from engine.models.base import Model
from engine.models.tokens import Spelling, spell_chat


class ZImage(Model):
    family = families.Z_IMAGE
    pipeline_class = ZImagePipeline
    text_readers = r"cap_embedder\.1"
    text_projection = ("cap_embedder.0.",)
    lora_targets = rf"{text_readers}|layers\.\d+\.attention\.(to_q|to_k|to_v|to_out\.0)"
    query_key_targets = r"layers\.\d+\.attention\.(to_q|to_k)"
    is_recordable = False  # each mix of prompt lengths is a graph of its own, so none would recur

    @staticmethod
    def extent(config: Any) -> tuple[int, int]:
        return config.dim, config.n_layers

    @property
    def guidance(self) -> float:
        return 1 + float(self.call["guidance_scale"])

    def embed(self, prompts: list[str]) -> list[Tensor]:
        # The encoder is causal, so less padding changes nothing.
        length = min(max(len(self.spell(prompt)[0].ids) for prompt in prompts), self.call["max_sequence_length"])
        texts, _ = self.pipeline.encode_prompt(list(prompts), self.device, False, max_sequence_length=length)
        return list(texts)

    def spell(self, prompt: str) -> list[Spelling]:
        return [spell_chat(self.pipeline.tokenizer, prompt, self.call["max_sequence_length"], thinking=True)]

    def project_text(self, text: Tensor) -> Tensor:
        normed: Tensor = self.transformer.cap_embedder[0](text)
        return normed

    def collate(self, texts: list[Tensor], multiple: int) -> Sequence[Tensor]:
        return texts

    def host_noise(self, count: int, generator: torch.Generator) -> Any:
        return self.stock_noise(count, self.config.in_channels, generator)

    def velocity(self, latents: Tensor, timesteps: Tensor, /, *text: Tensor) -> Tensor:
        # Its time runs from noise to the picture.
        frames = list(latents.to(self.dtype).unsqueeze(2))
        outputs = self.transformer(frames, (1000 - timesteps) / 1000, list(text), return_dict=False)[0]
        return -torch.stack(outputs).squeeze(2).float()
