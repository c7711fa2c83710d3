"""Puts a model on a device."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import diffusers
import torch
import transformers

from engine.errors import InputError, first_line
from engine.models.base import Model, Origin
from engine.models.catalog import ModelSource, fetch_model, find_model, weighted_parts
from engine.models.parts import digest_of, weights_in
from engine.models.registry import pipeline_settings
from engine.recipe import Recipe


def choose_device(name: str | None) -> torch.device:
    """The named device, once it is known to work; by default the best one here."""
    if name in (None, "auto"):
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        cause = first_line(error)[:160].rstrip(".")
        raise InputError(
            f"torch cannot use the device {name}: {cause}. To do without it, set the device to cpu"
        ) from None


def load_model(recipe: Recipe, device: torch.device, dtype: torch.dtype | None = None) -> Model:
    """In bf16 on CUDA and fp32 elsewhere, unless given a `dtype`."""
    settings, dtype = pipeline_settings(recipe), dtype or (torch.bfloat16 if device.type == "cuda" else torch.float32)
    find_model(recipe.model.id).family.refuse_bad_settings(settings)
    source = fetch_model(recipe.model.id)
    try:
        with quietly():
            family: type[Model] = resolve_name(source.family.model)
            pipeline, origin = _load_pipeline(family, source, recipe, device, dtype)
        return family(pipeline, settings, device, origin)
    except torch.OutOfMemoryError:
        pass  # leave the handler first, as the traceback holds the weights
    advice = "" if recipe.model.quantize == "nf4" else ', or set quantize = "nf4" under [model]'
    raise InputError(f"{device} has too little free memory to load the model {recipe.model.id}: free it{advice}")


def load_weights(kind: Any, location: str | Path, **options: Any) -> Any:
    """A diffusers or transformers model. Left to themselves, they make up at random what the files lack."""
    if (weights := weights_in(Path(location))) and weights.variant:
        options["variant"] = weights.variant
    module, report = kind.from_pretrained(location, use_safetensors=True, output_loading_info=True, **options)
    # A text encoder's head is never run.
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("lm_head.")):
        raise ValueError(f"its files lack {len(missing)} of the weights of a {kind.__name__}, such as {missing[0]}")
    return module


@contextmanager
def quietly() -> Iterator[None]:
    """Without the libraries' progress bars, and their warnings of image processors that we never use."""
    with ExitStack() as undo:
        for logging in (diffusers.utils.logging, transformers.utils.logging):
            undo.callback(logging.set_verbosity, logging.get_verbosity())
            if logging.is_progress_bar_enabled():
                undo.callback(logging.enable_progress_bar)
            logging.set_verbosity_error()
            logging.disable_progress_bar()
        yield


def _load_pipeline(
    family: type[Model], source: ModelSource, recipe: Recipe, device: torch.device, dtype: torch.dtype
) -> tuple[Any, Origin]:
    assert source.folder
    parts, place = {}, ""
    try:
        for name in weighted_parts(source.index):
            place, options = f"{name}: ", dict[str, Any](dtype=dtype)
            if name == "transformer" and recipe.model.quantize:
                from engine.models.quantizing import quantizing_options

                options |= quantizing_options(recipe.model.quantize, device)
            library, kind, *spec = source.index[name]
            kind = resolve_name(":".join([library, kind] if kind else spec[0]["type_hint"]))
            if (source.folder / name).is_dir():
                parts[name] = load_weights(kind, source.folder / name, **options)
            else:  # a modular index may take it from another repository
                repository = spec[0].get("pretrained_model_name_or_path") or spec[0]["repo"]
                parts[name] = load_weights(kind, repository, subfolder=spec[0].get("subfolder") or "", **options)
        place, folders = "", [source.folder / name for name in sorted(source.index)]
        return family.load_pipeline(source, parts, dtype), Origin(digest_of(folders), bool(source.is_distilled))
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # each broken part of a folder raises a type of its own
        raise InputError(f"cannot load the model {recipe.model.id}: {place}{first_line(error)}") from error
