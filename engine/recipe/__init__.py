"""The one settings type. A saved session is a recipe, and so is the record of a run."""

from engine.recipe.files import (
    LORA_SUFFIX,
    RECIPE_KEY,
    NoRecipeError,
    load_recipe,
    missing_files,
    recipe_text,
    save_recipe,
    with_own_files,
)
from engine.recipe.settings import DEFAULT_MODEL, PipelineSettings, Recipe, SlurmSettings, TrainSettings, as_recipe
from engine.recipe.sharing import shared

__all__ = [
    "DEFAULT_MODEL",
    "LORA_SUFFIX",
    "RECIPE_KEY",
    "NoRecipeError",
    "PipelineSettings",
    "Recipe",
    "SlurmSettings",
    "TrainSettings",
    "as_recipe",
    "load_recipe",
    "missing_files",
    "recipe_text",
    "save_recipe",
    "shared",
    "with_own_files",
]
