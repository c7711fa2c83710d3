"""Fetches a hub model's files, or a built-in model's text encoder, into the hub client's cache, with progress."""

import io
import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future, wait
from typing import Any

from engine.jobs.events import Event
from engine.models import hub
from engine.models.builtin import ENCODER_FILES
from engine.models.catalog import find_model, lacks_encoder

REPORT_SECONDS = 0.5


def download(model_id: str, emit: Callable[[Event], None]) -> bool:
    """Says whether anything was fetched. The hub is not asked about a model that is whole on disk."""
    if lacks_encoder(model_id):
        return _fetch_missing(hub.ENCODER_LISTING, ENCODER_FILES, emit)
    if not hub.is_hub_id(model_id) or find_model(model_id).folder:
        return False
    listing = hub.list_files(model_id)
    listing.index()  # of the revision that is listed
    return _fetch_missing(listing, listing.needed(find_model(model_id).index), emit)


def _fetch_missing(listing: hub.Listing, names: Collection[str], emit: Callable[[Event], None]) -> bool:
    total, missing = sum(listing.sizes[name] for name in names), listing.missing(names)
    fetched = total - sum(missing.values())
    for name, size in missing.items():

        def report(count: int, before: int = fetched, most: int = size) -> None:
            emit({"event": "phase", "phase": "downloading", "bytes": before + min(count, most), "total": total})

        _fetch(listing.model_id, name, listing.revision, report)
        fetched += size
    return bool(missing)


def _fetch(model_id: str, name: str, revision: str | None, report: Callable[[int], None]) -> None:
    """In a thread of its own, so that this one reports, and can be interrupted, while the network stalls."""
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
