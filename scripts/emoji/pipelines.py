"""The untrained pipelines, of stock parts only."""

from typing import Any

import diffusers
import torch
import transformers
from tokenizers.processors import TemplateProcessing

from engine.models.assembly import START_TOKEN
from engine.models.registry import ENCODER

T5_ENCODER = "google/flan-t5-small"
CHANNELS, WIDTHS = 16, (8, 16, 32, 64)  # of the latent, and of the autoencoder's four levels
SHIFT = 3.0
T5_TOKENS = 32


def sana() -> Any:
    tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER, padding_side="right")
    start = [(START_TOKEN, tokenizer.convert_tokens_to_ids(START_TOKEN))]
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(f"{START_TOKEN} $A", special_tokens=start)
    encoder = transformers.AutoModel.from_pretrained(ENCODER, dtype=torch.float32)
    levels = {"block_types": "ResBlock", "block_out_channels": WIDTHS, "layers_per_block": (0, 1, 1, 1)}
    levels |= {"qkv_multiscales": ((),) * len(WIDTHS)}
    halves = {f"{half}_{key}": value for half in ("encoder", "decoder") for key, value in levels.items()}
    vae = diffusers.AutoencoderDC(latent_channels=CHANNELS, **halves)
    heads = {"num_attention_heads": 4, "attention_head_dim": 32}
    heads |= {"num_cross_attention_heads": 4, "cross_attention_head_dim": 32, "cross_attention_dim": 128}
    sizes = {"num_layers": 4, "caption_channels": encoder.config.hidden_size, "mlp_ratio": 2.0, "sample_size": 4}
    transformer = diffusers.SanaTransformer2DModel(CHANNELS, CHANNELS, interpolation_scale=1, **heads, **sizes)
    flow = {"prediction_type": "flow_prediction", "use_flow_sigmas": True, "flow_shift": SHIFT}
    return diffusers.SanaPipeline(tokenizer, encoder, vae, transformer, diffusers.DPMSolverMultistepScheduler(**flow))


def flux() -> Any:
    """Its CLIP is random, and so tells it next to nothing."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(T5_ENCODER, model_max_length=T5_TOKENS)
    t5 = transformers.T5EncoderModel.from_pretrained(T5_ENCODER)
    small = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1}
    ids = {"pad_token_id": tokenizer.pad_token_id, "bos_token_id": None, "eos_token_id": tokenizer.eos_token_id}
    clip = transformers.CLIPTextModel(transformers.CLIPTextConfig(vocab_size=len(tokenizer), **small, **ids)).eval()
    blocks = {"down_block_types": ("DownEncoderBlock2D",) * 4, "up_block_types": ("UpDecoderBlock2D",) * 4}
    levels = {"block_out_channels": (8, 16, 32, 48), "layers_per_block": 1, "mid_block_add_attention": False}
    vae = diffusers.AutoencoderKL(latent_channels=CHANNELS, norm_num_groups=1, shift_factor=0.0, **blocks, **levels)
    sizes = {"num_layers": 1, "num_single_layers": 2, "num_attention_heads": 4, "attention_head_dim": 32}
    text = {"joint_attention_dim": t5.config.d_model, "pooled_projection_dim": 8}
    transformer = diffusers.FluxTransformer2DModel(
        in_channels=4 * CHANNELS, axes_dims_rope=(8, 12, 12), **sizes, **text
    )
    scheduler = diffusers.FlowMatchEulerDiscreteScheduler(shift=SHIFT)
    return diffusers.FluxPipeline(scheduler, vae, clip, tokenizer, t5, tokenizer, transformer)
