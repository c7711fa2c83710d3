"""Everything that can be refused, or warned of, before torch is imported."""

import os
import re
from importlib.util import find_spec
from pathlib import Path

from engine.errors import InputError
from engine.language import RANDOM_PROMPT, Op, parse_phrase, read_phrase
from engine.lora.keys import read_scales
from engine.models.builtin import BUILT_IN
from engine.models.catalog import find_model, reads_nothing_of, source_at_hand, unknown_words
from engine.models.families import FLUX
from engine.objective.pool import load_pool
from engine.objective.prompts import content_words
from engine.recipe import EMOJI, Recipe
from engine.scorers.catalog import find_scorer, scorer_id
from engine.verdict.report import quoted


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


def refuse_watched_and_followed(recipe: Recipe) -> None:
    for prompt in recipe.follow:
        if prompt in recipe.watch:
            raise InputError(
                f"{quoted(prompt)} is in both watch (it should stay) and follow (it should change): take it out of one"
            )


def refuse_bad_device(device: str | None) -> None:
    if device is not None and not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device):
        raise InputError(f"there is no device {device!r}: use cuda, cuda:N, mps or cpu")


def vocabulary_warning(recipe: Recipe) -> str | None:
    """Names the words of the phrase and the other prompts that the model cannot read, and any way out."""
    named = [prompt.replace(RANDOM_PROMPT, "") for rule in read_phrase(recipe.phrase).rules for prompt in rule.prompts]
    if words := unknown_words(recipe.model.id, [*named, *recipe.watch, *recipe.follow]):
        listed = ", ".join(f'"{word}"' for word in words[:12]) + (" and more" if len(words) > 12 else "")
        warning = f"the {recipe.model.id} model does not know {listed}, and reads all unknown words alike"
        return f"{warning}: use --model {EMOJI}" if edits_unknown_words(recipe) else warning
    return None


def defaults_warning(recipe: Recipe) -> str | None:
    """Says that a model is taken for a base one, where nothing tells whether it draws in a few steps."""
    source, chosen = None if recipe.model.id in BUILT_IN else source_at_hand(recipe.model.id), recipe.pipeline
    if not source or source.is_distilled is not None or not source.family.distilled_call or source.family is FLUX:
        return None  # FLUX.1's transformer tells
    left = {key: source.family.call[key] for key in source.family.distilled_call if getattr(chosen, key) is None}
    if not left:
        return None
    settings = " and ".join(f"{key} = {value:g}" for key, value in left.items())
    return (
        f"{source.name} is no known checkpoint, so it gets the base {source.family.name} defaults, {settings}: "
        "if it is distilled, set yours under [pipeline]"
    )


def edits_unknown_words(recipe: Recipe) -> bool:
    """Whether the model reads nothing of what a rule takes away, or of what it brings.

    An unknown word beside a known one, or on both sides, does no harm: `a photo of red=blue` works.
    """
    for rule in read_phrase(recipe.phrase).rules:
        a, b = (content_words(prompt.replace(RANDOM_PROMPT, "")) for prompt in (rule.a, rule.anchor or rule.b))
        if rule.alpha and any(reads_nothing_of(recipe.model.id, side) for side in (a - b, b - a)):
            return True
    return False
