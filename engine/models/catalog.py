"""Finds a model and names its family, without torch and without loading it."""

import json
import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from string import punctuation
from typing import TYPE_CHECKING, Any

from engine.errors import InputError, first_line
from engine.models import assembly, hub
from engine.models.builtin import BUILT_IN, BuiltIn
from engine.models.families import FAMILIES, Family
from engine.models.hub import CHOICES, INDEX, INDEXES
from engine.models.known import CHECKPOINTS
from engine.objective.prompts import FUNCTION_WORDS, WORD
from engine.recipe import POCKET

if TYPE_CHECKING:
    from tokenizers import Tokenizer

POCKET_FOLDER = BUILT_IN[POCKET].parts
LIBRARIES = ("diffusers", "transformers")  # a part from any other would run code that came with the model


@dataclass(frozen=True)
class Source:
    location: str  # what `from_pretrained` takes
    family: Family
    name: str  # of the folder or the repository
    index: dict[str, Any]
    folder: Path | None  # that holds the whole model; None until it is downloaded


def find_model(model_id: str) -> Source:
    """`model_id` is that of a built-in model, a diffusers folder or a hub id."""
    if model_id in BUILT_IN:
        return _built_in_source(BUILT_IN[model_id])
    path = Path(model_id)
    if os.path.isfile(path):  # noqa: PTH113 (pathlib's way raises on a name that is too long)
        raise InputError(_advice_on_file(path))
    is_folder = os.path.isdir(path)  # noqa: PTH112
    index_file = index_in(path) if is_folder else _cached_index(model_id) or _download_index(model_id)
    try:
        index = json.loads(index_file.read_bytes())
        pipeline = str(index["_class_name"])
        parts = [(name, library) for name, entry in index.items() for library in _libraries(entry)]
    except (OSError, ValueError, LookupError, TypeError):
        raise InputError(
            f"the model {model_id} is not a diffusers pipeline: it has no readable {INDEX}. Give the folder that holds "
            "that file, beside transformer and vae"
        ) from None
    if pipeline not in FAMILIES:
        names = ", ".join(dict.fromkeys(family.name for family in FAMILIES.values()))
        raise InputError(
            f"the model {model_id} is a {pipeline}; Phrasebench trains only the text-to-image {names}. "
            "Choose one from `phrasebench models`"
        )
    for name, library in parts:
        if library not in LIBRARIES:
            raise InputError(f"the model {model_id} has custom code for its {name}, which Phrasebench does not run")
    fault = next(filter(None, (_fault_of_part(index_file.parent / name) for name, _ in parts)), None)
    if is_folder and fault:
        raise InputError(f"cannot load the model {model_id}: {fault}. Download or copy that part again")
    # In the hub's cache a model is <repository>/snapshots/<commit>.
    named = path.parent.parent if path.parent.name == "snapshots" else path.absolute()
    location, folder = str(path) if is_folder else model_id, None if fault else index_file.parent
    return Source(location, FAMILIES[pipeline], named.name, index, folder)


def built_in_folder(model_id: str) -> Path:
    """A built-in model as a stock diffusers folder. Its text encoder is fetched if need be. Raises `InputError`."""
    if not (model := BUILT_IN.get(model_id)):
        raise InputError(f"there is no built-in model {model_id!r}: give {' or '.join(BUILT_IN)}")
    return assembly.assemble(model.parts) if model.needs_encoder else model.parts


def lacks_encoder(model_id: str) -> bool:
    """Whether it is a built-in model whose text encoder is still to be downloaded."""
    model = BUILT_IN.get(model_id)
    return bool(model and model.needs_encoder and assembly.needs_download(model.parts))


def source_at_hand(model_id: str) -> Source | None:
    """As `find_model`, but with no network and no error."""
    try:
        return None if hub.is_hub_id(model_id) and not _cached_index(model_id) else find_model(model_id)
    except InputError:
        return None


def family_at_hand(model_id: str) -> Family | None:
    """Of a known checkpoint, or of one on disk."""
    found = next((each for each in CHECKPOINTS if each.id == model_id), None) or source_at_hand(model_id)
    return found.family if found else None


def index_in(folder: Path) -> Path:
    """The file that names the folder's pipeline, or where it should be."""
    return next(filter(os.path.isfile, (folder / name for name in INDEXES)), folder / INDEX)


