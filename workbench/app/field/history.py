"""The phrases that were tried, with their verdicts. Each is a small file, so that two apps never write to one."""

import asyncio
import hashlib
import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widget import Widget

from engine.files import replacing
from workbench.app.dialogs import Entry, Picker
from workbench.app.field.preview import Previewed
from workbench.app.home import home
from workbench.app.wrapped_text import verdict_label

MOST_KEPT = 200
RECALLED = 20


class Attempt(NamedTuple):
    phrase: str
    field: str
    verdict: str


@dataclass
class Tried(Message):
    phrases: Sequence[str]  # newest first


class History:
    """Posts `Tried` to its owner. It is a convenience, so a disk that fails it is not worth a message."""

    def __init__(self, owner: Widget) -> None:
        self._owner, self._folder = owner, home() / "history"
        self._thread = ThreadPoolExecutor(max_workers=1)  # keeps the order, and the disk off the UI thread
        self._last: Attempt | None = None

    def add(self, shown: Previewed | None) -> Attempt | None:
        attempt = Attempt(shown.request.recipe.phrase, shown.report.field, shown.report.verdict) if shown else None
        if attempt and attempt != self._last:
            self._last = attempt
            self._thread.submit(self._write, attempt)
            self._owner.post_message(Tried([attempt.phrase]))
        return attempt

    def recall(self) -> None:
        """Tell of the last phrases from before this start."""
        self._thread.submit(lambda: self._owner.post_message(Tried([each.phrase for each in self._read()[:RECALLED]])))

    async def attempts(self) -> list[Attempt]:
        """Newest first."""
        return await asyncio.wrap_future(self._thread.submit(self._read))

    def _write(self, attempt: Attempt) -> None:
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            with replacing(self._folder / f"{hashlib.sha256(attempt.phrase.encode()).hexdigest()[:16]}.json") as draft:
                draft.write_text(json.dumps(attempt._asdict()), encoding="utf-8")
            for old in self._files()[MOST_KEPT:]:
                old.unlink()

    def _read(self) -> list[Attempt]:
        attempts = []
        with suppress(OSError):
            for file in self._files():
                with suppress(OSError, ValueError, TypeError):
                    attempts.append(Attempt(**json.loads(file.read_text(encoding="utf-8"))))
        return attempts

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob("[!.]*.json"), key=lambda file: -file.stat().st_mtime_ns)


class HistoryPicker(Picker[Attempt]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("f9", "pin", id="pin")]

    def __init__(self, attempts: Sequence[Attempt], pin: Callable[[Attempt], None], pin_key: str) -> None:
        entries = [Entry(each, each.field, each.phrase, verdict_label(each.verdict)) for each in attempts]
        hint = "Type to search" if attempts else "No phrase has been tried yet"
        super().__init__("History", entries, hint, keys=f"Enter takes it · {pin_key} pins it · ")
        self._pin = pin

    def action_pin(self) -> None:
        if entry := self.highlighted:
            self._pin(entry.answer)
            self.dismiss()
