"""What the hub has of a model, and what to do when it will not give it. No torch."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.errors import InputError, first_line
from engine.models.parts import needed_among
from engine.models.registry import BUILT_IN, ENCODER, ENCODER_FILES, ENCODER_SIZE

INDEX = "model_index.json"
INDEXES = INDEX, "modular_model_index.json"
CHOICES = f"give {', '.join(BUILT_IN)}, a diffusers folder, or a hub id from `phrasebench models`"
PATIENCE = 10  # seconds


@dataclass(frozen=True)
class Listing:
    model_id: str
    revision: str | None
    sizes: Mapping[str, int]  # of each file, in bytes

    def index(self) -> Path:
        """Fetches the file that names the pipeline."""
        if not (name := next((name for name in INDEXES if name in self.sizes), None)):
            raise InputError(
                f"the model {self.model_id} has no {INDEX}, so it holds single-file checkpoints, a LoRA or a part: "
                'give the repository in diffusers\' layout, whose name often ends in "diffusers"'
            )
        return fetch(self.model_id, name)

    def needed(self, index: Mapping[str, Any]) -> dict[str, int]:
        return {name: self.sizes[name] for name in needed_files(self.sizes, index)}

    def missing(self, names: Iterable[str]) -> dict[str, int]:
        """Those of the files that the cache lacks."""
        return {name: self.sizes[name] for name in names if not cached(self.model_id, name, self.revision)}


ENCODER_LISTING = Listing(ENCODER, None, ENCODER_FILES)


def is_hub_id(model_id: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", model_id, re.ASCII)) and not os.path.lexists(model_id)


def list_files(model_id: str) -> Listing:
    from huggingface_hub import model_info

    try:
        info = model_info(model_id, files_metadata=True, timeout=PATIENCE)
    except Exception as error:
        raise explained(error, model_id) from None
    return Listing(model_id, info.sha, {file.rfilename: file.size or 0 for file in info.siblings or ()})


def fetch(model_id: str, name: str, revision: str | None = None) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model_id, name, revision=revision))
    except Exception as error:  # the hub's client raises many unrelated types
        raise explained(error, model_id) from None


def needed_files(names: Collection[str], index: Mapping[str, Any]) -> list[str]:
    """Of a repository's files, those of the parts that its index names.

    Weights come last, so that a model whose weights are all there has its other files too.
    """
    parts = [part for part, entry in index.items() if isinstance(entry, list) and entry and entry[0]]
    files = {part: [name.removeprefix(f"{part}/") for name in names if name.startswith(f"{part}/")] for part in parts}
    needed = (f"{part}/{name}" for part in parts for name in needed_among(files[part]))
    return sorted(needed, key=lambda name: name.endswith(".safetensors"))


def cached(model_id: str, name: str, revision: str | None = None) -> Path | None:
    """A file in the hub client's cache. This asks no network."""
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    try:
        found = try_to_load_from_cache(model_id, name, revision=revision)
    except (HFValidationError, OSError):
        return None
    return Path(found) if isinstance(found, str) else None


def cache_folder() -> Path:
    from huggingface_hub.constants import HF_HUB_CACHE

    return Path(HF_HUB_CACHE)


def explained(error: BaseException, model_id: str) -> InputError:
    """An error of the hub's client, as what the user can do about it."""
    from huggingface_hub import constants, errors

    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError | TimeoutError):
        return InputError(f"cannot keep the model {model_id} in {cache_folder()}: {error.strerror}; set HF_HUB_CACHE")
    if model_id == ENCODER:  # which the user did not name, and cannot replace by a folder
        is_offline = isinstance(error, errors.OfflineModeIsEnabled) or constants.HF_HUB_OFFLINE
        cause = "HF_HUB_OFFLINE is set: unset it" if is_offline else f"{first_line(error)[:160]}: check the network"
        return InputError(
            f"cannot get this model's text encoder, {ENCODER} ({ENCODER_SIZE}, fetched once). {cause}, or copy "
            f"it from another machine's hub cache to {cache_folder()}"
        )
    status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
    log_in = "log in with `hf auth login`, or set HF_TOKEN"
    if isinstance(error, errors.GatedRepoError) or status == 403:
        page = f"https://huggingface.co/{model_id}"
        return InputError(f"the model {model_id} is gated: accept its terms at {page}, and {log_in}")
    if isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
        return InputError(f"there is no model {model_id!r} here or on the hub: {CHOICES}; for a private one, {log_in}")
    if status == 401:
        return InputError(f"the hub refuses your token for the model {model_id}: {log_in}")
    if isinstance(error, errors.OfflineModeIsEnabled):
        return InputError(f"there is no model {model_id!r} on disk, and HF_HUB_OFFLINE is set: unset it to download")
    return InputError(
        f"cannot get the model {model_id} from the hub ({first_line(error)[:160]}): check the network, or run "
        f"`hf download {model_id} --local-dir DIR` elsewhere and give that folder"
    )
