"""Whether a model fits this machine, told before anything is downloaded or loaded. No torch.

Memory counts whole, used or not, since a busy card may be free by the time that a job runs.
"""

import os
import shutil
from dataclasses import dataclass, replace
from typing import Self

from engine.errors import InputError
from engine.language import read_phrase
from engine.models import hub
from engine.models.catalog import find_model, lacks_encoder
from engine.models.known import KNOWN_MODELS
from engine.models.memory.host import host_memory
from engine.models.memory.size import QUANTIZED, Size, gib
from engine.models.registry import BUILT_IN, ENCODER, ENCODER_FILES
from engine.recipe import DEFAULT_MODEL, Recipe

SMALL_SIDE = 512


@dataclass(frozen=True)
class MemoryBudget:
    """In bytes."""

    card: float | None  # None: the work is the CPU's
    host: int

    @classmethod
    def with_card(cls, card: float | None) -> Self:
        return cls(card, host_memory())

    def shortage(self, size: Size, quantize: str | None, pixels: int | None) -> str | None:
        """Why it cannot run."""
        if self.card and (need := size.least_on_card(quantize, pixels)) > self.card:
            return f"needs over {gib(need)} on the card, which has {gib(self.card)}"
        if (need := size.least_on_host(quantize, bool(self.card), pixels)) > self.host:
            where = "" if self.card else " to run without a CUDA card"
            return f"needs over {gib(need)} of memory{where}, and this machine has {gib(self.host)}"
        return None

    def is_ample(self, size: Size, quantize: str | None, pixels: int | None = None) -> bool:
        on_device, on_host = size.ample_on_card(quantize, pixels), size.least_on_host(quantize, bool(self.card))
        if self.card:
            return on_device <= self.card and on_host <= self.host
        passes = on_device - size.least_on_card(quantize, 0)
        return on_host + 2 * passes <= self.host  # in fp32

    def remedies(self, size: Size, pixels: int | None) -> list[str]:
        """The least changes of a recipe with which the model should fit."""
        small = f"height and width = {SMALL_SIDE} under [pipeline]"
        remedies: list[str] = []
        for quantize in (None, *QUANTIZED):
            setting = [f'quantize = "{quantize}" under [model]'] if quantize else []
            if self.is_ample(size, quantize, pixels):
                return [*remedies, *setting]
            if not remedies and self.is_ample(size, quantize, SMALL_SIDE**2):
                remedies.append(" with ".join([*setting, small]))
        return remedies


def refuse_too_large(recipe: Recipe, budget: MemoryBudget, is_training: bool, scorer: int = 0) -> None:
    """Raises `InputError` if the model cannot fit the budget or the disk. `scorer` is a count of weights."""
    if (model_id := recipe.model.id) in BUILT_IN:  # these fit any machine's memory
        if lacks_encoder(model_id):
            hub.list_files(ENCODER)  # so that a hub out of reach refuses the job, and does not fail it
            _refuse_without_disk(model_id, sum(hub.ENCODER_LISTING.missing(ENCODER_FILES).values()))
        return
    source, download = find_model(model_id), 0
    if folder := source.folder:
        sizes = {
            f"{file.parent.name}/{file.name}": file.stat().st_size for file in folder.glob("*/*") if file.is_file()
        }
    else:
        listing = hub.list_files(model_id)
        sizes = listing.needed(source.index)
        download = sum(listing.missing(sizes).values())
    size = Size.of_files(source.family, sizes)
    pixels = _pixels(recipe, size) if is_training else 0
    decodes = is_training and any(rule.needs_pictures for rule in read_phrase(recipe.phrase).rules)
    size = replace(size, decodes=decodes, scorer=scorer)
    if shortage := budget.shortage(size, recipe.model.quantize, pixels):
        smaller = [
            each
            for each in KNOWN_MODELS
            if each.id != model_id
            and budget.is_ample(replace(Size.of_known(each), decodes=size.decodes, scorer=scorer), None)
        ]
        largest = max(smaller, key=lambda each: each.transformer, default=None)
        ways = [*budget.remedies(size, pixels), f"the model {largest.id if largest else DEFAULT_MODEL}"]
        raise InputError(f"the model {model_id} {shortage}. What would fit: {'; or '.join(ways)}")
    _refuse_without_disk(model_id, download)


def _refuse_without_disk(model_id: str, download: int) -> None:
    if download and download > (free := _free_disk()):
        raise InputError(
            f"the model {model_id} needs {gib(download)} more on disk, and {hub.cache_folder()} has {gib(free)} free. "
            "Make room, or set HF_HUB_CACHE to a folder on a larger disk"
        )


def _pixels(recipe: Recipe, size: Size) -> int:
    """Checkpoints of one build may differ in their default size; for an unknown one, the least counts."""
    builds = [each.side for each in KNOWN_MODELS if size.shape and each.transformer == size.shape.transformer]
    own = [each.side for each in KNOWN_MODELS if each.id == recipe.model.id]
    side = min(own or builds, default=0)
    return (recipe.pipeline.height or side) * (recipe.pipeline.width or side)


def _free_disk() -> int:
    cache = hub.cache_folder().absolute()
    return shutil.disk_usage(next(filter(os.path.isdir, (cache, *cache.parents)))).free
