"""File locks. The system frees one when its holder dies, so they are true to kills, reboots and reused process ids."""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

Lock = IO[bytes]  # held for as long as any process keeps this file open


def take(path: Path, patience: float = 0.0) -> Lock | None:
    """The lock, unless another process holds it for longer than `patience` seconds."""
    file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), "r+b", buffering=0)
    deadline = time.monotonic() + patience
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return file
        if time.monotonic() >= deadline:
            file.close()
            return None
        time.sleep(0.005)


def wait_for(path: Path) -> Lock:
    file = path.open("ab", buffering=0)
    fcntl.flock(file, fcntl.LOCK_EX)
    return file


def is_held(path: Path) -> bool:
    """For an instant, this keeps `take` from the lock."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
