"""The GPUs of this machine, as NVIDIA's driver tells of them. This needs no torch, and takes no GPU memory."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import takewhile

from engine.errors import InputError

CPU = "cpu"  # the runner of all that is not an NVIDIA GPU
SPARE = "spare"  # the one that serves the built-in models' errands while that is training


@dataclass(frozen=True, slots=True)
class Gpu:
    id: str  # as CUDA_VISIBLE_DEVICES names it
    name: str
    used: int  # bytes, by all processes
    total: int
    load: float  # from 0 to 1


@cache
def gpu_count() -> int:
    """All that the machine has, visible or not."""
    import pynvml

    try:
        pynvml.nvmlInit()
        return int(pynvml.nvmlDeviceGetCount())
    except pynvml.NVMLError:  # there is no driver
        return 0


def visible_gpus() -> list[str]:
    """The ids of cuda:0, cuda:1 and so on. As for CUDA, the list ends at the first that names no GPU."""
    indices = [str(index) for index in range(gpu_count())]
    if not indices or (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return indices
    return list(takewhile(lambda gpu: gpu in indices or _is_uuid(gpu), map(str.strip, listed.split(","))))


def read_gpus() -> list[Gpu]:
    """The memory and load of each visible GPU that tells them."""
    import pynvml

    gpus = []
    for gpu in visible_gpus():
        with suppress(pynvml.NVMLError):
            card = (
                pynvml.nvmlDeviceGetHandleByUUID(gpu) if _is_uuid(gpu) else pynvml.nvmlDeviceGetHandleByIndex(int(gpu))
            )
            memory, load = pynvml.nvmlDeviceGetMemoryInfo(card), pynvml.nvmlDeviceGetUtilizationRates(card).gpu
            gpus.append(Gpu(gpu, pynvml.nvmlDeviceGetName(card), memory.used, memory.total, load / 100))
    return gpus


def place(device: str | None) -> tuple[list[str], str]:
    """The runners that may take work for `device`, best first, and what they call it: each sees only its own GPU."""
    kind, _, index = (device or "auto").partition(":")
    gpus = visible_gpus() if kind in ("auto", "cuda") else []
    if kind == "cuda" and gpu_count() and int(index or 0) >= len(gpus):
        raise InputError(f"the device {device} cannot be used: {len(gpus)} of this machine's GPUs are visible")
    if not gpus:
        return [CPU], device or "auto"
    if index:
        return [gpus[int(index)]], kind
    free = {gpu.id: gpu.total - gpu.used for gpu in read_gpus()}
    return sorted(gpus, key=lambda gpu: -free.get(gpu, 0)), kind


def visibility(runner: str) -> dict[str, str]:
    """What a runner's environment needs so that it sees its own GPU alone."""
    return {"CUDA_VISIBLE_DEVICES": "" if runner in (CPU, SPARE) else runner} if gpu_count() else {}


def _is_uuid(gpu: str) -> bool:
    return gpu.startswith(("GPU-", "MIG-"))
