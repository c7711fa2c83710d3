"""The GPUs of this machine, as NVIDIA's driver tells of them. This needs no torch, and takes no GPU memory.

A GPU is known by its UUID, as the driver numbers cards by their slots and CUDA puts the fastest first.
"""

import math
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from typing import Any

from engine.errors import InputError

CPU = "cpu"  # the runner of all that is not an NVIDIA GPU
SPARE = "spare"  # the one that serves the built-in models' requests while that is training

# In a process of its own, since one that has started CUDA cannot fork, nor change which cards it sees.
LIST_IN_CUDA_ORDER = """
import ctypes, uuid
cuda, count, card, name = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(16)
cuda.cuInit(0), cuda.cuDeviceGetCount(ctypes.byref(count))
for index in range(count.value):
    cuda.cuDeviceGet(ctypes.byref(card), index), cuda.cuDeviceGetUuid(name, card)
    print(f"GPU-{uuid.UUID(bytes=name.raw)}")
"""


@dataclass(frozen=True, slots=True)
class Gpu:
    id: str  # as CUDA_VISIBLE_DEVICES names it
    name: str
    used: int  # bytes, by all processes
    total: int
    load: float | None  # from 0 to 1; a MIG device has no such figure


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
    """The UUIDs of cuda:0, cuda:1 and so on. As for CUDA, the list ends at the first entry that names no GPU."""
    cards = _cards() if gpu_count() else {}
    if not cards or (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return [device for devices in cards.values() for device in devices]

    def named(entry: str) -> str:
        if entry.startswith("MIG-"):
            return entry
        is_uuid = entry.startswith("GPU-")  # which may be cut short
        found = [card for n, card in enumerate(cards) if (card.startswith(entry) if is_uuid else entry == str(n))]
        return cards[found[0]][0] if len(found) == 1 else ""

    return list(takewhile(bool, (named(entry.strip()) for entry in listed.split(","))))


def read_gpus() -> list[Gpu]:
    """The memory and load of each visible GPU that tells its memory."""
    import pynvml

    gpus = []
    for gpu in visible_gpus():
        with suppress(pynvml.NVMLError):
            card = pynvml.nvmlDeviceGetHandleByUUID(gpu)
            memory, rates = pynvml.nvmlDeviceGetMemoryInfo(card), _if_told(pynvml.nvmlDeviceGetUtilizationRates, card)
            gpus.append(Gpu(gpu, pynvml.nvmlDeviceGetName(card), memory.used, memory.total, rates and rates.gpu / 100))
    return gpus


def chosen(device: str | None) -> str:
    """Where a GPU is visible, the default is CUDA: if torch cannot use it, work must fail, and not crawl on the CPU."""
    return device if device and device != "auto" else "cuda" if visible_gpus() else "auto"


def card_memory(device: str | None) -> float | None:
    """The bytes of the largest card that `device` may mean; None for the CPU, and infinite if the driver is silent."""
    kind, _, index = chosen(device).partition(":")
    if kind != "cuda":
        return None
    totals = {gpu.id: gpu.total for gpu in read_gpus()}
    cards = visible_gpus()[int(index) :][:1] if index else list(totals)
    return max((totals.get(each, math.inf) for each in cards), default=math.inf)


def place(device: str | None) -> tuple[list[str], str]:
    """The runners that may take work for `device`, best first, and what they call it: each sees only its own GPU."""
    kind, _, index = chosen(device).partition(":")
    gpus = visible_gpus() if kind == "cuda" else []
    if kind == "cuda" and gpu_count() and int(index or 0) >= len(gpus):
        raise InputError(f"the device {device} cannot be used: {len(gpus)} of this machine's GPUs are visible")
    if not gpus:
        return [CPU], chosen(device)
    if index:
        return [gpus[int(index)]], kind
    free = {gpu.id: gpu.total - gpu.used for gpu in read_gpus()}
    return sorted(gpus, key=lambda gpu: -free.get(gpu, 0)), kind


def visibility(runner: str) -> dict[str, str]:
    """What a runner's environment needs so that it sees its own GPU alone."""
    return {"CUDA_VISIBLE_DEVICES": "" if runner in (CPU, SPARE) else runner} if gpu_count() else {}


@cache
def _cards() -> dict[str, list[str]]:
    """In CUDA's order, each with its MIG devices, or else with itself."""
    import pynvml

    handles = (_if_told(pynvml.nvmlDeviceGetHandleByIndex, index) for index in range(gpu_count()))
    cards = {pynvml.nvmlDeviceGetUUID(card): card for card in handles if card is not None}
    are_alike = len(set(map(pynvml.nvmlDeviceGetName, cards.values()))) < 2  # and then the orders are the same
    order = [] if are_alike or os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID" else _cuda_order()
    return {uuid: list(_mig_devices(cards[uuid])) or [uuid] for uuid in (*order, *cards) if uuid in cards}


def _cuda_order() -> list[str]:
    """Empty where CUDA does not work."""
    environment = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
    command = [sys.executable, "-I", "-S", "-c", LIST_IN_CUDA_ORDER]
    with suppress(subprocess.TimeoutExpired):
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60).stdout.split()
    return []


def _mig_devices(card: object) -> Iterator[str]:
    import pynvml

    if _if_told(pynvml.nvmlDeviceGetUtilizationRates, card):  # which a card in MIG mode does not tell
        return
    for index in range(_if_told(pynvml.nvmlDeviceGetMaxMigDeviceCount, card) or 0):
        if (device := _if_told(pynvml.nvmlDeviceGetMigDeviceHandleByIndex, card, index)) is not None:
            yield pynvml.nvmlDeviceGetUUID(device)


def _if_told(query: Callable[..., Any], *arguments: object) -> Any:
    import pynvml

    with suppress(pynvml.NVMLError):
        return query(*arguments)
    return None
