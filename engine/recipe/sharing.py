"""The part of a recipe that goes into a LoRA: what trains it again, and nothing about its author or their machine."""

from pathlib import Path

from engine.language import format_rules, read_phrase
from engine.recipe.settings import BUILT_IN_IDS, Recipe
from engine.runs import POOL, START


def shared(recipe: Recipe) -> Recipe:
    """Without notes, muted rules, `[slurm]` and paths."""
    pool, start = recipe.train.prompts and POOL, recipe.train.start and START
    recipe = recipe.with_paths(str, _public_name).changed(prompts=pool, start=start)
    return recipe.changed(phrase=_unmuted(recipe.phrase), notes="", slurm=None)


def _public_name(model: str) -> str:
    """A hub id, or a folder's own name."""
    if not model.startswith(("/", ".", "~")) and model.count("/") < 2:
        return model
    folder = Path(model)
    if folder.parent.name == "snapshots":  # in the hub's cache
        return folder.parent.parent.name.removeprefix("models--").replace("--", "/")
    return f"./{folder.name}" if folder.name in BUILT_IN_IDS else folder.name or "."


def _unmuted(phrase: str) -> str:
    reading = read_phrase(phrase)
    if not reading.muted:
        return phrase
    typed = " | ".join(phrase[slice(*line.span)] for line in reading.lines)
    return typed if read_phrase(typed).rules == reading.rules else format_rules(reading.rules)
