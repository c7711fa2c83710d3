"""Measures what training has done, from velocities at fixed latents."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from engine.language import Op, Rule, materialize
from engine.objective import Angle, Row, probe_terms
from engine.verdict.gauge import Gauge, Velocities, above
from engine.verdict.report import Point


@dataclass(frozen=True)
class Measurement:
    remaining: list[float | None]  # as in `Progress`
    points: dict[str, Point]
    lengths: dict[str, tuple[float, float]]  # of each prompt's direction, frozen and trained
    asked: dict[str, float]  # the longest direction that a rule asks of each prompt


class Probe:
    """Holds the frozen side of a phrase, to compare trained sides with. Distances are in `unit`s.

    `carriers` are the unrelated prompts on which `++` is measured, `templates` are further wordings for the other
    rules, and `landmarks` give the unit where the phrase names no concept that the model sees. `plane` fixes the
    plot's two axes; without it they follow the named concepts, those in `axes` first.
    """

    def __init__(
        self,
        rules: Sequence[Rule],
        watch: Sequence[str],
        frozen: Velocities,
        *,
        landmarks: Sequence[str],
        carriers: Sequence[str] = (),
        templates: Sequence[str] = (),
        guidance: float = 1.0,
        floor: float = 0.0,
        plane: Tensor | None = None,
        axes: Sequence[str] = (),
    ) -> None:
        self.typed_rules, self.floor = rules, floor
        # The probes stay fixed, so one prompt stands in for {random_prompt}.
        self.rules = rules = materialize(rules, landmarks[0])
        named = list(dict.fromkeys(prompt for rule in rules for prompt in rule.prompts))
        self.prompts = list(dict.fromkeys([*named, *watch, ""]))
        self._rows = [Row(p, p) for p in self.prompts]
        self._own, self._origins = frozen([*self._rows, *(Row("", p) for p in self.prompts)]).chunk(2)
        self.unit = float(rms((self._own - self._origins)[None, : len(named)])) if named else 0.0
        if self.unit < 1e-6:
            directions = frozen([Row(p, p) for p in landmarks]) - frozen([Row("", p) for p in landmarks])
            self.unit = float(rms(directions[None])) or 1.0
        if plane is None:
            order = [self.prompts.index(p) for p in dict.fromkeys([*axes, *self.prompts]) if p in self.prompts]
            self._plane, self.axes = _span(self._directions(self._own)[order], [self.prompts[i] for i in order])
        else:
            self._plane, self.axes = plane, (axes[0], axes[1])

        self.gauge = Gauge(
            rules, [probe_terms(rule, carriers, templates) for rule in rules], frozen, self.unit, guidance, floor
        )
        self._asked = {rule.a: math.inf for rule in rules if rule.op is Op.REWARD}
        for term, aim in zip(
            self.gauge.objective.terms, (rms(self.gauge.aims[:, 0]) / self.unit).tolist(), strict=True
        ):
            if not isinstance(term, Angle):
                self._asked[term.prompt] = max(aim, self._asked.get(term.prompt, 0.0))

    def measure(self, trained: Velocities) -> Measurement:
        own = trained(self._rows)
        moved = self.distances(own - self._own)
        lengths = (torch.stack([rms(self._directions(side)) for side in (self._own, own)], 1) / self.unit).tolist()
        places = zip(self._plot(self._own), self._plot(own), moved, strict=True)
        return Measurement(
            remaining=self.gauge.read(trained).remaining,
            points={prompt: Point(*place) for prompt, place in zip(self.prompts, places, strict=True)},
            lengths={prompt: tuple(pair) for prompt, pair in zip(self.prompts, lengths, strict=True)},
            asked=self._asked,
        )

    def distances(self, changes: Tensor) -> list[float]:
        """The length of each row in units, without the noise `floor`."""
        return [above(length, self.floor) / self.unit for length in rms(changes).tolist()]

    def _directions(self, velocities: Tensor) -> Tensor:
        """At the latent that all prompts share, so that they can be compared, and drawn in one plane."""
        return (velocities - self._origins)[:, 0]

    def _plot(self, velocities: Tensor) -> list[tuple[float, float]]:
        return [(x, y) for x, y in (self._directions(velocities) @ self._plane.T).tolist()]


def rms(rows: Tensor) -> Tensor:
    """The root mean square of each row."""
    return rows.flatten(1).square().mean(1).sqrt()


def _span(directions: Tensor, prompts: Sequence[str]) -> tuple[Tensor, tuple[str, str]]:
    """Two axes from the first prompts that add a new direction, and those prompts. The first lies at (1, 0)."""
    rest = directions
    axes, names = rest.new_zeros(2, rest.shape[1]), ["", ""]
    visible = 0.05 * float(rest.norm(dim=1).max())
    for axis in range(2):
        for index, length in enumerate(rest.norm(dim=1).tolist()):
            if length > visible:
                axes[axis], names[axis] = rest[index] / length, prompts[index]
                rest = rest - (rest @ axes[axis])[:, None] * axes[axis]
                break
    scale = directions[prompts.index(names[0])].norm()
    return axes / scale.clamp(min=1e-12), (names[0], names[1])