def unknown_words(model_id: str, prompts: Iterable[str]) -> list[str]:
    """The words that the model cannot read. Full-size models spell out any word, so only the pocket one has some."""
    if not (tokenizer := _word_list(model_id)):
        return []
    unknown = tokenizer.token_to_id("<unk>")
    words = dict.fromkeys(word for prompt in prompts for word in WORD.findall(prompt) if word.strip(punctuation))
    # What gives no token at all, such as an emoji, is unknown too.
    ids = {word: tokenizer.encode(word, add_special_tokens=False).ids for word in words}
    return [word for word in words if not ids[word] or unknown in ids[word]]


def reads_nothing_of(model_id: str, words: Collection[str]) -> bool:
    """Whether some of the words are unknown to the model, and none of the rest means anything."""
    if not (tokenizer := _word_list(model_id)) or not unknown_words(model_id, words):
        return False
    return set(tokenizer.encode(" ".join(words), add_special_tokens=False).tokens) <= {"<unk>", *FUNCTION_WORDS}


@cache
def _word_list(model_id: str) -> "Tokenizer | None":
    """The tokenizer of a model that knows only some words."""
    if not (model := BUILT_IN.get(model_id)) or not model.has_word_list:
        return None
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(model.parts / "tokenizer" / "tokenizer.json"))


def _built_in_source(model: BuiltIn) -> Source:
    index = json.loads((model.parts / INDEX).read_bytes())
    folder = assembly.assembled_folder(model.parts) if model.needs_encoder else model.parts
    is_whole = not model.needs_encoder or assembly.is_assembled(model.parts)
    return Source(str(folder), FAMILIES[index["_class_name"]], model.id, index, folder if is_whole else None)


def _libraries(entry: object) -> list[str]:
    """Those that a part of the index would import. A modular index names one again, in the part's own table."""
    match entry:
        case [library, _, {"type_hint": [hinted, _]}]:
            return [str(name) for name in (library, hinted) if name]
        case [str(library), *_]:
            return [library]
    return []


def _fault_of_part(folder: Path) -> str | None:
    """What an unfinished download or copy leaves, told from the files' headers alone."""
    from safetensors import SafetensorError, safe_open

    if not os.path.isdir(folder):  # noqa: PTH112
        return f"its folder {folder.name} is missing"
    weights = sorted(file for file in folder.glob("*.safetensors") if not file.name.startswith("."))
    if not weights and os.path.lexists(folder / "config.json"):
        return f"its {folder.name} has no .safetensors file; .bin weights are not read, as they can run code"
    if (shard := _missing_shard(weights)) is not None:
        return f"{folder.name}/{shard} is missing"
    faults = []
    for file in weights:
        try:
            safe_open(file, "numpy")
        except (OSError, SafetensorError) as error:
            faults.append(f"{folder.name}/{file.name} is damaged or only partly downloaded ({first_line(error)})")
    # One sound file may be enough: a clone often leaves the variants that it does not need as pointers.
    return faults[0] if faults and len(faults) == len(weights) else None


def _missing_shard(weights: list[Path]) -> str | None:
    names = {file.name for file in weights}
    for shard in filter(None, (re.fullmatch(r"([^.]+)-\d{5}-of-(\d{5})\.safetensors", name) for name in names)):
        stem, count = shard.groups()
        wanted = {f"{stem}-{number:05}-of-{count}.safetensors" for number in range(1, int(count) + 1)}
        if wanted - names and f"{stem}.safetensors" not in names:
            return min(wanted - names)
    return None


def _advice_on_file(path: Path) -> str:
    if path.name in INDEXES:
        return f"the model {path} is a single file; give its folder, {path.parent}"
    return (
        f"the model {path} is a single file; give a diffusers folder, which holds a {INDEX}. To make one, load the "
        "file with the transformer's `from_single_file`, put that in its base model's pipeline, and `save_pretrained`"
    )


def _cached_index(model_id: str) -> Path | None:
    return next(filter(None, (hub.cached(model_id, name) for name in INDEXES if hub.is_hub_id(model_id))), None)


def _download_index(model_id: str) -> Path:
    if not hub.is_hub_id(model_id):
        raise InputError(f"there is no model {model_id!r}: {CHOICES}")
    return hub.list_files(model_id).index()
