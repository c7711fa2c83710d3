"""Finds a model and names its family, without torch and without loading it."""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from engine.errors import InputError
from engine.models import assembly, hub
from engine.models.download import OnBytes, download_files
from engine.models.families import FAMILIES, SANA, Family
from engine.models.hub import CHOICES, INDEX, INDEXES
from engine.models.known import FP16_SANA, KNOWN_MODELS
from engine.models.parts import Weights, fault_of, read_header, weights_in
from engine.models.registry import BUILT_IN, BuiltIn
from engine.recipe import DEFAULT_MODEL

POCKET_FOLDER = BUILT_IN[DEFAULT_MODEL].parts
LIBRARIES = ("diffusers", "transformers")  # a part from any other would run code that came with the model


@dataclass(frozen=True)
class ModelSource:
    family: Family
    name: str  # of the folder or the repository
    index: dict[str, Any]
    folder: Path | None  # that holds the whole model; None until it is downloaded

    @property
    def is_distilled(self) -> bool | None:
        """Whether it draws in a few steps; None if neither its index nor a known checkpoint of its name tells."""
        known = (each.is_distilled for each in KNOWN_MODELS if each.family is self.family and each.is_named(self.name))
        return bool(self.index["is_distilled"]) if "is_distilled" in self.index else next(known, None)

    @property
    def weights(self) -> dict[str, Weights]:
        """By part, once it is on disk."""
        found = {part: weights_in(self.folder / part) for part in weighted_parts(self.index) if self.folder}
        return {part: weights for part, weights in found.items() if weights}

    @property
    def needs_fp16(self) -> bool:
        """Whether it is a SANA that was trained in fp16, and so relies on that precision's clamp."""
        if self.family is not SANA or "bf16" in self.name.lower():
            return False
        if FP16_SANA.match(self.name) or not self.folder or not (weights := self.weights.get("transformer")):
            return bool(FP16_SANA.match(self.name))
        stored = {tensor["dtype"] for tensor in read_header(self.folder / "transformer" / weights.files[0])[0].values()}
        return "F16" in stored or ("BF16" not in stored and any(self.folder.glob("transformer/*.fp16*.safetensors")))


def find_model(model_id: str) -> ModelSource:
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
    faults = (fault_of(index_file.parent / name, name in weighted_parts(index)) for name in dict(parts))
    fault = next(filter(None, faults), None)
    if is_folder and fault:
        raise InputError(f"cannot load the model {model_id}: {fault}. Download or copy that part again")
    # In the hub's cache a model is <repository>/snapshots/<commit>.
    name = path.parent.parent.name.split("--")[-1] if path.parent.name == "snapshots" else path.absolute().name
    return ModelSource(FAMILIES[pipeline], name, index, None if fault else index_file.parent)


def fetch_model(model_id: str, on_bytes: OnBytes | None = None) -> ModelSource:
    """As `find_model`, with its folder. The hub is asked only for a model that is not whole on disk.

    A modular pipeline's folder may then still lack parts, which its index takes from another repository.
    """
    if (source := find_model(model_id)).folder:
        return source
    if model_id in BUILT_IN:
        return replace(source, folder=assembly.assemble(BUILT_IN[model_id].parts, on_bytes))
    listing = hub.list_files(model_id)
    index_file = listing.index()
    download_files(listing, listing.needed(find_model(model_id).index), on_bytes)
    source = find_model(model_id)
    for part in (part for part, entry in source.index.items() if _libraries(entry)):
        is_borrowed = len(source.index[part]) == 3 and part != "transformer" and not (index_file.parent / part).exists()
        if not is_borrowed and (fault := fault_of(index_file.parent / part, part in weighted_parts(source.index))):
            raise InputError(f"cannot load the model {model_id}: {fault}")
    return replace(source, folder=index_file.parent)


def weighted_parts(index: dict[str, Any]) -> list[str]:
    """The parts that have weights."""
    kinds = "transformer", "vae", "text_encoder", "text_conditioner", "image_encoder"
    return [part for part, entry in index.items() if part.startswith(kinds) and _libraries(entry)]


def fingerprint(model_id: str) -> str:
    """Changes when the model's files do, and costs no reading of them."""
    if model_id in BUILT_IN:
        folder = BUILT_IN[model_id].parts
    else:
        folder = (_cached_index(model_id) or index_in(Path(model_id))).parent
    paths = sorted(folder.glob("*/*.*")) if os.path.isfile(index_in(folder)) else []  # noqa: PTH113 (never raises)
    files = {file: file.stat() for file in paths if os.path.isfile(file)}  # noqa: PTH113
    return repr([model_id, *((file.name, stat.st_size, stat.st_mtime_ns) for file, stat in files.items())])


def built_in_folder(model_id: str) -> Path:
    """A built-in model as a stock diffusers folder. Its text encoder is fetched if need be. Raises `InputError`."""
    if not (model := BUILT_IN.get(model_id)):
        raise InputError(f"there is no built-in model {model_id!r}: give {' or '.join(BUILT_IN)}")
    return assembly.assemble(model.parts) if model.needs_encoder else model.parts


def lacks_encoder(model_id: str) -> bool:
    """Whether it is a built-in model whose text encoder is still to be downloaded."""
    model = BUILT_IN.get(model_id)
    return bool(model and model.needs_encoder and assembly.needs_download(model.parts))


def source_at_hand(model_id: str) -> ModelSource | None:
    """As `find_model`, but with no network and no error."""
    try:
        return None if hub.is_hub_id(model_id) and not _cached_index(model_id) else find_model(model_id)
    except InputError:
        return None


def family_at_hand(model_id: str) -> Family | None:
    """Of a known checkpoint, or of one on disk."""
    found = next((each for each in KNOWN_MODELS if each.id == model_id), None) or source_at_hand(model_id)
    return found.family if found else None


def index_in(folder: Path) -> Path:
    """The file that names the folder's pipeline, or where it should be."""
    return next(filter(os.path.isfile, (folder / name for name in INDEXES)), folder / INDEX)


def _built_in_source(model: BuiltIn) -> ModelSource:
    index = json.loads((model.parts / INDEX).read_bytes())
    folder = assembly.assembled_folder(model.parts) if model.needs_encoder else model.parts
    is_whole = not model.needs_encoder or assembly.is_assembled(model.parts)
    return ModelSource(FAMILIES[index["_class_name"]], model.id, index, folder if is_whole else None)


def _libraries(entry: object) -> list[str]:
    """Those that a part of the index would import. A modular index names one again, in the part's own table."""
    match entry:
        case [library, _, {"type_hint": [hinted, _]}]:
            return [str(name) for name in (library, hinted) if name]
        case [str(library), *_]:
            return [library]
    return []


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
