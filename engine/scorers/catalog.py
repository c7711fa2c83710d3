"""Finds a recipe's scorer, without torch and without loading it."""

import json
from pathlib import Path

from engine.errors import InputError, first_line
from engine.models import BUILT_IN, SINGLE, download_files, fault_of, hub, needed_among, weights_in
from engine.recipe import Recipe

BUILT_IN_SCORERS = {model.id: Path(__file__).with_name(model.id) for model in BUILT_IN.values() if model.has_scorer}
PICKSCORE = "yuvalkirstain/PickScore_v1"  # a CLIP tuned on people's choices between generated pictures
CONFIGS = "config.json", "preprocessor_config.json", "tokenizer_config.json"


def scorer_id(recipe: Recipe) -> str:
    return recipe.reward.model or (recipe.model.id if recipe.model.id in BUILT_IN_SCORERS else PICKSCORE)


def find_scorer(name: str) -> Path:
    """The folder of its settings. `name` is built in, a folder or a hub id; one in the cache needs no network."""
    folder, is_on_hub = BUILT_IN_SCORERS.get(name, Path(name)), hub.is_hub_id(name)
    try:
        files = [hub.cached(name, file) or hub.fetch(name, file) if is_on_hub else folder / file for file in CONFIGS]
        config, *_ = (json.loads(file.read_bytes()) for file in files)
        kind = config["model_type"]
    except (OSError, ValueError, LookupError, TypeError) as error:
        advice = "set [reward] model to a CLIP folder or hub id"
        raise InputError(f"cannot find the scorer {name} for `;`: {advice} ({first_line(error)})") from None
    if kind != "clip":
        raise InputError(f"the scorer {name} is a {kind} model; `;` needs a CLIP, such as {PICKSCORE}")
    if not is_on_hub and (fault := fault_of(folder, has_weights=True)):
        raise InputError(f"cannot load the scorer {name}: {fault}")
    return files[0].parent


def fetch_scorer(name: str) -> Path:
    """As `find_scorer`, with its weights."""
    if not weights_in(find_scorer(name)):
        listing = hub.list_files(name)
        download_files(listing, needed_among(listing.sizes))
    return find_scorer(name)


def scorer_weights(name: str) -> int:
    """How many it has, if they are stored in fp32; otherwise this is low."""
    if weights := weights_in(folder := find_scorer(name)):
        return sum((folder / file).stat().st_size for file in weights.files) // SINGLE
    sizes = hub.list_files(name).sizes
    return sum(map(sizes.__getitem__, needed_among(sizes))) // SINGLE
