"""The files of a model's parts: which to load, whether they are whole, and what they hold. No torch."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple

VARIANTS = None, "bf16", "fp16", "fp32"  # in the order of choice
SAMPLE = 1 << 16  # bytes of each tensor that go into a digest
VOCABULARIES = "tokenizer.json", "*.model", "vocab.*"

# Shards have had their variant both before and after their number.
_WEIGHTS = re.compile(r"(?:diffusion_pytorch_)?model(?:\.(\w+))?(?:-(\d+)-of-(\d+))?(?:\.(\w+))?\.safetensors")
_SETTINGS = re.compile(r"[^./]+\.(json|txt|model|jinja)")


class Weights(NamedTuple):
    """One whole copy of a part's weights."""

    variant: str | None
    files: list[str]
    listing: str | None  # the index of the shards, if they are such


def copies_among(names: Collection[str]) -> list[Weights]:
    """Those that a part's file names begin, best first. Some of their files may be missing."""
    copies = {}
    for name in sorted(names):
        if (match := _WEIGHTS.fullmatch(name)) and (variant := match[1] or match[4]) in VARIANTS:
            shards, stem = int(match[3] or 0), re.split("[.-]", name)[0]
            files = [name.replace(f"-{match[2]}-", f"-{n + 1:0{len(match[2])}}-") for n in range(min(shards, 999))]
            index = ".".join(filter(None, [stem, "safetensors.index", variant, "json"])) if shards else None
            # Of both forms, diffusers takes the shards and transformers the single file.
            order = VARIANTS.index(variant), bool(shards) == (stem == "model")
            copies[order] = Weights(variant, files or [name], index)
    return [copies[order] for order in sorted(copies)]


def needed_among(names: Collection[str]) -> list[str]:
    """Of a part's files on the hub: its settings, and then one copy of its weights."""
    whole = (copy for copy in copies_among(names) if set(copy.files) <= set(names))
    _, files, index = next(whole, Weights(None, [], None))
    return [*filter(_SETTINGS.fullmatch, names), *filter(names.__contains__, [index or ""]), *files]


def weights_in(folder: Path) -> Weights | None:
    """The best copy that is whole: a clone often leaves those that it does not need as pointers."""
    return next((copy for copy in copies_among(_names(folder)) if not _fault_of_copy(folder, copy)), None)


def fault_of(folder: Path, has_weights: bool) -> str | None:
    """What an unfinished download or copy leaves, told from the files' names and headers alone."""
    if not os.path.isdir(folder):  # noqa: PTH112 (never raises)
        return f"its folder {folder.name} is missing"
    names = _names(folder)
    if "tokenizer" in folder.name and not any(any(folder.glob(pattern)) for pattern in VOCABULARIES):
        return f"its {folder.name} has no vocabulary, such as tokenizer.json"
    if not has_weights:
        return None if any(name.endswith("config.json") for name in names) else f"its {folder.name} has no config file"
    if not (copies := copies_among(names)):
        return f"its {folder.name} has no .safetensors file of weights; .bin files are not read, as they can run code"
    if not weights_in(folder):
        return _fault_of_copy(folder, copies[0])
    return None if "config.json" in names else f"{folder.name}/config.json is missing"


def read_header(file: Path) -> tuple[dict[str, Any], int]:
    """Each tensor's `dtype` and `data_offsets`, and where those begin. Raises `ValueError` unless the file is whole."""
    size = file.stat().st_size
    with file.open("rb") as stream:
        start = 8 + int.from_bytes(stream.read(8), "little")
        header = json.loads(stream.read(start - 8)) if start <= min(size, 10**8) else {}
    header.pop("__metadata__", None)
    if start + max((tensor["data_offsets"][1] for tensor in header.values()), default=0) != size:
        raise ValueError("it is not as long as its header says")
    return header, start


def digest_of(folders: Iterable[Path]) -> str:
    """Tells one model from another, wherever it lies, from its settings and the start of every tensor."""
    digest = hashlib.sha256()
    for folder in folders:
        for name in sorted(filter(_SETTINGS.fullmatch, _names(folder))):
            digest.update((folder / name).read_bytes())
        for name in weights.files if (weights := weights_in(folder)) else ():
            header, start = read_header(folder / name)
            with (folder / name).open("rb", buffering=0) as stream:
                for first, end in (header[key]["data_offsets"] for key in sorted(header)):
                    digest.update(os.pread(stream.fileno(), min(end - first, SAMPLE), start + first))
    return digest.hexdigest()


def _names(folder: Path) -> set[str]:
    return {file.name for file in folder.glob("[!.]*") if os.path.isfile(file)}  # noqa: PTH113 (never raises)


def _fault_of_copy(folder: Path, copy: Weights) -> str | None:
    for name in (*copy.files, *filter(None, [copy.listing])):
        try:
            read_header(folder / name) if name in copy.files else (folder / name).stat()
        except FileNotFoundError:
            return f"{folder.name}/{name} is missing"
        except OSError as error:
            return f"{folder.name}/{name} cannot be read ({error.strerror})"
        except (ValueError, LookupError, TypeError, AttributeError):
            return f"{folder.name}/{name} is damaged or only partly downloaded"
    return None
