"""Puts a model on a device."""

from pkgutil import resolve_name
from typing import Any

import torch

from engine.errors import InputError, first_line
from engine.models.base import Model
from engine.models.builtin import BUILT_IN, pipeline_settings
from engine.models.catalog import Source, built_in_folder, find_model
from engine.recipe import Recipe


def choose_device(name: str | None) -> torch.device:
    """The named device, once it is known to work; by default the best one here."""
    if name in (None, "auto"):
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"the device {name} cannot be used: {first_line(error)[:120]}") from None


def load_model(recipe: Recipe, device: torch.device) -> Model:
    import diffusers
    import transformers

    source, settings = find_model(recipe.model.id), pipeline_settings(recipe)
    source.family.refuse_bad_settings(settings)
    if recipe.model.id in BUILT_IN:
        built_in_folder(recipe.model.id)  # assembles it
    verbosity = transformers.utils.logging.get_verbosity()
    transformers.utils.logging.set_verbosity_error()  # importing a pipeline warns of image processors that we never use
    family: type[Model] = resolve_name(source.family.model)
    transformers.utils.logging.set_verbosity(verbosity)
    for library in (diffusers, transformers):
        library.utils.logging.disable_progress_bar()
    dtype = torch.bfloat16 if device.type == "cuda" else torch.float32
    options: dict[str, Any] = {"dtype": dtype, "use_safetensors": True}
    try:
        return family(_load_pipeline(family, source, recipe, device, options), settings, device, source.name)
    except torch.OutOfMemoryError:
        pass  # leave the handler first, as the traceback holds the weights
    advice = "" if recipe.model.quantize == "nf4" else ', or set quantize = "nf4" under [model]'
    raise InputError(f"{device} has too little free memory to load the model {recipe.model.id}: free it{advice}")


def _load_pipeline(
    family: type[Model], source: Source, recipe: Recipe, device: torch.device, options: dict[str, Any]
) -> Any:
    try:
        if not recipe.model.quantize:
            return family.load_pipeline(source.location, **options)
        from engine.models.quantizing import load_quantized

        transformer = load_quantized(source, recipe.model.quantize, device, **options)
        return family.load_pipeline(source.location, transformer=transformer, **options)
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # each broken part of a folder raises a type of its own
        raise InputError(f"cannot load the model {recipe.model.id}: {first_line(error)}") from error
