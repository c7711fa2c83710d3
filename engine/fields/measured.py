"""The measurements of a model that the measured field reads: a small file for each prompt."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor
from torch.nn.functional import normalize

from engine.fields.geometry import Geometry, words_geometry
from engine.files import cache_home, write_file
from engine.recipe import PipelineSettings
from engine.thresholds import CAUGHT, MEASURED_SHARE, SPREAD

METHOD = 2  # raise it when the features change, so that old measurements are not mixed with new
DEFAULTS = "defaults.json"


class PromptFeatures(NamedTuple):
    """Of one prompt. The first two are sketches: they keep inner products, at a size that no model changes."""

    direction: Tensor  # f(p) − f(∅), at each of a few latents
    gradient: Tensor  # of the adapter, for a fixed change of the velocity
    tokens: Tensor  # as cross-attention receives them
    reader: Tensor  # for a single word, what the closed-form edit that replaces it reads from a token; else no rows


class FeatureCache:
    """`fingerprint` tells one model's weights from another's.

    They are filed under the settings with the model's defaults filled in, which only the loaded model can tell.
    """

    def __init__(self, fingerprint: str, pipeline: PipelineSettings) -> None:
        self._home, self._chosen = cache_home() / "measured" / _digest(METHOD, fingerprint), pipeline
        self._folder: Path | None = None
        with suppress(OSError, ValueError, TypeError):  # nothing was measured yet, or the file is damaged
            self._resolve(json.loads((self._home / DEFAULTS).read_bytes()))

    def learn_defaults(self, defaults: dict[str, Any]) -> None:
        """This comes before any `write`."""
        self._resolve(defaults)
        write_file(self._home / DEFAULTS, json.dumps(defaults).encode())

    def missing(self, prompts: Sequence[str]) -> list[str]:
        """A damaged file counts as none."""
        return [prompt for prompt in prompts if not self._folder or not _is_whole(self._path(prompt))]

    def write(self, prompt: str, measurement: PromptFeatures) -> None:
        write_file(self._path(prompt), save(measurement._asdict()))

    def geometry(self, prompts: Sequence[str]) -> Geometry:
        records = [_read(self._path(prompt)) for prompt in prompts]
        directions, gradients = (torch.stack([record[part] for record in records]) for part in (0, 1))
        assumed, gradients = words_geometry(prompts), normalize(gradients)
        kernel = assumed.kernel.lerp(1 - SPREAD * (1 - gradients @ gradients.T), MEASURED_SHARE)
        # A prompt that holds the word itself goes with it wholly, as a run fits the word in many wordings.
        overlap = assumed.overlap.where(assumed.overlap > 0.5, CAUGHT * _caught(records))
        return Geometry(directions, kernel, overlap)

    def _resolve(self, defaults: dict[str, Any]) -> None:
        self._folder = self._home / _digest(sorted((defaults | self._chosen.model_dump(exclude_none=True)).items()))

    def _path(self, prompt: str) -> Path:
        assert self._folder
        return self._folder / f"{_digest(prompt)}.safetensors"


def _caught(records: Sequence[PromptFeatures]) -> Tensor:
    """How much the closed-form edit on the second prompt finds in the first, beside what it finds in its own."""
    tokens, readers = (torch.cat([record[part] for record in records]) for part in (2, 3))
    token_owners, reader_owners = (
        torch.eye(len(records)).repeat_interleave(torch.tensor([len(record[part]) for record in records]), dim=0)
        for part in (2, 3)
    )
    found = (token_owners.T @ (tokens @ readers.T).square() @ reader_owners).sqrt()
    return (found / found.diagonal().clamp(min=1e-12)).clamp(max=1)


def _is_whole(path: Path) -> bool:
    with suppress(OSError, SafetensorError, TypeError):
        return bool(_read(path))
    return False


def _read(path: Path) -> PromptFeatures:
    return _decode(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=2048)
def _decode(path: Path, written: int) -> PromptFeatures:
    return PromptFeatures(**load(path.read_bytes()))


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
