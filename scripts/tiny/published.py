"""The transformers of the known checkpoints at full size, with random weights."""

from typing import Any

import diffusers

from engine.models.known import KnownModel

SANA_600M = {"num_layers": 28, "num_attention_heads": 36, "num_cross_attention_heads": 16}
SANA_600M |= {"cross_attention_head_dim": 72, "cross_attention_dim": 1152}
KLEIN_4B = {"num_layers": 5, "num_single_layers": 20, "num_attention_heads": 24, "joint_attention_dim": 7680}
KLEIN_9B = {"num_layers": 8, "num_single_layers": 24, "num_attention_heads": 32, "joint_attention_dim": 12288}
SD3_MEDIUM = {"num_layers": 24, "num_attention_heads": 24, "caption_projection_dim": 1536, "pos_embed_max_size": 384}
SD3_LARGE = {"num_layers": 38, "num_attention_heads": 38, "caption_projection_dim": 2432, "pos_embed_max_size": 192}
ANIMA = {"num_attention_heads": 16, "rope_scale": (1.0, 4.0, 4.0), "extra_pos_embed_type": None}

# By a part of the hub id: the class, and where the checkpoint differs from that class's defaults.
CONFIGS: dict[str, tuple[str, dict[str, Any]]] = {
    "Sana_600M_512px": ("SanaTransformer2DModel", SANA_600M | {"sample_size": 16}),
    "Sana_600M_1024px": ("SanaTransformer2DModel", SANA_600M),
    "Sana_1600M": ("SanaTransformer2DModel", {}),
    "Z-Image": ("ZImageTransformer2DModel", {}),
    "-4B": ("Flux2Transformer2DModel", KLEIN_4B | {"guidance_embeds": False}),
    "-9B": ("Flux2Transformer2DModel", KLEIN_9B | {"guidance_embeds": False}),
    "Qwen-Image": ("QwenImageTransformer2DModel", {}),
    "Krea-2": ("Krea2Transformer2DModel", {}),
    "Anima": ("CosmosTransformer3DModel", ANIMA),
    "FLUX.1-dev": ("FluxTransformer2DModel", {"guidance_embeds": True}),
    "FLUX.1-schnell": ("FluxTransformer2DModel", {}),
    "3.5-medium": (
        "SD3Transformer2DModel",
        SD3_MEDIUM | {"qk_norm": "rms_norm", "dual_attention_layers": [*range(13)]},
    ),
    "3.5-large": ("SD3Transformer2DModel", SD3_LARGE | {"qk_norm": "rms_norm"}),
}


def full_size_transformer(checkpoint: KnownModel, **changes: Any) -> Any:
    """On torch's default device, which may be "meta"."""
    ((name, config),) = (entry for part, entry in CONFIGS.items() if part in checkpoint.id)
    return getattr(diffusers, name)(**config | changes)
