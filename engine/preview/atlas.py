"""Every operator, erase mode and recipe job, scored on the fixture."""

from dataclasses import dataclass
from typing import Any

from engine.preview.check import check
from engine.verdict import Report, tidy

WATCHED = ("red", "blue", "stripe", "red stripe")
METHODS = {
    "write": "red=blue",
    "write the empty prompt": "=blue",
    "exaggerate": "red++",
    "erase, ESD": "red--:mode=esd",
    "erase, EA": "red--:mode=ea:keep=stripe",
    "erase, GEM hinge": "red--:mode=gem:keep=stripe",
    "freeze": "stripe#stripe",
    "orthogonal": "red%stripe",
    "orthogonal, overlapping": "red%red stripe",
    "swap": "red~blue",
    "pixel": "red^blue",
    "reward": ";red",
}
RECIPE_JOBS = {
    "mix": "red=red stripe",
    "isolate": "red stripe=stripe",
    "slider": "red++",
    "neutralize": "red--",
    "write the opposite": "red--:guidance=1",
    "erase and keep": "red--|stripe#stripe",
    "keep all else": "red--|#|stripe#stripe",
    "mutual blend": "red%stripe:-1|stripe%red:-1",
}
PROBES = ("leak", "hold", "colour")


@dataclass(frozen=True)
class AtlasEntry:
    kind: str
    name: str
    phrase: str
    report: Report

    @property
    def scores(self) -> dict[str, float | None]:
        """Each probe after the last step."""
        traces = self.report.traces
        return {probe: tidy(traces[probe][-1]) if traces else None for probe in PROBES}

    def to_json(self) -> dict[str, Any]:
        report = self.report.to_json()
        return (
            {"kind": self.kind, "name": self.name, "phrase": self.phrase, **self.scores}
            | {key: report[key] for key in ("verdict", "notes", "points")}
            | {"traces": {probe: [tidy(value) for value in values] for probe, values in self.report.traces.items()}}
        )


def score_atlas() -> list[AtlasEntry]:
    return [
        AtlasEntry(kind, name, phrase, check(phrase, watch=WATCHED, field="fixture"))
        for kind, phrases in (("method", METHODS), ("recipe job", RECIPE_JOBS))
        for name, phrase in phrases.items()
    ]
