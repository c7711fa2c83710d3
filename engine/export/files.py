"""From a run's LoRA file to another tool's."""

import os
from pathlib import Path

from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from engine.errors import InputError, first_line
from engine.export.comfyui import for_comfyui
from engine.files import write_file
from engine.lora import paired
from engine.models import FAMILIES
from engine.models.catalog import family_at_hand, find_model
from engine.recipe import LORA_SUFFIX, RECIPE_KEY, load_recipe, recipe_text


def export_for_comfyui(lora: Path, out: Path, model_id: str | None = None) -> None:
    """`model_id` tells the family, where the LoRA's recipe does not, and its model is no longer there."""
    if out.suffix != LORA_SUFFIX or os.path.lexists(out):
        raise InputError(f"cannot write to {out}: give the name of a {LORA_SUFFIX} file that is not there yet")
    try:
        weights = paired(load_file(lora), lora)
    except (OSError, SafetensorError, TypeError) as error:  # the last for a precision that we never write
        raise InputError(f"cannot read the LoRA {lora}: {first_line(error)}") from None
    recipe = load_recipe(lora)
    model = model_id or recipe.model.id
    named = (each for each in FAMILIES.values() if recipe.found and each.name == recipe.found.family)
    at_hand = filter(None, map(family_at_hand, dict.fromkeys([recipe.model.id, model])))
    try:
        family = next(named, None) or next(at_hand, None) or find_model(model).family
    except InputError as error:
        raise InputError(f"cannot tell the LoRA's family; name a model of it with --model ({error})") from None
    write_file(out, save(for_comfyui(weights, family), {RECIPE_KEY: recipe_text(recipe)}))
