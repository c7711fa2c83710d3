"""Facts about published checkpoints, to be had without downloading them. No torch."""

import re
from dataclasses import dataclass, replace

from engine.models.families import ANIMA, FLUX, KLEIN, KREA, QWEN_IMAGE, SANA, SD3, Z_IMAGE, Family

# Millions of parameters.
GEMMA_2B, QWEN3_600M, QWEN3_4B, QWEN3_8B, QWEN2_VL_7B, QWEN3_VL_4B = 2614, 596, 4022, 8191, 8292, 4438
T5_XXL, CLIP_L, CLIP_G, ANIMA_CONDITIONER = 4762, 123, 695, 135
SANA_VAE, FLUX_VAE, QWEN_VAE = 312, 84, 127

FP16_SANA = re.compile(r"Sana_(600|1600)M_(512|1024)px", re.IGNORECASE)  # unless the name goes on with BF16


@dataclass(frozen=True)
class KnownModel:
    id: str  # on the hub
    family: Family
    transformer: int  # millions of parameters, as are the next two
    encoders: int
    vae: int
    width: int
    depth: int
    stride: int = 16  # the side of a token, in pixels
    side: int = 1024  # of the default picture
    is_distilled: bool = False

    def is_named(self, name: str) -> bool:
        """By its repository's name, which a downloaded folder and a mirror keep."""
        return name.lower() == self.id.partition("/")[2].lower()

    @property
    def steps(self) -> int:
        return int(self.family.defaults(self.is_distilled)["num_inference_steps"])

    @property
    def guidance_scale(self) -> float:
        """The default, as the family's pipeline counts it."""
        call = self.family.defaults(self.is_distilled)
        return float(call["guidance_scale" if "guidance_scale" in call else "true_cfg_scale"])


def _with_distilled(base: KnownModel, distilled_id: str) -> tuple[KnownModel, KnownModel]:
    return base, replace(base, id=distilled_id, is_distilled=True)


_SANA, _FLUX, _SD3 = "Efficient-Large-Model/Sana", "black-forest-labs/FLUX", "stabilityai/stable-diffusion-3.5"
KNOWN_MODELS = (
    KnownModel(f"{_SANA}_600M_512px_diffusers", SANA, 592, GEMMA_2B, SANA_VAE, 1152, 28, stride=32, side=512),
    KnownModel(f"{_SANA}_600M_1024px_diffusers", SANA, 592, GEMMA_2B, SANA_VAE, 1152, 28, stride=32),
    KnownModel(f"{_SANA}_1600M_1024px_BF16_diffusers", SANA, 1604, GEMMA_2B, SANA_VAE, 2240, 20, stride=32),
    *_with_distilled(
        KnownModel("Tongyi-MAI/Z-Image", Z_IMAGE, 6155, QWEN3_4B, FLUX_VAE, 3840, 30), "Tongyi-MAI/Z-Image-Turbo"
    ),
    *_with_distilled(
        KnownModel(f"{_FLUX}.2-klein-base-4B", KLEIN, 3876, QWEN3_4B, FLUX_VAE, 3072, 25), f"{_FLUX}.2-klein-4B"
    ),
    *_with_distilled(
        KnownModel(f"{_FLUX}.2-klein-base-9B", KLEIN, 9079, QWEN3_8B, FLUX_VAE, 4096, 32), f"{_FLUX}.2-klein-9B"
    ),
    KnownModel("Qwen/Qwen-Image", QWEN_IMAGE, 20430, QWEN2_VL_7B, QWEN_VAE, 3072, 60),
    KnownModel("Qwen/Qwen-Image-2512", QWEN_IMAGE, 20430, QWEN2_VL_7B, QWEN_VAE, 3072, 60),
    *_with_distilled(KnownModel("krea/Krea-2-Raw", KREA, 12820, QWEN3_VL_4B, QWEN_VAE, 6144, 28), "krea/Krea-2-Turbo"),
    KnownModel(
        "circlestone-labs/Anima-Base-v1.0-Diffusers", ANIMA, 1956, QWEN3_600M + ANIMA_CONDITIONER, QWEN_VAE, 2048, 28
    ),
    KnownModel(f"{_FLUX}.1-dev", FLUX, 11901, T5_XXL + CLIP_L, FLUX_VAE, 3072, 57),
    KnownModel(f"{_FLUX}.1-schnell", FLUX, 11891, T5_XXL + CLIP_L, FLUX_VAE, 3072, 57, is_distilled=True),
    KnownModel(f"{_SD3}-medium", SD3, 2243, T5_XXL + CLIP_L + CLIP_G, FLUX_VAE, 1536, 24),
    *_with_distilled(
        KnownModel(f"{_SD3}-large", SD3, 8057, T5_XXL + CLIP_L + CLIP_G, FLUX_VAE, 2432, 38), f"{_SD3}-large-turbo"
    ),
)
