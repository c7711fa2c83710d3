"""Joins a model's own parts with the hub's text encoder, into a stock pipeline folder in the cache. No torch."""

import hashlib
import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from engine.errors import InputError
from engine.files import cache_home
from engine.models import hub
from engine.models.download import OnBytes, download_files
from engine.models.registry import ENCODER, ENCODER_FILES

START_TOKEN = "<|endoftext|>"
PLACES = {name: f"{'tokenizer' if name.startswith('tokenizer') else 'text_encoder'}/{name}" for name in ENCODER_FILES}


def assemble(parts: Path, on_bytes: OnBytes | None = None) -> Path:
    """The whole pipeline, for a folder that lacks only the tokenizer and the text encoder. Raises `InputError`.

    Only files that the hub's cache lacks are downloaded. Each file is renamed into place, and has the same content
    whoever writes it, so processes need no lock, and a folder that has lost files is made whole again.
    """
    folder = assembled_folder(parts)
    if is_assembled(parts):
        return folder
    download_files(hub.ENCODER_LISTING, ENCODER_FILES, on_bytes)
    fetched = {name: hub.cached(ENCODER, name) or hub.fetch(ENCODER, name) for name in ENCODER_FILES}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".", dir=folder.parent) as draft:
            _write(Path(draft), parts, fetched)
            for name in _all_files(parts):
                (folder / name).parent.mkdir(exist_ok=True)
                Path(draft, name).replace(folder / name)
    except OSError as error:
        raise InputError(f"cannot keep a model in {folder}: {error.strerror}; set PHRASEBENCH_HOME") from None
    return folder


def assembled_folder(parts: Path) -> Path:
    """Named by the parts' content, so that other weights get another folder."""
    digest = hashlib.sha256()
    for name in _own_files(parts):
        digest.update((parts / name).read_bytes())
    return cache_home() / "models" / f"{parts.name}-{digest.hexdigest()[:12]}"


def is_assembled(parts: Path) -> bool:
    """False also once the hub's cache has lost the weights that the folder links to."""
    folder = assembled_folder(parts)
    return all(os.path.isfile(folder / name) for name in _all_files(parts))  # noqa: PTH113 (never raises)


def needs_download(parts: Path) -> bool:
    return not is_assembled(parts) and not all(hub.cached(ENCODER, name) for name in ENCODER_FILES)


def _own_files(parts: Path) -> list[str]:
    return [*sorted(str(file.relative_to(parts)) for file in parts.glob("*/*") if file.is_file()), hub.INDEX]


def _all_files(parts: Path) -> list[str]:
    """The index comes last, as it is what makes a folder a pipeline."""
    return [*PLACES.values(), *_own_files(parts)]


def _write(folder: Path, parts: Path, fetched: Mapping[str, Path]) -> None:
    from tokenizers import Tokenizer
    from tokenizers.processors import TemplateProcessing

    for name in _all_files(parts):
        (folder / name).parent.mkdir(exist_ok=True)
    for name in _own_files(parts):
        shutil.copyfile(parts / name, folder / name)
    places = {name: folder / place for name, place in PLACES.items()}
    places["model.safetensors"].symlink_to(fetched["model.safetensors"].resolve())

    # A causal encoder's first token loses its sense, so a start token takes that place.
    tokenizer = Tokenizer.from_file(str(fetched["tokenizer.json"]))
    start = START_TOKEN, tokenizer.token_to_id(START_TOKEN)
    tokenizer.post_processor = TemplateProcessing(f"{START_TOKEN} $A", special_tokens=[start])
    places["tokenizer.json"].write_text(tokenizer.to_str(), encoding="utf-8")

    # Without the second, a stock pipeline would load the encoder in bf16, beside a transformer in fp32.
    changes = {"tokenizer_config.json": {"padding_side": "right"}, "config.json": {"torch_dtype": "float32"}}
    for name, changed in changes.items():
        places[name].write_text(json.dumps(json.loads(fetched[name].read_bytes()) | changed), encoding="utf-8")
