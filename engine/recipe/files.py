"""A recipe as a TOML file, or inside the LoRA that it made."""

import os
from collections.abc import Iterable, MutableMapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from safetensors import SafetensorError, safe_open
from tomlkit.exceptions import TOMLKitError

from engine.errors import InputError, first_line
from engine.files import real_path, user_path, write_file
from engine.recipe.faults import SettingError
from engine.recipe.settings import Recipe
from engine.recipe.sharing import shared
from engine.runs import POOL, RECIPE, START

FORMAT = 1
LORA_SUFFIX = ".safetensors"
RECIPE_KEY = "phrasebench.recipe"  # in a LoRA's metadata
OWN_FILES = {"prompts": POOL, "start": START}


class NoRecipeError(InputError):
    """A LoRA is another trainer's."""


def load_recipe(path: str | Path) -> Recipe:
    """A LoRA that lies in its run's folder gives that run's whole recipe. A lone one does without `missing_files`."""
    return _load(user_path(path))[0]


def missing_files(path: str | Path) -> list[str]:
    """A warning for each file that went into a LoRA, and did not come with it."""
    warnings = {
        "prompts": "was trained on a prompt pool that is not here, so the built-in one takes its place",
        "start": "was built on an earlier LoRA that is not here, so a new run starts from the plain model",
    }
    return [f"{Path(path).name} {warnings[key]}" for key in _load(user_path(path))[1]]


def with_own_files(recipe: Recipe, folder: Path, keys: Iterable[str] = OWN_FILES) -> Recipe:
    """With the copies that the run in `folder` has of the files that it was given."""
    copies = {key: real_path(folder / OWN_FILES[key]) for key in keys if getattr(recipe.train, key)}
    return recipe.changed(**{key: str(copy) for key, copy in copies.items() if copy.exists()})


def _load(path: Path) -> tuple[Recipe, list[str]]:
    """And the keys of the files that a LoRA does without."""
    written = _read(path)
    try:
        recipe = written.anchored(path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if path.suffix != LORA_SUFFIX:
        return with_own_files(recipe, path.parent, _missing(recipe)) if path.name == RECIPE else recipe, []
    # Since LoRAs have had `found`, they name no file of their own.
    missing = [key for key in OWN_FILES if getattr(recipe.train, key)] if written.found else _missing(recipe)
    with suppress(InputError):
        whole = load_recipe(path.with_name(RECIPE)).changed(found=written.found)
        if written.found and shared(whole) == written:
            missing = _missing(recipe := with_own_files(whole, path.parent))
    return recipe.changed(**dict.fromkeys(missing)), missing


def _missing(recipe: Recipe) -> list[str]:
    return [key for key in OWN_FILES if (file := getattr(recipe.train, key)) and not os.path.lexists(file)]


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
