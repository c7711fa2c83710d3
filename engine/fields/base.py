"""What a field must provide, and the trial of a phrase on one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace

from torch import Tensor

from engine.fields.effects import affected
from engine.language import Rule
from engine.objective import compile_rule
from engine.thresholds import STILL
from engine.verdict import Report, RuleProgress, Verdict, quoted
from engine.verdict.gauge import Velocities
from engine.verdict.judge import Judge, Judgement
from engine.verdict.probe import Measurement, Probe

SOLO_TRIALS = 8


class Field(ABC):
    """A stand-in for a model. Its weights are one tensor, and its velocities do not depend on the latent."""

    name: str
    excuses_related = False  # a watched prompt may move with a trained one that shares a feature; a run excuses none

    @abstractmethod
    def train(self, rules: Sequence[Rule]) -> Tensor:
        """The weights before the first step and after each, stacked."""

    @abstractmethod
    def velocities(self, weights: Tensor) -> Velocities: ...

    @abstractmethod
    def probe(self, rules: Sequence[Rule], watch: Sequence[str], axes: Sequence[str]) -> Probe: ...

    @abstractmethod
    def features(self, prompt: str) -> Set[object]:
        """Prompts that share one are related."""

    @abstractmethod
    def traces(self, probe: Probe, history: Tensor) -> Mapping[str, Sequence[float]]: ...

    def caveats(self, rules: Sequence[Rule], judgement: Judgement, weights: Tensor) -> list[str]:
        """Notes on what the outcome owes to this field, and not to the phrase."""
        return []


@dataclass(frozen=True)
class Trial:
    report: Report
    judgement: Judgement


def try_rules(
    field: Field, rules: Sequence[Rule], watch: Sequence[str], follow: Sequence[str] = (), axes: Sequence[str] = ()
) -> Trial:
    history, probe = field.train(rules), field.probe(rules, [*watch, *follow], axes)
    outcome = probe.measure(field.velocities(history[-1]))
    if not math.isfinite(float(history.square().sum()) + sum(filter(None, outcome.remaining))):
        return unjudged(field.name, "the field diverged: a weight or a guidance is too large")
    tried: list[int] = []

    def alone(index: int) -> Measurement | None:
        tried.append(index)
        return None if len(tried) > SOLO_TRIALS else probe.measure(field.velocities(field.train([rules[index]])[-1]))

    # What follows the edit may grow with it.
    lengths = {
        prompt: pair for prompt, pair in outcome.lengths.items() if prompt in outcome.asked or prompt not in follow
    }
    found = None if field.excuses_related else dict[str, float]()
    judgement = Judge(probe, watch, replace(outcome, lengths=lengths), field.features, alone, found).decide()
    progress = [
        RuleProgress(str(rule), compile_rule(probed)[0].prompt, None if left is None else max(0.0, 1 - left))
        for rule, probed, left in zip(rules, probe.rules, outcome.remaining, strict=True)
    ]
    notes = [*judgement.notes, *field.caveats(rules, judgement, history[-1])]
    if judgement.verdict is not Verdict.NO_OP:
        notes += _unseen([prompt for prompt in follow if outcome.points[prompt].moved < STILL])
    traces = field.traces(probe, history)
    report = Report(
        field.name,
        judgement.verdict,
        notes,
        outcome.points,
        probe.axes,
        progress,
        traces,
        checked=len(outcome.points),
        affected=affected(probe.rules, outcome.points, judgement.strays, follow),
        trouble=judgement.trouble,
    )
    return Trial(report, judgement)


def unjudged(field: str, reason: str) -> Trial:
    return Trial(Report(field, Verdict.CANNOT_JUDGE, [reason], points={}), Judgement(Verdict.CANNOT_JUDGE, [reason]))


def _unseen(still: Sequence[str]) -> list[str]:
    """A field knows no synonyms, so it is no fault if prompts that should follow the edit stand still."""
    if not still:
        return []
    others = f" and {len(still) - 1} more" if still[1:] else ""
    return [f"this field cannot see {quoted(still[0])}{others} follow the edit; a real run trains that"]
