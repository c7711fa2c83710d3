"""`result.json`: how a run ended. docs/recipes.md describes each key."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Any, TypedDict, cast, get_origin

ENDED = "done", "stopped", "failed"


class Ending(StrEnum):
    """Why training ended."""

    REACHED = "the edit was reached"
    STALLED = "progress stalled"
    LIMIT = "the step limit was reached"
    ASKED = "the steps asked for were taken"
    COLLAPSED = "unrelated prompts broke down"
    REWARD_HACKING = "the rewarded pictures broke down"


class PointJson(TypedDict):
    frozen: list[float]
    trained: list[float]
    moved: float


class AffectedJson(TypedDict):
    prompt: str
    moved: float
    kind: str


class RunVerdict(TypedDict, total=False):
    """The keys that judging adds. A run that was not judged has the first five, empty."""

    verdict: str | None
    notes: list[str]
    points: dict[str, PointJson]
    checked: int | None
    affected: list[AffectedJson]
    axes: list[str]
    ending: str | None
    kept_step: int
    reached: float
    damage: float
    scores: dict[str, list[float]]
    noise_floor: float


class Result(RunVerdict, total=False):
    """Empty for a job that has none."""

    state: str
    steps: int
    train_seconds: float
    error: str


def make_result(state: str, steps: int, seconds: float, verdict: RunVerdict, error: str | None = None) -> Result:
    result = Result(state=state, steps=steps, train_seconds=round(seconds, 3))
    result.update(Result(verdict=None, notes=[], points={}, checked=None, affected=[]))
    result.update(cast(Result, verdict))
    return result | Result(error=error) if error else result


def read_result(path: Path) -> Result:
    """Raises `OSError`, or `ValueError` for a file that is damaged."""
    stored = json.loads(path.read_bytes())
    if not isinstance(stored, dict) or stored.get("state") not in ENDED or "steps" not in stored:
        raise ValueError(f"{path} is no result")
    if not all(_is_a(stored[key], kind) for key, kind in Result.__annotations__.items() if key in stored):
        raise ValueError(f"{path} has a value of the wrong type")
    return make_result(stored["state"], stored["steps"], 0.0, cast(RunVerdict, stored))


def _is_a(value: object, kind: Any) -> bool:
    """Without looking inside lists and tables. pydantic would, but its import doubles the time to list jobs."""
    outer = get_origin(kind) if get_origin(kind) in (list, dict) else kind
    return isinstance(value, int | float if kind is float else outer)
