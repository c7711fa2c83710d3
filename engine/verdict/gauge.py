"""How far each rule has come."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from torch import Tensor

from engine.language import Op, Rule
from engine.objective import Angle, Match, Row, Term, leading, words_in
from engine.objective.loss import Objective
from engine.thresholds import HELD, LEAST_COSINE_GAP, LEAST_GAP, REACHED, REMNANTS, ROUNDING, UNWRITTEN

Velocities = Callable[[Sequence[Row]], Tensor]
"""Gives (rows, latents, dimensions). A context's latents never change, and all contexts share the first."""


@dataclass(frozen=True)
class Progress:
    """What remains of each rule. Distances are in lengths of a concept's direction."""

    remaining: list[float | None]  # for each rule, the share of its distance that remains; None if it has nowhere to go
    pin_drift: float  # how far the worst pin has moved, in units
    of_edits: list[float]  # `remaining` without those, and without the rules that only assist a `~`
    cost: float  # all of this as one number, by which to rank two adapters
    worst_match: float = 0.0  # the most that is left to a pin, or to a rule other than `%`
    is_open_ended: bool = False  # a reward has no target, and goes on for as long as it gains
    damage: float = 0.0  # how far the worst damaged prompt has moved, in units
    worst_write: float = 0.0  # the most that remains of a write between two names

    @property
    def worst(self) -> float:
        return max([*self.of_edits, self.pin_drift, self.damage])

    @property
    def is_reached(self) -> bool:
        is_held = self.pin_drift <= HELD and not self.damage
        return is_held and not self.is_open_ended and all(share <= REACHED for share in self.of_edits)


def above(distance: float, floor: float) -> float:
    """What is left of a distance without its rounding, which is independent of the rest."""
    return math.sqrt(max((distance - floor) * (distance + floor), 0)) if floor else distance


def _is_hard_write(rule: Rule) -> bool:
    """Whether it is one that the closed-form edit cannot make by turning each token into another."""
    target = rule.b if rule.op is Op.WRITE else rule.anchor
    return bool(rule.a and target and len(words_in(rule.a)) != len(words_in(target)))


def _is_replacement(rule: Rule) -> bool:
    """Whether it puts another name in its name's place. One word may still be several tokens."""
    target = rule.b if rule.op is Op.WRITE and rule.guidance == 1 else rule.anchor
    return bool(rule.a and target and set(words_in(rule.a)).isdisjoint(words_in(target)))


def _counted(share: float, table: Mapping[float, float]) -> float:
    return float(np.interp(share, list(table), list(table.values())))


