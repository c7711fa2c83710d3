"""What FLUX.1 and SD3.5 share: T5's tokens, and a pooled vector from CLIP that steers every layer."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from engine.models.base import Model
from engine.models.tokens import AFTER, Piece, Spelling, Stream, spell

POOLED_READER = r"time_text_embed\.text_embedder\.linear_1"


class Pooled(Model):
    """An encoded prompt's last row holds its pooled vector, which is narrower than a token."""

    text_readers = "context_embedder"
    keeps_padding, is_causal = True, False

    def joined(self, tokens: Tensor, pooled: Tensor) -> Tensor:
        return torch.cat([tokens, pad(pooled, (0, tokens.shape[-1] - pooled.shape[-1]))[:, None]], dim=1)

    def parted(self, text: Tensor) -> tuple[Tensor, Tensor]:
        return text[..., :-1, :], text[..., -1, : self.config.pooled_projection_dim]

    def spell_with(self, t5: Any, prompt: str) -> list[Spelling]:
        clip = self.pipeline.tokenizer
        return [
            spell(t5, prompt, self.call["max_sequence_length"]),
            spell(clip, prompt, self.pipeline.tokenizer_max_length),
        ]

    def streams(self, prompt: str, text: Tensor) -> list[Stream]:
        tokens, pooled = self.parted(text)
        return [*self.token_streams(prompt, tokens), Stream(POOLED_READER, [Piece(AFTER, 0)], pooled[None])]

    def token_streams(self, prompt: str, tokens: Tensor) -> list[Stream]:
        return super().streams(prompt, tokens)
