"""The one settings type. A saved session is a recipe, and so is the record of a run."""

from engine.recipe.files import LORA_SUFFIX, RECIPE_KEY, load_recipe, recipe_text, save_recipe
from engine.recipe.settings import EMOJI, POCKET, PipelineSettings, Recipe, SlurmSettings, TrainSettings, as_recipe

__all__ = [
    "EMOJI",
    "LORA_SUFFIX",
    "POCKET",
    "RECIPE_KEY",
    "PipelineSettings",
    "Recipe",
    "SlurmSettings",
    "TrainSettings",
    "as_recipe",
    "load_recipe",
    "recipe_text",
    "save_recipe",
]
