"""Everything that can be refused before torch is imported."""

import os
import re
from importlib.util import find_spec
from pathlib import Path

from engine.errors import InputError
from engine.jobs.devices import card_memory
from engine.language import Op, parse_phrase, read_phrase
from engine.lora import read_scales
from engine.models import BUILT_IN, MemoryBudget, refuse_too_large
from engine.models.catalog import find_model
from engine.objective import load_pool
from engine.recipe import Recipe
from engine.scorers import find_scorer, scorer_id, scorer_weights
from engine.verdict import quoted

TRY_ANYWAY = "PHRASEBENCH_TRY_ANYWAY"


def refuse_bad_input(recipe: Recipe, device: str | None) -> None:
    rules = parse_phrase(recipe.phrase)
    refuse_watched_and_followed(recipe)
    refuse_bad_device(device)
    load_pool(recipe.train.prompts)
    if any(rule.op is Op.REWARD for rule in rules):
        find_scorer(scorer_id(recipe))
    if start := recipe.train.start:
        if not os.path.isfile(start):  # noqa: PTH113 (never raises)
            raise InputError(f"train.start: there is no LoRA file {start}")
        read_scales(Path(start))
    if recipe.model.quantize and not find_spec("torchao"):
        raise InputError("model.quantize needs torchao: pip install 'torchao>=0.18'")
    find_model(recipe.model.id).family.refuse_bad_settings(recipe.pipeline)


def refuse_what_cannot_fit(recipe: Recipe, device: str | None, *, is_training: bool = True) -> None:
    if not os.environ.get(TRY_ANYWAY):
        has_scorer = is_training and any(rule.op is Op.REWARD for rule in read_phrase(recipe.phrase).rules)
        scorer = scorer_weights(scorer_id(recipe)) if has_scorer and recipe.model.id not in BUILT_IN else 0
        refuse_too_large(recipe, MemoryBudget.with_card(card_memory(device)), is_training, scorer)


def refuse_watched_and_followed(recipe: Recipe) -> None:
    for prompt in recipe.follow:
        if prompt in recipe.watch:
            raise InputError(
                f"{quoted(prompt)} is in both watch (it should stay) and follow (it should change): take it out of one"
            )


def refuse_bad_device(device: str | None) -> None:
    if device is not None and not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device):
        raise InputError(f"there is no device {device!r}: use cuda, cuda:N, mps or cpu")
