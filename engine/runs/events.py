"""`events.jsonl`: a line for each thing that a run reports. docs/recipes.md describes each key."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NotRequired, TypedDict

from engine.runs.result import PointJson, RunVerdict


class CreatedEvent(TypedDict):
    event: Literal["created"]
    job: int
    time: float
    folder: NotRequired[str]  # only for Python's `on_event`


class PhaseEvent(TypedDict):
    event: Literal["phase"]
    phase: Literal["loading", "downloading", "encoding", "indexing", "training", "saving", "drawing", "judging"]
    bytes: NotRequired[int]  # downloaded so far
    prompts: NotRequired[int]  # indexed so far
    total: NotRequired[int]  # of either


class StepEvent(TypedDict):
    event: Literal["step"]
    step: int
    loss: float
    losses: dict[str, float]
    seconds: float
    done: float


class ProbeEvent(TypedDict):
    event: Literal["probe"]
    step: int
    points: dict[str, PointJson]
    axes: list[str]


class PreviewEvent(TypedDict):
    event: Literal["preview"]
    step: int
    prompts: list[str]


class VerdictEvent(RunVerdict):
    event: Literal["verdict"]


Event = CreatedEvent | PhaseEvent | StepEvent | ProbeEvent | PreviewEvent | VerdictEvent
Emit = Callable[[Event], None]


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
