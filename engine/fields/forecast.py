"""A field that goes the way of a real run: a closed-form edit, steps on the edited words, and then on everything.

It trains the run's own terms, but in place of a network it has a `Geometry`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import replace

import torch
from torch import Tensor
from torch.linalg import solve_ex

from engine.fields.base import Field
from engine.fields.geometry import Geometry
from engine.language import RANDOM_PROMPT, Op, Rule, materialize
from engine.objective import (
    Augmentation,
    Term,
    augmented_terms,
    content_words,
    default_rank,
    edited_words,
    is_local,
    leading,
    normalised,
    probe_terms,
    token_target,
    unrelated_prompts,
)
from engine.objective.loss import Objective
from engine.thresholds import CLOSED_FORM_PARTLY, FORECAST_REACHED, MISSED, STEP_LEAK
from engine.verdict import quoted
from engine.verdict.gauge import Gauge, Progress, Velocities
from engine.verdict.judge import Judgement
from engine.verdict.probe import Probe, rms

UNRELATED, PROBED = 4, 2  # prompts that stand for the pool, and how many of them are also probes
SCALE = 0.3  # the root mean square of a concept's direction, which sets how `%` and the hinge weigh against the rest
CLOSED_FORM_RIDGE = 0.03
PACES = tuple(0.25 * 2.5**step for step in range(10))  # how much training each step stands for
LONGEST_STEP = 1.0  # in units
MOST_TRACES = 6


class Cast:
    """The prompts that a forecast of some rules involves."""

    def __init__(self, rules: Sequence[Rule], watch: Sequence[str], pool: Sequence[str]) -> None:
        self.unrelated = unrelated_prompts(pool, [prompt for rule in rules for prompt in rule.prompts], UNRELATED)
        probed = materialize(rules, self.unrelated[0])
        self.named = [prompt for rule in probed for prompt in rule.prompts]
        terms = [term for rule in rules for term in self.terms(rule)]
        terms += (term for rule in probed for term in probe_terms(rule, self.unrelated[:PROBED]))
        prompts = ["", *self.named, *watch, *self.unrelated, *edited_words(rules)]
        prompts += (prompt for term in terms for prompt in (term.prompt, *term.target))
        self.prompts = list(dict.fromkeys(prompt.strip() for prompt in prompts))

    def terms(self, rule: Rule) -> list[Term]:
        """The rule's terms, averaged over a few augmentations. There are no latents here, and so no contexts."""
        varies = rule.op is Op.EXAGGERATE or any(RANDOM_PROMPT in prompt for prompt in rule.prompts)
        augmentations = [
            Augmentation("{}", self.unrelated[-1]),
            *(Augmentation("{}", p, p) for p in self.unrelated[:-1] if varies),
        ]
        terms = (term for augmentation in augmentations for term in augmented_terms(rule, augmentation))
        return [
            replace(term, prompt=term.prompt.strip(), context="", scale=term.scale / len(augmentations))
            for term in terms
        ]


