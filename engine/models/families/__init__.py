"""The families that can be trained, and the settings that each takes. No torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from engine.errors import InputError
from engine.recipe import PipelineSettings


@dataclass(frozen=True, eq=False)
class Family:
    name: str
    model: str  # the class that trains it
    call: Mapping[str, Any]  # the defaults of `[pipeline]`
    distilled_call: Mapping[str, Any] = field(default_factory=dict)  # what a few-step checkpoint changes in them
    own_keys: tuple[str, ...] = ("height", "width")  # settings whose defaults the loaded model gives
    longest_text: int | None = None  # the most that the pipeline allows as max_sequence_length

    def defaults(self, is_distilled: bool) -> dict[str, Any]:
        return {**self.call, **(self.distilled_call if is_distilled else {})}

    def refuse_bad_settings(self, settings: PipelineSettings) -> None:
        keys = [*self.own_keys, *self.call]
        for key in settings.model_dump(exclude_none=True):
            if key not in keys:
                raise InputError(f"pipeline.{key}: {self.name} has no such setting; it takes {', '.join(keys)}")
        if self.longest_text and (settings.max_sequence_length or 0) > self.longest_text:
            raise InputError(f"pipeline.max_sequence_length: {self.name} takes at most {self.longest_text}")


SANA = Family(
    "SANA",
    "engine.models.families.sana:Sana",
    {"num_inference_steps": 20, "guidance_scale": 4.5, "negative_prompt": "", "max_sequence_length": 300},
    own_keys=("height", "width", "complex_human_instruction", "use_resolution_binning"),
)
Z_IMAGE = Family(
    "Z-Image",
    "engine.models.families.z_image:ZImage",
    {"num_inference_steps": 50, "guidance_scale": 5.0, "negative_prompt": "", "max_sequence_length": 512},
    {"num_inference_steps": 8, "guidance_scale": 0.0},
)
KLEIN = Family(
    "FLUX.2 Klein",
    "engine.models.families.klein:Klein",
    {"num_inference_steps": 50, "guidance_scale": 4.0, "max_sequence_length": 512},
    {"num_inference_steps": 4, "guidance_scale": 1.0},
)
QWEN_IMAGE = Family(
    "Qwen-Image",
    "engine.models.families.qwen_image:QwenImage",
    # Without a negative prompt the pipeline does not guide at all; its authors' examples give a space.
    {"num_inference_steps": 50, "true_cfg_scale": 4.0, "negative_prompt": " ", "max_sequence_length": 512},
    {"num_inference_steps": 8, "true_cfg_scale": 1.0},
    longest_text=1024,
)
KREA = Family(
    "Krea 2",
    "engine.models.families.krea:Krea",
    {"num_inference_steps": 28, "guidance_scale": 4.5, "negative_prompt": "", "max_sequence_length": 512},
    {"num_inference_steps": 8, "guidance_scale": 0.0},
)
ANIMA = Family(
    "Anima",
    "engine.models.families.anima:Anima",
    {"num_inference_steps": 50, "guidance_scale": 4.0, "negative_prompt": "", "max_sequence_length": 512},
    {"num_inference_steps": 8, "guidance_scale": 1.0},
    longest_text=4096,
)
FLUX = Family(
    "FLUX.1",
    "engine.models.families.flux:Flux",
    {
        "num_inference_steps": 28,
        "guidance_scale": 3.5,
        "true_cfg_scale": 1.0,
        "negative_prompt": "",
        "max_sequence_length": 512,
    },
    {"num_inference_steps": 4, "guidance_scale": 0.0, "max_sequence_length": 256},
    longest_text=512,
)
SD3 = Family(
    "SD3.5",
    "engine.models.families.sd3:StableDiffusion3",
    {"num_inference_steps": 28, "guidance_scale": 7.0, "negative_prompt": "", "max_sequence_length": 256},
    {"num_inference_steps": 4, "guidance_scale": 1.0},
    longest_text=512,
)

# By the pipeline that a model's index names.
FAMILIES = {
    "SanaPipeline": SANA,
    "SanaPAGPipeline": SANA,
    "ZImagePipeline": Z_IMAGE,
    "Flux2KleinPipeline": KLEIN,
    "QwenImagePipeline": QWEN_IMAGE,
    "Krea2Pipeline": KREA,
    "AnimaModularPipeline": ANIMA,
    "FluxPipeline": FLUX,
    "StableDiffusion3Pipeline": SD3,
}
