"""Random stock pipelines that take milliseconds a pass. Schedulers are set as in the published checkpoints."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import diffusers
import torch
from diffusers import FlowMatchEulerDiscreteScheduler as Euler

from engine.models.catalog import index_in
from scripts.tiny import text

TEXT = 128  # the width of an encoded token: enough for a linear map to tell the words apart
HEADS = {"num_attention_heads": 2, "attention_head_dim": 16}
AXES = 4, 6, 6
SETTINGS = {"height": 32, "width": 32, "max_sequence_length": 32}  # a `[pipeline]` table that keeps them quick


def sana() -> Any:
    pocket = diffusers.SanaPipeline.from_pretrained(Path(__file__).parents[2] / "engine/models/pocket")
    cross = {"num_cross_attention_heads": 2, "cross_attention_head_dim": 16, "cross_attention_dim": 32}
    transformer = diffusers.SanaTransformer2DModel(
        12, 12, num_layers=2, patch_size=2, sample_size=8, caption_channels=TEXT, **HEADS, **cross
    )
    return diffusers.SanaPipeline(pocket.tokenizer, text.gemma(TEXT), pocket.vae, transformer, pocket.scheduler)


def z_image(distilled: bool = False) -> Any:
    sizes = {"dim": 32, "n_layers": 2, "n_refiner_layers": 1, "n_heads": 2, "n_kv_heads": 2}
    transformer = diffusers.ZImageTransformer2DModel(in_channels=4, cap_feat_dim=TEXT, axes_dims=AXES, **sizes)
    scheduler = Euler(shift=3.0 if distilled else 6.0)
    return diffusers.ZImagePipeline(scheduler, _picture_vae(), text.qwen3(TEXT, 3), text.chat_tokenizer(), transformer)


def klein(distilled: bool = False) -> Any:
    sizes = {"in_channels": 16, "num_layers": 1, "num_single_layers": 1, "joint_attention_dim": 3 * 64}
    transformer = diffusers.Flux2Transformer2DModel(axes_dims_rope=(4,) * 4, guidance_embeds=False, **sizes, **HEADS)
    vae = diffusers.AutoencoderKLFlux2(**_vae_sizes())
    vae.bn.running_mean.normal_(std=0.3)
    vae.bn.running_var.uniform_(0.5, 2)
    encoder = text.qwen3(64, 27, with_head=True)  # the pipeline reads its 9th, 18th and 27th layers
    scheduler = Euler(use_dynamic_shifting=True)
    return diffusers.Flux2KleinPipeline(scheduler, vae, encoder, text.chat_tokenizer(), transformer, distilled)


def qwen_image() -> Any:
    sizes = {"in_channels": 16, "out_channels": 4, "num_layers": 2, "joint_attention_dim": TEXT}
    transformer = diffusers.QwenImageTransformer2DModel(axes_dims_rope=AXES, **sizes, **HEADS)
    scheduler = Euler(use_dynamic_shifting=True, max_shift=0.9, max_image_seq_len=8192, shift_terminal=0.02)
    return diffusers.QwenImagePipeline(scheduler, _video_vae(), text.qwen2_vl(TEXT), text.tokenizer(), transformer)


def krea(distilled: bool = False) -> Any:
    fusion = {"text_num_attention_heads": 2, "text_num_key_value_heads": 2, "text_intermediate_size": 32}
    fusion |= {"num_text_layers": 2, "num_layerwise_text_blocks": 1, "num_refiner_text_blocks": 1}
    sizes = {"in_channels": 16, "num_layers": 2, "num_key_value_heads": 1, "intermediate_size": 64}
    transformer = diffusers.Krea2Transformer2DModel(
        text_hidden_dim=TEXT, axes_dims_rope=AXES, **sizes, **fusion, **HEADS
    )
    scheduler = Euler(use_dynamic_shifting=True, max_image_seq_len=6400)
    parts = scheduler, _video_vae(), text.qwen3_vl(TEXT), text.tokenizer(), transformer
    return diffusers.Krea2Pipeline(*parts, text_encoder_select_layers=(1, 2), is_distilled=distilled)


def anima(mask_channel: bool = False) -> Any:
    """The published model has the `mask_channel`, with which the stock pipeline needs torchvision."""
    sizes = {"num_layers": 2, "text_embed_dim": TEXT, "adaln_lora_dim": 8, "extra_pos_embed_type": None}
    pipeline = diffusers.AnimaAutoBlocks().init_pipeline()
    pipeline.update_components(
        transformer=diffusers.CosmosTransformer3DModel(4, 4, concat_padding_mask=mask_channel, **sizes, **HEADS),
        text_conditioner=diffusers.AnimaTextConditioner(
            TEXT, TEXT, TEXT, 1, 2, target_vocab_size=len(text.TOKENS), min_sequence_length=12
        ),
        text_encoder=text.qwen3(TEXT),
        tokenizer=text.tokenizer(),
        t5_tokenizer=text.t5_tokenizer(),
        vae=_video_vae(),
        scheduler=Euler(shift=3.0),
    )
    return pipeline


def flux(distilled: bool = False) -> Any:
    sizes = {"num_layers": 1, "num_single_layers": 1, "joint_attention_dim": TEXT, "pooled_projection_dim": 24}
    transformer = diffusers.FluxTransformer2DModel(
        in_channels=16, guidance_embeds=not distilled, axes_dims_rope=AXES, **sizes, **HEADS
    )
    encoders = text.clip(24), text.clip_tokenizer(), text.t5(TEXT), text.t5_tokenizer()
    return diffusers.FluxPipeline(Euler(use_dynamic_shifting=not distilled), _picture_vae(), *encoders, transformer)


def sd3() -> Any:
    sizes = {"joint_attention_dim": 2 * TEXT, "caption_projection_dim": 32, "pooled_projection_dim": TEXT}
    transformer = diffusers.SD3Transformer2DModel(
        8, 2, 4, 2, out_channels=4, dual_attention_layers=(0,), qk_norm="rms_norm", **sizes, **HEADS
    )
    clips = [part for _ in range(2) for part in (text.clip(TEXT // 2, projected=True), text.clip_tokenizer())]
    t5 = text.t5(2 * TEXT), text.t5_tokenizer()
    return diffusers.StableDiffusion3Pipeline(transformer, Euler(shift=3.0), _picture_vae(), *clips, *t5)


BASE: dict[str, Callable[[], Any]] = {
    "sana": sana,
    "z-image": z_image,
    "klein": klein,
    "qwen-image": qwen_image,
    "krea": krea,
    "anima": anima,
    "flux": flux,
    "sd3": sd3,
}
TOLD_BY_INDEX = "qwen-image-lightning", "anima-turbo", "sd3-turbo"  # as their names are no known checkpoint's
DISTILLED: dict[str, Callable[[], Any]] = {
    "z-image-turbo": lambda: z_image(True),
    "klein-distilled": lambda: klein(True),
    "qwen-image-lightning": qwen_image,
    "krea-distilled": lambda: krea(True),
    "anima-turbo": anima,
    "flux-schnell": lambda: flux(True),
    "sd3-turbo": sd3,
}


def save_tiny(name: str, parent: Path, **options: Any) -> Path:
    """Write one of `BASE` or `DISTILLED` to the folder `parent / name`."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        pipeline = (BASE | DISTILLED)[name](**options)
        # The stock initialisation can leave gates shut, which would hide both the prompt and a LoRA.
        for weight in pipeline.transformer.parameters():
            if weight.ndim > 1:
                weight.normal_(std=weight[0].numel() ** -0.5)
            else:
                weight.add_(0.1 * torch.randn_like(weight))
    pipeline.save_pretrained(str(parent / name))
    if name in TOLD_BY_INDEX:
        index = index_in(parent / name)
        index.write_text(json.dumps(json.loads(index.read_bytes()) | {"is_distilled": True}), encoding="utf-8")
    return parent / name


def _vae_sizes() -> dict[str, Any]:
    blocks = {"down_block_types": ("DownEncoderBlock2D",) * 3, "up_block_types": ("UpDecoderBlock2D",) * 3}
    return blocks | {"block_out_channels": (8,) * 3, "layers_per_block": 1, "latent_channels": 4, "norm_num_groups": 2}


def _picture_vae() -> Any:
    return diffusers.AutoencoderKL(**_vae_sizes(), scaling_factor=0.4, shift_factor=0.1)


def _video_vae() -> Any:
    spread = {"latents_mean": [0.1, -0.4, 0.3, 0.0], "latents_std": [2.0, 1.5, 0.7, 1.1]}
    return diffusers.AutoencoderKLQwenImage(4, 4, [1, 2, 2], 1, temperal_downsample=[False, True], **spread)
