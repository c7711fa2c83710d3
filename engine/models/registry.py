"""The models that ship in the package. No torch, and no network."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engine.recipe import PipelineSettings, Recipe

ENCODER = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The files that are fetched, with their bytes, which a mirror of the hub may not tell.
ENCODER_FILES = {
    "tokenizer.json": 2_104_556,
    "tokenizer_config.json": 3_764,
    "config.json": 861,
    "model.safetensors": 269_060_552,
}
ENCODER_BYTES = sum(ENCODER_FILES.values())
ENCODER_SIZE = f"{ENCODER_BYTES / 1e6:.0f} MB"


@dataclass(frozen=True)
class BuiltIn:
    id: str
    about: str
    needs_encoder: bool = False  # the package lacks its tokenizer and text encoder, which are those of ENCODER
    has_word_list: bool = False  # its tokenizer reads every other word as <unk>
    has_scorer: bool = False  # the package has a CLIP of the same name, for `;` rules on its pictures
    call: Mapping[str, Any] = field(default_factory=dict)  # its defaults of `[pipeline]`, over its family's

    @property
    def parts(self) -> Path:
        """What the package holds of it, in diffusers' layout."""
        return Path(__file__).with_name(self.id)


BUILT_IN = {
    model.id: model
    for model in (
        BuiltIn("pocket", "knows ten words", has_word_list=True, has_scorer=True),
        BuiltIn(
            "emoji",
            "reads English",
            needs_encoder=True,
            call={
                "height": 32,
                "width": 32,
                "num_inference_steps": 10,
                "guidance_scale": 2.5,
                "max_sequence_length": 64,
                "complex_human_instruction": [],
                "use_resolution_binning": False,
            },
        ),
    )
}
ENGLISH_MODEL = next(model.id for model in BUILT_IN.values() if not model.has_word_list)


def is_instant(model_id: str) -> bool:
    """Whether it loads in a moment and with no download, and so may be loaded unasked."""
    return model_id in BUILT_IN and not BUILT_IN[model_id].needs_encoder


def pipeline_settings(recipe: Recipe) -> PipelineSettings:
    """The recipe's `[pipeline]`, over the defaults of a built-in model."""
    defaults = BUILT_IN[recipe.model.id].call if recipe.model.id in BUILT_IN else {}
    return PipelineSettings(**{**defaults, **recipe.pipeline.model_dump(exclude_none=True)})
