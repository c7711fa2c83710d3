"""Fetches files of a hub repository into the hub client's cache, with progress."""

import io
import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future, wait
from typing import Any

from engine.models import hub

REPORT_SECONDS = 0.5

OnBytes = Callable[[int, int], None]
"""Gets how many bytes have come, and of how many. It may raise, to stop the download."""


def download_files(listing: hub.Listing, names: Collection[str], on_bytes: OnBytes | None = None) -> None:
    """Those of the files that the cache lacks, in order. Raises `InputError`."""
    total, missing = sum(listing.sizes[name] for name in names), listing.missing(names)
    fetched = total - sum(missing.values())
    for name, size in missing.items():

        def report(count: int, before: int = fetched, most: int = size) -> None:
            if on_bytes:
                on_bytes(before + min(count, most), total)

        _fetch(listing.model_id, name, listing.revision, report)
        fetched += size


def _fetch(model_id: str, name: str, revision: str | None, report: Callable[[int], None]) -> None:
    """In a thread of its own, so that this one reports, and can be interrupted, while the network stalls.

    Not by `snapshot_download`: Python waits for its thread pool at exit, so Ctrl+C would hang on a stalled download.
    """
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    outcome: Future[str] = Future()
    bars: list[Any] = []
    given_up = threading.Event()

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"file": io.StringIO(), "disable": False})
            bars.append(self)

        def update(self, n: float | None = 1) -> None:
            if given_up.is_set():
                raise KeyboardInterrupt
            self.n += n or 0

    def work() -> None:
        try:
            outcome.set_result(hf_hub_download(model_id, name, revision=revision, tqdm_class=Bar))
        except BaseException as error:
            outcome.set_exception(error)

    report(0)
    threading.Thread(target=work, daemon=True).start()
    try:
        while wait([outcome], REPORT_SECONDS).not_done:
            report(int(max((bar.n for bar in bars), default=0)))
    finally:
        given_up.set()
    if error := outcome.exception():
        raise hub.explained(error, model_id) from error