class Gauge:
    """Measures each rule's remaining distance, `‖t(prompt) − target‖ / ‖f(prompt) − target‖`, at fixed latents.

    `unit` is the length of a concept's direction, and `guidance` the scale that pictures will be sampled at.
    `floor` is how far two velocities differ by rounding alone.
    """

    def __init__(
        self,
        rules: Sequence[Rule],
        terms: Sequence[Sequence[Term]],
        frozen: Velocities,
        unit: float,
        guidance: float,
        floor: float = 0.0,
    ) -> None:
        self._rules, self._unit, self._guidance = rules, unit, guidance
        self._has_exaggeration = any(rule.op is Op.EXAGGERATE and rule.alpha > 0 for rule in rules)
        self.objective = objective = Objective(terms, like=frozen([Row("", "")]))
        # A target that weighs its velocities heavily has their rounding many times over.
        self._floors = [
            floor * math.hypot(1, *term.target.values()) / math.sqrt(2) * isinstance(term, Match)
            for term in objective.terms
        ]
        self._frozen = frozen(objective.frozen_rows)
        self._start = self._distances(frozen(objective.trained_rows))
        self._subjects = [Row(term.prompt, term.context) for term in objective.terms]
        self._origins = [Row("", term.context) for term in objective.terms]
        self._frozen_origins = frozen(self._origins)
        self._targets = objective.targets(self._frozen).velocities
        self._gaps = self._targets - frozen(self._subjects)
        # An erase is measured along its concept as typed, as a wording may add a sense of its own.
        owned = list(zip(objective.owners, objective.terms, strict=True))
        self._erased, concepts = frozen(
            [Row(leading(term.target) if rules[owner].op is Op.ERASE else "", term.context) for owner, term in owned]
            + [Row(rules[owner].a if rules[owner].op is Op.ERASE else "", term.context) for owner, term in owned]
        ).chunk(2)
        self._reworded = {owner for owner, term in owned if not term.is_pin and term.prompt != rules[owner].a}
        self._concepts = concepts - self._frozen_origins
        lengths = self._gaps.square().mean((1, 2)).sqrt().tolist()
        longest_gap = max(lengths) / unit
        # For each rule, its noise floor over the longest move that it asks. One that asks for what is so has none.
        self.noise_shares: dict[int, float] = {}
        for (owner, term), length, noise in zip(owned, lengths, self._floors, strict=True):
            if rules[owner].alpha > 0 and noise and length > ROUNDING * unit and not term.is_pin:
                self.noise_shares[owner] = min(noise / length, self.noise_shares.get(owner, math.inf))
        self._longest_gap = max(1.0, longest_gap)
        is_open_ended = any(rule.op is Op.REWARD for rule in rules) or not all(
            isinstance(t, Match) for t in objective.terms
        )
        self.asks_nothing = not is_open_ended and longest_gap < ROUNDING
        self.aims = self._targets - self._frozen_origins  # the direction that each term asks of its prompt

    def read(self, trained: Velocities) -> Progress:
        objective, count = self.objective, len(self._subjects)
        velocities = trained([*objective.trained_rows, *self._subjects, *self._origins])
        rows, subjects, origins = velocities.split([len(objective.trained_rows), count, count])
        distances = self._distances(rows)
        behind = self._along(self._targets - subjects, self._gaps)
        unsampled = self._along(self._targets - origins.lerp(subjects, self._guidance), self.aims)
        repelled = self._along((self._guidance - 1) * (origins - self._frozen_origins), self.aims)
        remnants = self._along(subjects - self._erased, self._concepts)

        shares, pin_drift, least_gap = defaultdict(list), 0.0, LEAST_GAP * self._unit
        for index, (owner, term) in enumerate(zip(objective.owners, objective.terms, strict=True)):
            rule, (now, now_first), (start, start_first) = self._rules[owner], distances[index], self._start[index]
            if isinstance(term, Angle) and rule.alpha:
                now, start = (now, start) if rule.alpha > 0 else (1 - now, 1 - start)
                shares[owner].append(now / max(start, LEAST_COSINE_GAP))
            elif rule.alpha <= 0 or rule.op is Op.REWARD:
                continue
            elif term.is_pin:
                pin_drift = max(pin_drift, now / self._unit)
            elif rule.op is Op.EXAGGERATE:
                # No small adapter fits every prompt's own target. What shows is how far they went in its direction.
                shares[owner].append(behind[index])
            else:
                # Later latents give away their context, which lets a model meet two rules that contradict each other.
                share = max(now / max(start, least_gap), now_first / max(start_first, least_gap))
                if rule.op is Op.ERASE and not rule.anchor and owner in self._reworded:
                    # What else comes of the picture is not the erase's affair, and `++` moves its target too.
                    remnant = _counted(remnants[index], REMNANTS)
                    share = remnant if self._has_exaggeration else max(remnant, behind[index])
                elif term.prompt != rule.a:
                    share = max(0.0, behind[index])
                # Guidance pushes away from ∅, so a write is undone if ∅ has taken on still more of the new concept.
                is_guided_write = rule.op in (Op.WRITE, Op.PIXEL) and rule.a
                shares[owner].append(max(share, min(unsampled[index], repelled[index], 1) if is_guided_write else 0))
        # A root mean square, so that one wording that is missed is not made up for by the others.
        left = {
            owner: abs(fmean(each)) if self._rules[owner].op is Op.EXAGGERATE else fmean(s**2 for s in each) ** 0.5
            for owner, each in shares.items()
        }
        hard = {owner: left[owner] for owner in self._reworded & left.keys() if _is_hard_write(self._rules[owner])}
        replaced = [left[owner] for owner in self._reworded & left.keys() if _is_replacement(self._rules[owner])]
        counted = left | {owner: max(share, _counted(share, UNWRITTEN)) for owner, share in hard.items()}
        of_edits = [share for owner, share in left.items() if not self._rules[owner].assists]
        worst_match = max((s for owner, s in left.items() if self._rules[owner].op is not Op.ORTHOGONAL), default=0.0)
        return Progress(
            [counted.get(owner) for owner in range(len(self._rules))],
            pin_drift,
            of_edits,
            fmean([s for owner, s in counted.items() if not self._rules[owner].assists] or [0])
            + pin_drift / self._longest_gap,
            worst_match,
            worst_write=max([0.0, *hard.values(), *(() if self._has_exaggeration else replaced)]),
        )

    def _distances(self, trained: Tensor) -> list[tuple[float, float]]:
        """For each term: over all latents, and at the first alone."""
        overall = self.objective.distances(self._frozen, trained)
        first = self.objective.distances(self._frozen[:, :1], trained[:, :1])
        return [(above(a, floor), above(b, floor)) for a, b, floor in zip(overall, first, self._floors, strict=True)]

    def _along(self, offsets: Tensor, directions: Tensor) -> list[float]:
        """Each offset's component along its direction, as a multiple of that direction."""
        squared = directions.square().mean((1, 2)).clamp(min=(LEAST_GAP * self._unit) ** 2)
        return ((offsets * directions).mean((1, 2)) / squared).tolist()
