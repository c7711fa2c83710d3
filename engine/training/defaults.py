"""The settings that a recipe leaves open, chosen from the model and the phrase."""

import hashlib
import json
import math
from pathlib import Path

from engine.errors import InputError
from engine.language import Op, parse_phrase
from engine.models.base import Model
from engine.objective import default_rank
from engine.recipe import Recipe, shared
from engine.scorers import scorer_id
from engine.thresholds import LR_FACTOR


def default_lr(model: Model) -> float:
    """`LR_FACTOR / √(width × layers)`, as a step moves a larger model further: 2.7e-4 for Sana_600M."""
    return float(f"{LR_FACTOR / math.sqrt(model.width * model.depth):.2g}")


def resolved(recipe: Recipe, model: Model) -> Recipe:
    """The recipe with every default filled in, but for the number of steps."""
    rules = parse_phrase(recipe.phrase)
    return recipe.changed(
        rank=recipe.train.rank or default_rank(rules),
        lr=recipe.train.lr or default_lr(model),
        pipeline=model.call,
        reward={"model": scorer_id(recipe) if any(rule.op is Op.REWARD for rule in rules) else recipe.reward.model},
    )


def input_digests(recipe: Recipe, model: Model) -> dict[str, str]:
    """Of what a run reads, by the key that names it."""
    files = recipe.train.model_dump(include={"start", "prompts"}, exclude_none=True)
    try:
        digests = {key: hashlib.sha256(Path(path).read_bytes()).hexdigest() for key, path in files.items()}
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
    return digests | {"model": model.origin.digest}


def with_found(recipe: Recipe, model: Model, digests: dict[str, str]) -> Recipe:
    """The user's choices, with what the run makes of the rest. That of an earlier run stays if this one repeats it."""
    choices = shared(recipe).changed(model="any", found=None).model_dump(exclude_defaults=True)
    inputs = hashlib.sha256(json.dumps([choices, digests], sort_keys=True).encode()).hexdigest()[:16]
    if recipe.found and recipe.found.inputs == inputs:
        return recipe
    whole = resolved(recipe, model)
    found = {"inputs": inputs, "family": model.family.name, "lr": whole.train.lr, "rank": whole.train.rank}
    scorer = None if recipe.reward.model else whole.reward.model
    return recipe.changed(found=found | {"scorer": scorer, "pipeline": model.call})
