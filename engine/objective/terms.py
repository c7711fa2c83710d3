"""A rule as plain data, which a field and a DiT evaluate alike.

`f(p)` and `t(p)` are the frozen and the trained velocity of prompt `p`. The empty prompt ∅ is "".
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from engine.language import Op, Rule

PIXEL_ANCHOR = 20


class Row(NamedTuple):
    """The velocity of `prompt`, at a latent that the frozen model reached under `context`."""

    prompt: str
    context: str


@dataclass(frozen=True, slots=True)
class Term:
    """Trains `prompt` against `target`, a weighted sum of frozen velocities."""

    prompt: str
    target: Mapping[str, float]
    context: str
    scale: float = 1.0

    @property
    def is_pin(self) -> bool:
        """Whether it only holds its prompt where it is."""
        return isinstance(self, Match) and self.target == {self.prompt: 1}


@dataclass(frozen=True, slots=True)
class Match(Term):
    """The mean squared error between `t(prompt)` and the target."""


@dataclass(frozen=True, slots=True)
class Hinge(Term):
    """`relu(‖t(prompt) − target‖ − eta·‖t(prompt) − f(prompt)‖)`."""

    eta: float = 1.0


@dataclass(frozen=True, slots=True)
class Angle(Term):
    """`abs(cos(target, t(prompt) − t(∅)))`, with no gradient through `t(∅)`."""


@dataclass(frozen=True, slots=True)
class Pixel(Match):
    """Trained on the mean squared error between the two prompts' pictures, and measured as the `Match` that it is."""


@dataclass(frozen=True, slots=True)
class Reward(Term):
    """Minus a scorer's score for the trained picture of `prompt`. It has no target."""


def weighted_sum(*parts: tuple[str, float]) -> dict[str, float]:
    """Merge like prompts and drop what cancels, so that no velocity is computed only to be multiplied by 0."""
    weights: dict[str, float] = {}
    for prompt, weight in parts:
        weights[prompt] = weights.get(prompt, 0.0) + weight
    return {prompt: weight for prompt, weight in weights.items() if abs(weight) > 1e-12}


def normalised(rules: Sequence[Rule]) -> list[Rule]:
    """The rules with their weights scaled so that the largest is ±1.

    Adam ignores the scale of a loss, but gradient clipping and ridge regression do not.
    """
    heaviest = max(abs(rule.alpha) for rule in rules) or 1.0
    return [replace(rule, alpha=rule.alpha / heaviest) for rule in rules]


def guided(base: str, towards: str, guidance: float) -> dict[str, float]:
    """`f(base) + guidance·(f(towards) − f(base))`."""
    return weighted_sum((base, 1 - guidance), (towards, guidance))


def compile_rule(rule: Rule, angle_scale: float = 1.0, erased: str = "") -> list[Term]:
    """The terms whose losses add up to the rule's. `erased` is what remains of its prompt without the concept."""
    a, b = rule.a, rule.b
    match rule.op:
        case Op.EXAGGERATE:
            return [Match(a, guided("", a, rule.guidance), context="")]
        case Op.WRITE:
            return [Match(a, guided("", b, rule.guidance), context=b)]
        case Op.FREEZE:
            return [Match(a, {b: 1}, context=b)]
        case Op.ORTHOGONAL:
            return [Angle(b, weighted_sum((a, 1), ("", -1)), context="", scale=angle_scale)]
        case Op.ERASE:
            safe = {rule.anchor: 1.0} if rule.anchor else guided(erased, a, -rule.guidance)
            erase = Hinge(a, safe, context=a, eta=rule.eta) if rule.mode == "gem" else Match(a, safe, context=a)
            return [erase, Match(rule.keep, {rule.keep: 1}, context=rule.keep)] if rule.keep else [erase]
        case Op.PIXEL:
            return [Pixel(a, {b: 1}, context=b), Match(b, {b: 1}, context=b, scale=PIXEL_ANCHOR)]
        case Op.REWARD:
            return [Reward(a, {}, context=a)]
