"""What a run's events add up to."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import IO, cast

from engine.jobs.curves import Curve
from engine.runs import Event, PreviewEvent, ProbeEvent, RunVerdict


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
    probe: ProbeEvent = field(default_factory=lambda: cast(ProbeEvent, {}))  # the latest, or empty
    preview: PreviewEvent = field(default_factory=lambda: cast(PreviewEvent, {}))
    verdict: RunVerdict = field(default_factory=RunVerdict)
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
                self.step, self.seconds = event["step"], event["seconds"]
                self.done, self.loss = event["done"], event["loss"]
                self._paced_from = self._paced_from or (self.step, self.seconds)
                for rule, loss in event["losses"].items():
                    self._curves[rule].add(self.step, loss)
            case "probe":
                self.probe = event
            case "preview":
                self.preview = event
            case "verdict":
                self.verdict = cast(RunVerdict, {key: value for key, value in event.items() if key != "event"})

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
        for line in takewhile(lambda line: line.endswith(b"\n"), file):
            self._offset, self._last_line = self._offset + len(line), line
            yield line
