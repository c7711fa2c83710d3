"""A recipe as a TOML file, or inside the LoRA that it made."""

import os
from collections.abc import MutableMapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from engine.errors import InputError, first_line
from engine.files import real_path, user_path, write_file
from engine.recipe.faults import SettingError
from engine.recipe.settings import Recipe
from engine.recipe.sharing import shared
from engine.runs.folder import RECIPE

FORMAT = 1
LORA_SUFFIX = ".safetensors"
RECIPE_KEY = "phrasebench.recipe"  # in a LoRA's metadata


class NoRecipeError(InputError):
    """A LoRA is another trainer's."""


def load_recipe(path: str | Path) -> Recipe:
    """A LoRA that lies in its run's folder gives that run's whole recipe. A lone one does without `missing_files`."""
    path = user_path(path)
    recipe = _read(path)
    if path.suffix == LORA_SUFFIX:
        with suppress(InputError):
            whole = load_recipe(path.with_name(RECIPE)).changed(found=recipe.found)
            if recipe.found and shared(whole) == recipe:
                return whole
        recipe = recipe.changed(**dict.fromkeys(_missing(recipe, path)))
    try:
        return recipe.anchored(path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def missing_files(path: str | Path) -> list[str]:
    """A warning for each file that went into a LoRA, and did not come with it."""
    path = user_path(path)
    warnings = {
        "prompts": "was trained on a prompt pool that is not here, so the built-in one takes its place",
        "start": "was built on an earlier LoRA that is not here, so a new run starts from the plain model",
    }
    return [f"{path.name} {warnings[key]}" for key in _missing(_read(path), path)] if path.suffix == LORA_SUFFIX else []


def _missing(recipe: Recipe, lora: Path) -> list[str]:
    files = recipe.train.model_dump(include={"prompts", "start"}, exclude_none=True)
    return [key for key, file in files.items() if not os.path.lexists(lora.parent / file)]


def _read(path: Path) -> Recipe:
    document = _read_document(path)
    tables = document.unwrap()
    if (version := tables.pop("format", FORMAT)) != FORMAT:
        raise InputError(f"{path}: format {version!r} is unknown; this Phrasebench reads only `format = {FORMAT}`")
    try:
        return Recipe.from_tables(tables)
    except SettingError as error:
        line = error.line_in(document.as_string())
        raise InputError(f"{path}{f', line {line}' if line else ''}: {error}") from None


def save_recipe(recipe: Recipe, path: str | Path) -> None:
    """Write `recipe`. Over an earlier recipe only the changed values are written, so comments and order stay."""
    path = user_path(path)
    if path.suffix == LORA_SUFFIX:
        raise InputError(f"{path} is the name of a LoRA; save the recipe as a .toml file")
    folder = real_path(path.parent)
    try:
        document, before = _read_document(path), load_recipe(path).relative_to(folder).model_dump()
    except InputError:
        document, before = tomlkit.parse(f"format = {FORMAT}\n"), {}
    _write_changes(document, before, recipe.anchored(Path.cwd()).relative_to(folder).model_dump())
    try:
        write_file(path, document.as_string().encode())
    except UnicodeError as error:
        raise InputError(f"cannot save {path}: {error}") from None


def recipe_text(recipe: Recipe) -> str:
    """For a LoRA's metadata."""
    document = tomlkit.parse(f"format = {FORMAT}\n")
    _write_changes(document, {}, shared(recipe).model_dump())
    return document.as_string()


def _read_document(path: Path) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(
            _recipe_in_lora(path) if path.suffix == LORA_SUFFIX else path.read_text(encoding="utf-8-sig")
        )
    except OSError as error:
        raise InputError(f"cannot read the recipe {path}: {error.strerror or first_line(error)}") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text") from None
    except TOMLKitError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def _recipe_in_lora(path: Path) -> str:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as file:
            return str((file.metadata() or {})[RECIPE_KEY])
    except SafetensorError as error:
        raise InputError(f"{path} is damaged, or no safetensors file: {first_line(error)}") from None
    except KeyError:
        raise NoRecipeError(f"{path} holds no recipe: Phrasebench did not make it") from None


def _write_changes(table: MutableMapping[str, Any], before: dict[str, Any], after: dict[str, Any]) -> None:
    for key, value in after.items():
        if value == before.get(key):
            continue
        if value is None:
            table.pop(key, None)
        elif not isinstance(value, dict):
            table[key] = value
        elif key in table or any(setting is not None for setting in value.values()):
            _write_changes(table.setdefault(key, tomlkit.table()), before.get(key) or {}, value)
