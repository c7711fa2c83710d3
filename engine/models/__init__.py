"""Finding, fetching and loading a model, with a file for each family of diffusion transformers.

These names need no torch, nor do `catalog` and `hub`. `base`, `loading` and `tokens` do. All five are imported by their
paths.
"""

import logging

from engine.models.choices import PLAIN, ModelChoice, list_choices
from engine.models.download import download_files
from engine.models.families import FAMILIES, Family
from engine.models.known import KNOWN_MODELS
from engine.models.memory.budget import MemoryBudget, refuse_too_large
from engine.models.memory.size import GIB, MILLION, QUANTIZED, SINGLE
from engine.models.parts import fault_of, needed_among, weights_in
from engine.models.registry import BUILT_IN, ENCODER, ENCODER_SIZE, ENGLISH_MODEL, is_instant, pipeline_settings
from engine.models.usage import usage_lines
from engine.models.warnings import defaults_warning, edits_unknown_words, vocabulary_warning

__all__ = [
    "BUILT_IN",
    "ENCODER",
    "ENCODER_SIZE",
    "ENGLISH_MODEL",
    "FAMILIES",
    "GIB",
    "KNOWN_MODELS",
    "MILLION",
    "PLAIN",
    "QUANTIZED",
    "SINGLE",
    "Family",
    "MemoryBudget",
    "ModelChoice",
    "defaults_warning",
    "download_files",
    "edits_unknown_words",
    "fault_of",
    "is_instant",
    "list_choices",
    "needed_among",
    "pipeline_settings",
    "refuse_too_large",
    "usage_lines",
    "vocabulary_warning",
    "weights_in",
]

# Where torchao is installed, diffusers imports it, and these then warn of kernels and formats that we never use.
for _name in ("torchao", "torch.utils._pytree", "diffusers.quantizers.torchao"):
    logging.getLogger(_name).setLevel(logging.ERROR)

# SanaPipeline's signature names Gemma, but it works with any causal encoder, such as the emoji model's.
logging.getLogger("diffusers.pipelines.pipeline_utils").addFilter(
    lambda record: not record.getMessage().startswith("Expected types for text_encoder")
)
