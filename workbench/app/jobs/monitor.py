"""Answers the pane's polls, off the UI thread: with all that it shows, or with nothing if that is as it was."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rich.text import Text
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip

from engine.jobs.devices import gpu_count, read_gpus
from workbench.app.jobs.detail.forecast import ForecastRequest
from workbench.app.jobs.detail.layout import PanelLayout, Viewport
from workbench.app.jobs.text import differences_text, gpu_text, outcome_text
from workbench.app.jobs.watcher import DAMAGED, JobRow, JobWatcher
from workbench.app.notices import explain

GPU_SECONDS = {True: 1.0, False: 5.0}  # between readings, by whether a job runs


@dataclass(frozen=True)
class PollRequest:
    selected: int | None
    marked: int | None  # the job that it is compared with
    viewport: Viewport


@dataclass
class Polled(Message):
    rows: Sequence[JobRow]
    detail: Mapping[Region, Sequence[Strip]]
    outcome: Text
    gpus: str
    question: ForecastRequest | None  # a forecast that a panel lacks
    is_behind: bool  # more jobs are still to be read


class Monitor:
    def __init__(self, keys: Mapping[str, str]) -> None:
        self._keys, self._watcher, self._layout = keys, JobWatcher(), PanelLayout()
        self._seen: object = None
        self._last = Polled((), {}, Text(), "", None, is_behind=True)
        self._gpus, self._gpus_due = "", 0.0

    def answer(self, request: PollRequest) -> Polled | None:
        watcher, last = self._watcher, self._last
        watcher.catch_up()
        shown = [
            watcher.watched_jobs[id]
            for id in dict.fromkeys([request.marked, request.selected])
            if id in watcher.watched_jobs
        ]
        detail, outcome = last.detail, last.outcome
        if (request, watcher.rows) != self._seen or watcher.running:  # a picture can come between two steps
            self._seen = request, watcher.rows
            try:
                detail = self._layout.draw(shown, watcher.sweep_of(shown[-1].job) if shown else [], request.viewport)
                outcome = outcome_text(shown[0], self._keys) if len(shown) == 1 else Text()
                outcome = differences_text(*shown) if shown[1:] else outcome
            except (*DAMAGED, AttributeError) as error:  # a damaged run must not cost the user's work
                detail, outcome = {}, Text(f"✘ This job's files cannot be shown: {explain(error)}", "red")
        news = Polled(watcher.rows, detail, outcome, self._read_gpus(), self._layout.question, watcher.is_behind)
        if news == last and not watcher.is_behind:
            return None
        self._last = news
        return news

    def _read_gpus(self) -> str:
        # Waking the driver is slow, so it waits for the list.
        if not self._last.is_behind and time.monotonic() > self._gpus_due and gpu_count():
            is_busy = any(not row.slurm for row in self._watcher.running)
            self._gpus, self._gpus_due = gpu_text(read_gpus(), is_busy), time.monotonic() + GPU_SECONDS[is_busy]
        return self._gpus
