"""`checkpoint.safetensors`: all that a run needs to go on bit for bit.

The file holds the tensors, and in its header the rest as JSON. The keys below are the format: to change one, raise
`VERSION` and add a migration.
"""

import json
import math
from pathlib import Path
from typing import Any, TypedDict, cast

import torch
from safetensors.torch import save
from torch import Tensor

from engine.errors import InputError
from engine.files import replacing
from engine.runs import CHECKPOINT, open_checkpoint
from engine.sampling import TrajectoryState

VERSION = 2
EVERY = 5.0  # seconds between checkpoints, or more where they are slow to write


class RolloutState(TypedDict):
    augmentation: int  # its place in the training context's list
    end: int
    trajectory: TrajectoryState
    fills: list[int]  # the augmentations that fill {random_prompt}


class RetentionState(TypedDict):
    odds: list[tuple[str, float]]  # as pairs, since their order decides what is drawn
    synonyms: list[tuple[str, str]]
    asked: list[str]
    weight: Tensor


class ContextState(TypedDict):
    rng: list[Any]
    noise_rng: Tensor
    eta_scale: float
    retention: RetentionState


class TrainerState(TypedDict):
    mask: Tensor | None
    moments: dict[str, Tensor]  # Adam's
    lr: float
    context: ContextState | None  # None: it starts afresh
    rollouts: dict[str, list[RolloutState]]  # by kind of loss; a kind that is left out starts afresh


class StopperState(TypedDict):
    next_probe: int
    gain_step: int
    kept_step: int
    least: float
    least_at_gain: float
    share_done: float


class LoopState(TypedDict):
    steps: int
    ending: str | None
    error_ratio: float
    searched_step: int
    adapter: Tensor
    kept: Tensor
    rejected: Tensor | None
    stopper: StopperState
    trainer: TrainerState


class SetupState(TypedDict):
    targets: str | None  # the adapter's modules; None for those of format 1
    is_fp32: bool
    # The last bits of a result depend on the rest of its batch, so a resumed run repeats these batches.
    encoded: list[list[str]]
    examined: list[list[str]]
    drawn: list[list[str]]


class Checkpoint(TypedDict):
    version: int
    recipe: dict[str, Any]
    digests: dict[str, str]
    threads: int
    seconds: float
    setup: SetupState
    loop: LoopState


def save_checkpoint(folder: Path, checkpoint: Checkpoint) -> None:
    tensors: dict[str, Tensor] = {}

    def reference(tensor: Tensor) -> dict[str, object]:
        tensors[key := str(len(tensors))] = tensor.detach().to("cpu", copy=True).contiguous()
        return {"tensor": key, "on_device": not tensor.is_cpu}

    header = {"step": str(checkpoint["loop"]["steps"]), "state": json.dumps(checkpoint, default=reference)}
    with replacing(folder / CHECKPOINT) as draft:
        draft.write_bytes(save(tensors, header))


def load_checkpoint(folder: Path, device: torch.device) -> Checkpoint | None:
    """None if the folder has none. Raises `InputError`."""
    if not (folder / CHECKPOINT).exists():
        return None
    with open_checkpoint(folder, "pt") as file:

        def dereference(node: dict[str, Any]) -> Any:
            if node.keys() != {"tensor", "on_device"}:
                return node
            return file.get_tensor(node["tensor"]).to(device if node["on_device"] else "cpu", copy=True)

        stored = json.loads(file.metadata()["state"], object_hook=dereference)
        if "version" not in stored:
            if stored["fitting"]["ending"] and not stored["fitting"]["stopper"]["kept_step"]:
                raise InputError(f"{folder / CHECKPOINT} holds no trained adapter; delete it to start over")
            return _from_format_1(stored)
        if stored["version"] != VERSION:
            raise InputError(f"{folder / CHECKPOINT} is from a later Phrasebench: upgrade to resume it")
        return cast(Checkpoint, stored)


def _from_format_1(stored: dict[str, Any]) -> Checkpoint:
    """Keeps the adapter, the step and the optimiser. Its rollouts and scores were those of another method."""
    loop = stored["fitting"]
    stopper, trainer = loop["stopper"], loop["trainer"]
    return Checkpoint(
        version=VERSION,
        recipe=stored["recipe"],
        digests=stored["digests"],
        threads=stored["threads"],
        seconds=stored["seconds"],
        setup=SetupState(targets=loop.get("targets"), is_fp32=False, encoded=[], examined=[], drawn=[]),
        loop=LoopState(
            steps=loop["steps"],
            ending=loop["ending"],
            error_ratio=1.0 if loop["is_sound"] else math.inf,
            searched_step=0,
            adapter=loop["adapter"],
            kept=loop["kept"],
            rejected=None,
            stopper=StopperState(
                next_probe=stopper["_next_probe"],
                gain_step=stopper["_gain_step"],
                kept_step=stopper["kept_step"],
                least=math.inf,
                least_at_gain=math.inf,
                share_done=stopper["_share_done"],
            ),
            trainer=TrainerState(
                mask=trainer["focus"], moments=trainer["moments"], lr=trainer["rate"], context=None, rollouts={}
            ),
        ),
    )