class Forecast(Field):
    """Its weights are each prompt's velocity: (prompts, latents, dimensions)."""

    def __init__(
        self, name: str, cast: Cast, geometry_of: Callable[[Sequence[str]], Geometry], rank: int | None
    ) -> None:
        self._rank = rank
        self.name, self._cast, self._geometry = name, cast, geometry_of(cast.prompts)
        self._places = {prompt: place for place, prompt in enumerate(cast.prompts)}
        lengths = rms(self._geometry.directions)
        usual = float(rms(lengths[None, self._index(cast.named)]).nan_to_num()) or float(lengths.max()) or 1.0
        self._frozen = self._geometry.directions * (SCALE / usual)

    def train(self, rules: Sequence[Rule]) -> Tensor:
        terms = [self._cast.terms(rule) for rule in rules]
        alphas = [rule.alpha for rule in normalised(rules)]
        objective, probed = Objective(terms, like=self._frozen), materialize(rules, self._cast.unrelated[0])
        probes = [probe_terms(rule, self._cast.unrelated[:PROBED]) for rule in probed]
        gauge = Gauge(probed, probes, self.velocities(self._frozen), SCALE, guidance=1)
        words = edited_words(rules)[: self._rank or default_rank(rules)]
        holds = self._geometry.overlap[:, self._index(words)]  # how far each prompt has each word
        history = [self._frozen, self._closed_form(holds, terms, alphas)]

        def descend(kernel: Tensor) -> Progress:
            for weights in self._steps(history[-1], kernel, objective, self._frozen.new_tensor(alphas)):
                history.append(weights)
                progress = gauge.read(self.velocities(weights))
                if progress.is_reached and max(progress.of_edits, default=0) <= FORECAST_REACHED:
                    break
            return progress

        if not is_local(rules) or not holds.numel():
            descend(self._geometry.kernel)
        elif (local := descend(holds @ holds.T + STEP_LEAK * holds.sum(1))).worst_match > MISSED:
            kept = len(history)
            wide = descend(self._geometry.kernel)
            leak = float(rms((history[-1] - self._frozen)[self._index(self._cast.unrelated)]).max()) / SCALE
            if not wide.is_reached and wide.cost + leak >= local.cost:  # as a run keeps its best adapter
                del history[kept:]
        return torch.stack(history)

    def velocities(self, weights: Tensor) -> Velocities:
        return lambda rows: weights[self._index([row.prompt for row in rows])]

    def probe(self, rules: Sequence[Rule], watch: Sequence[str], axes: Sequence[str]) -> Probe:
        carriers = self._cast.unrelated[:PROBED]
        return Probe(rules, watch, self.velocities(self._frozen), landmarks=carriers, carriers=carriers, axes=axes)

    def features(self, prompt: str) -> Set[object]:
        return content_words(prompt)

    def traces(self, probe: Probe, history: Tensor) -> Mapping[str, Sequence[float]]:
        """`moved`, for the first few prompts and ∅."""
        prompts = list(dict.fromkeys([*probe.prompts[: MOST_TRACES - 1], ""]))
        paths = history[:, self._index(prompts)]
        moved = (paths - paths[0]).square().mean((2, 3)).sqrt() / probe.unit
        return {f"{quoted(prompt)} moved": trace for prompt, trace in zip(prompts, moved.T.tolist(), strict=True)}

    def caveats(self, rules: Sequence[Rule], judgement: Judgement, weights: Tensor) -> list[str]:
        notes, words = [], len(edited_words(rules))
        if words > (rank := self._rank or default_rank(rules)):
            notes.append(f"rank {rank} is too low to edit {words} words cleanly")
        rewritten = {rule.a for rule in rules if rule.op is not Op.ORTHOGONAL}
        if any(rule.op is Op.ORTHOGONAL and rule.alpha and rule.b not in rewritten for rule in rules):
            notes.append("`%` by itself can spoil the pictures of the prompt that it turns, which no field can see")
        return notes

    def _closed_form(self, holds: Tensor, terms: Sequence[Sequence[Term]], alphas: Sequence[float]) -> Tensor:
        """Ridge regression on the edited words, as in a run."""
        goals = [
            (term.prompt, target, alpha * term.scale)
            for alpha, rule_terms in zip(alphas, terms, strict=True)
            for term in rule_terms
            if alpha > 0 and term.prompt not in self._cast.unrelated and (target := token_target(term))
        ]
        if not goals:
            return self._frozen
        blends = torch.zeros(len(goals), len(self._places))
        entries = [(row, *part) for row, (p, target, _) in enumerate(goals) for part in (*target.items(), (p, -1))]
        rows, prompts, shares = zip(*entries, strict=True)
        blends.index_put_((torch.tensor(rows), self._index(prompts)), blends.new_tensor(shares), accumulate=True)
        blends *= blends.new_tensor([_closed_form_share(prompt, target) for prompt, target, _ in goals])[:, None]
        sources = holds[self._index([prompt for prompt, _, _ in goals])]
        ridge = torch.diag(CLOSED_FORM_RIDGE / blends.new_tensor([weight for *_, weight in goals]).clamp(min=1e-12))
        dual: Tensor = solve_ex(sources @ sources.T + ridge, blends @ self._frozen.flatten(1))[0]
        return self._frozen + (holds @ (sources.T @ dual)).view_as(self._frozen)

    def _steps(self, weights: Tensor, kernel: Tensor, objective: Objective, alphas: Tensor) -> Iterator[Tensor]:
        """Implicit steps, which are stable at any pace, so that ten cover what takes a run hundreds."""
        frozen = self.velocities(self._frozen)(objective.frozen_rows)
        rows = self._index([row.prompt for row in objective.trained_rows])
        reach, gradient_at = kernel[:, rows], objective.gradient(frozen, weights[rows], alphas)
        stiffness = objective.curvature(weights[rows], alphas)[:, 0] * reach[rows]
        inertia = torch.eye(len(rows)) * 2 / weights[0].numel()
        longest, last = LONGEST_STEP * SCALE, torch.zeros_like(weights[rows])
        for pace in PACES:
            gradient = torch.hardshrink(gradient_at(weights[rows]), 1e-9)
            if (gradient * last).sum() < 0:  # `%` and the hinge have corners, which a long step passes
                longest /= 2
            step = (reach @ solve_ex(inertia / pace + stiffness, gradient.flatten(1))[0]).view_as(weights)
            weights, last = weights - step / max(1.0, float(rms(step).max()) / longest), gradient
            yield weights

    def _index(self, prompts: Sequence[str]) -> Tensor:
        return torch.tensor([self._places[prompt.strip()] for prompt in prompts], dtype=torch.long)


def _closed_form_share(prompt: str, target: Mapping[str, float]) -> float:
    return 1.0 if len(content_words(leading(target))) == len(content_words(prompt)) else CLOSED_FORM_PARTLY
