"""The memory that this process may use: its machine's, or less in a container or a Slurm job."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def host_memory() -> int:
    """In bytes, with swap."""
    import psutil

    limits = [*_limits("memory.max"), *_limits("memory.limit_in_bytes")]
    with suppress(KeyError, ValueError):  # 0 asks for the whole node
        limits += filter(None, [int(os.environ["SLURM_MEM_PER_NODE"]) << 20])
    swap = min([psutil.swap_memory().total, *_limits("memory.swap.max")])
    return int(min([psutil.virtual_memory().total, *limits]) + swap)


def _limits(name: str) -> Iterator[int]:
    """Of this process's control group, and of each above it."""
    with suppress(OSError):
        for line in OWN_GROUPS.read_text(encoding="utf-8").splitlines():
            _, controller, path = line.split(":", 2)  # version 2 names no controller
            for level in (Path(path), *Path(path).parents) if controller in ("", "memory") else ():
                with suppress(OSError, ValueError):  # no limit reads "max"
                    yield int((GROUPS / controller / level.relative_to("/") / name).read_text(encoding="ascii"))
