"""What a check or a run found. Needs no torch, so a screen can hold one."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any, Self

from engine.runs import AffectedJson, PointJson


class Verdict(StrEnum):
    """Best first."""

    RIGHT = "right"
    NEEDS_HELP = "needs help"
    CONFLICT = "conflict"
    NO_OP = "no-op"
    CANNOT_JUDGE = "cannot judge"


@dataclass(frozen=True, slots=True)
class Point:
    """Where a prompt's direction lies in the plane, and how far it moved in the whole space."""

    frozen: tuple[float, float]
    trained: tuple[float, float]
    moved: float

    @classmethod
    def from_json(cls, stored: PointJson) -> Self:
        (x, y), (new_x, new_y) = stored["frozen"], stored["trained"]
        return cls((x, y), (new_x, new_y), stored["moved"])

    def to_json(self) -> PointJson:
        return {
            "frozen": [tidy(value) for value in self.frozen],
            "trained": [tidy(value) for value in self.trained],
            "moved": tidy(self.moved),
        }


class Effect(StrEnum):
    """What an edit did to a prompt that no rule trains. Worst first."""

    DAMAGED = "damaged"  # it should have stayed, and its pictures change
    CHANGED = "changed"  # it moved a little, or under a phrase that moves everything
    FOLLOWS = "follows"  # it names what was edited, and went along


@dataclass(frozen=True, slots=True)
class Affected:
    prompt: str
    moved: float
    kind: Effect

    def to_json(self) -> AffectedJson:
        return {"prompt": self.prompt, "moved": tidy(self.moved), "kind": self.kind}


@dataclass(frozen=True, slots=True)
class RuleProgress:
    rule: str
    prompt: str  # the one that it trains
    reached: float | None  # the share of its distance that it covered; None if it has nowhere to go


@dataclass(frozen=True, slots=True)
class Suggestion:
    phrase: str
    reason: str


@dataclass(frozen=True)
class Report:
    field: str
    verdict: Verdict
    notes: Sequence[str]
    points: Mapping[str, Point]
    axes: tuple[str, str] = ("", "")
    rules: Sequence[RuleProgress] = ()
    traces: Mapping[str, Sequence[float]] = dataclasses.field(default_factory=dict)  # a field's probes, step by step
    suggestions: Sequence[Suggestion] = ()
    checked: int = 0  # how many prompts the verdict rests on
    affected: Sequence[Affected] = ()  # worst first
    trouble: float = 0.0  # all that is amiss, added up, to compare two outcomes with one verdict
    seconds: float = 0.0  # to the verdict; suggestions come later

    @property
    def rank(self) -> tuple[int, float]:
        """Lower is better."""
        return list(Verdict).index(self.verdict), self.trouble

    def to_json(self) -> dict[str, Any]:
        return {
            "field": self.field,
            "verdict": self.verdict,
            "notes": list(self.notes),
            "suggestions": [asdict(suggestion) for suggestion in self.suggestions],
            "points": {prompt: point.to_json() for prompt, point in self.points.items()},
            "checked": self.checked,
            "affected": [each.to_json() for each in self.affected],
            "seconds": round(self.seconds, 4),
        }


def tidy(value: float) -> float:
    """Three decimals, and never -0.0."""
    return round(value, 3) + 0.0


def quoted(prompt: str) -> str:
    """A prompt as a note names it."""
    return f'"{prompt}"' if prompt else "the empty prompt"
