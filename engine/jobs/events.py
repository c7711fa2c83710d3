"""`events.jsonl`: what a run says as it goes, and what that adds up to."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from engine.jobs.curves import MOST_POINTS, Curve

Event = dict[str, Any]

LONG_BACKLOG = 400_000  # bytes of unread events, above which they are skimmed
STEPS_A_STRETCH = 3
_RARE = [b'{"event": "%b"' % kind for kind in (b"phase", b"probe", b"preview", b"verdict")]


def append_event(path: Path, event: Event) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(event) + "\n")


def rewind(path: Path, step: int) -> None:
    """Drop what a run that goes on from `step` will say again, and a torn last line. This needs no free space."""
    with path.open("r+b") as file:
        end = len(file.readline())
        for line in file if step else ():
            try:
                event = json.loads(line)
                if not line.endswith(b"\n") or event["event"] == "verdict" or event.get("step", 0) > step:
                    break
            except (ValueError, LookupError, TypeError):
                break
            end += len(line)
        file.truncate(end)


@dataclass
class Status:
    """A run so far."""

    phase: str = "starting"
    step: int = 0
    seconds: float = 0.0
    done: float = 0.0  # the share of the training; an estimate where the run stops by itself
    loss: float | None = None
    fetched: tuple[int, int] = (0, 0)  # the bytes of a download that have come, and all of them
    indexed: tuple[int, int] = (0, 0)  # the prompts of the model's vocabulary that are encoded, and all of them
    probe: Event = field(default_factory=dict)  # the latest such event
    preview: Event = field(default_factory=dict)
    findings: Event = field(default_factory=dict)  # the verdict event
    _curves: dict[str, Curve] = field(default_factory=lambda: defaultdict(Curve))
    _paced_from: tuple[int, float] | None = None  # a step and its time
    _offset: int = 0
    _last_line: bytes = b""

    @property
    def curves(self) -> dict[str, list[float]]:
        """Each rule's loss, as at most 256 means over equal stretches of the steps."""
        return {rule: curve.points() for rule, curve in self._curves.items()}

    @property
    def progress(self) -> float | None:
        """What a bar should show: the share of the download, the indexing or the training."""
        if counts := {"downloading": self.fetched, "indexing": self.indexed}.get(self.phase):
            return counts[0] / max(counts[1], 1)
        return 1.0 if self.phase in ("drawing", "judging") else self.done if self.step else None

    @property
    def seconds_left(self) -> float | None:
        if self.phase != "training" or not self._paced_from or self.step <= self._paced_from[0] or not self.done:
            return None
        step, seconds = self._paced_from
        return (self.seconds - seconds) / (self.step - step) * self.step * (1 - self.done) / self.done

    def apply(self, event: Event) -> None:
        match event["event"]:
            case "phase":
                self.phase, self._paced_from = event["phase"], None
                self.fetched = (event["bytes"], event["total"]) if "bytes" in event else (0, 0)
                self.indexed = (event["prompts"], event["total"]) if "prompts" in event else (0, 0)
            case "step":
                self.step, self.seconds, self.done, self.loss = (
                    event[key] for key in ("step", "seconds", "done", "loss")
                )
                self._paced_from = self._paced_from or (self.step, self.seconds)
                for rule, loss in event["losses"].items():
                    self._curves[rule].add(self.step, loss)
            case "probe":
                self.probe = event
            case "preview":
                self.preview = event
            case "verdict":
                self.findings = {key: value for key, value in event.items() if key != "event"}

    def follow(self, path: Path) -> bool:
        """Apply the events written since the last call, and say whether anything changed."""
        before = self._offset, self._last_line
        with suppress(OSError), path.open("rb") as file:
            file.seek(self._offset - len(self._last_line))
            if file.read(len(self._last_line)) != self._last_line:  # it was rewound
                vars(self).update(vars(Status()))
                file.seek(0)
            for line in self._unread(file):
                with suppress(ValueError, LookupError, TypeError, AttributeError):  # torn by a full disk or a power cut
                    self.apply(json.loads(line))
        return before != (self._offset, self._last_line)

    def _unread(self, file: IO[bytes]) -> Iterator[bytes]:
        backlog = os.fstat(file.fileno()).st_size - self._offset
        is_long = backlog > LONG_BACKLOG
        # With twice as many stretches as a curve has points, each point gets some steps.
        while stretch := file.read(backlog // (2 * MOST_POINTS) if is_long else -1) + file.readline():
            if not (whole := stretch[: stretch.rfind(b"\n") + 1]):
                return
            self._offset += len(whole)
            self._last_line = whole[whole.rfind(b"\n", 0, -1) + 1 :]
            yield from _skim(whole) if is_long else whole.splitlines()
            if len(whole) < len(stretch):
                return


def _skim(lines: bytes) -> Iterator[bytes]:
    """The last few lines, and the last of each rare kind."""
    starts, start = {lines.rfind(kind) for kind in _RARE}, len(lines)
    for _ in range(STEPS_A_STRETCH):
        starts.add(start := lines.rfind(b"\n", 0, max(start - 1, 0)) + 1)
    return (lines[start : lines.index(b"\n", start)] for start in sorted(starts - {-1}))
