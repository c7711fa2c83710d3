"""The loss of a whole phrase, as a few batched tensor operations however many rules it has."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.linalg import vector_norm

from engine.objective.terms import Angle, Hinge, Match, Row, Term

Score = Callable[[Tensor, str], Tensor]
"""How well each of some pictures fits a prompt."""


class Targets(NamedTuple):
    """What a loss needs of the frozen model."""

    velocities: Tensor  # that each term is trained towards: (terms, latents, dimensions)
    hinge_starts: Tensor  # f(prompt) of each `Hinge`: (hinges, latents, dimensions)


class Objective:
    """Says which velocities the terms need, and turns them into a loss for each rule.

    Velocities have the shape (rows, latents, dimensions), in the order of `frozen_rows` and `trained_rows`.
    `like` gives their device and type.
    """

    def __init__(self, terms_by_rule: Sequence[Sequence[Term]], like: Tensor) -> None:
        # Terms are grouped by kind, so that each kind is one slice of every tensor.
        owned = [
            (rule, term)
            for kind in (Match, Hinge, Angle)
            for rule, terms in enumerate(terms_by_rule)
            for term in terms
            if isinstance(term, kind)
        ]
        self.owners = [rule for rule, _ in owned]
        self.terms = [term for _, term in owned]
        hinges = [term for term in self.terms if isinstance(term, Hinge)]
        angles = [term for term in self.terms if isinstance(term, Angle)]
        self._counts = [len(self.terms) - len(hinges) - len(angles), len(hinges), len(angles)]

        frozen: dict[Row, int] = {}
        trained: dict[Row, int] = {}
        targets = [{_index(frozen, p, term.context): w for p, w in term.target.items()} for term in self.terms]
        subjects = [_index(trained, term.prompt, term.context) for term in self.terms]
        hinge_starts = [_index(frozen, term.prompt, term.context) for term in hinges]
        angle_origins = [_index(trained, "", term.context) for term in angles]
        self.frozen_rows = list(frozen)
        self.trained_rows = list(trained)

        def place(values: Sequence[float], dtype: torch.dtype = like.dtype) -> Tensor:
            return torch.tensor(values, dtype=dtype).to(like.device, non_blocking=like.is_cuda)

        self._subjects = place(subjects, torch.long)
        self._hinge_starts = place(hinge_starts, torch.long)
        self._angle_origins = place(angle_origins, torch.long)
        self._etas = place([term.eta for term in hinges])[:, None]
        self._scales = place([term.scale for term in self.terms])
        self._owners = place(self.owners, torch.long)
        self._rule_count = len(terms_by_rule)
        self._target_terms = place([term for term, target in enumerate(targets) for _ in target], torch.long)
        self._target_rows = place([row for target in targets for row in target], torch.long)
        self._target_weights = place([weight for target in targets for weight in target.values()])[:, None, None]

    def targets(self, frozen: Tensor) -> Targets:
        """Each term's weighted sum of the `frozen` velocities."""
        zeros = frozen.new_zeros(len(self.terms), *frozen.shape[1:])
        sums = zeros.index_add_(0, self._target_terms, frozen[self._target_rows] * self._target_weights)
        return Targets(sums, frozen[self._hinge_starts])

    def term_losses(self, targets: Targets, trained: Tensor) -> Tensor:
        """Each term's loss before its scale, averaged over the latents: (terms,)."""
        matches = self._counts[0]
        squares = (trained[self._subjects[:matches]] - targets.velocities[:matches]).square().mean(-1)
        return torch.cat([squares, *self._curved_losses(targets, trained)]).mean(-1)

    def _curved_losses(self, targets: Targets, trained: Tensor) -> Iterator[Tensor]:
        """Those of the hinges and then of the angles, where there are any: (terms, latents)."""
        _, hinged, angled = self._subjects.split(self._counts)
        _, safes, references = targets.velocities.split(self._counts)
        if len(hinged):
            moved = trained[hinged]
            travelled = vector_norm(moved - targets.hinge_starts, dim=-1)
            yield torch.relu(vector_norm(moved - safes, dim=-1) - self._etas * travelled)
        if len(angled):
            directions = trained[angled] - trained.detach()[self._angle_origins]
            yield torch.cosine_similarity(references, directions, dim=-1).abs()

    def losses(self, targets: Targets, trained: Tensor) -> Tensor:
        """Each rule's loss before its weight: (rules,)."""
        scaled = self.term_losses(targets, trained) * self._scales
        return scaled.new_zeros(self._rule_count).index_add(0, self._owners, scaled)

    def gradient(self, frozen: Tensor, start: Tensor, alphas: Tensor) -> Callable[[Tensor], Tensor]:
        """The gradient of the phrase's loss as a function of the trained velocities, for a field to call often.

        That of the `Match` terms is a straight line, so it is found once, at `start`.
        """
        targets, matches = self.targets(frozen), self._counts[0]
        weights, curvature = alphas[self._owners] * self._scales, self.curvature(start, alphas)
        curved_weights = (weights[matches:, None] / start.shape[1]).expand(-1, start.shape[1])
        with torch.enable_grad():
            point = start.detach().requires_grad_()
            (pull,) = torch.autograd.grad(self.term_losses(targets, point)[:matches] @ weights[:matches], point)

        @torch.enable_grad()
        def at(trained: Tensor) -> Tensor:
            straight = torch.addcmul(pull, curvature, trained - start)
            if matches == len(self.terms):
                return straight
            point = trained.detach().requires_grad_()
            curved = torch.cat(list(self._curved_losses(targets, point)))
            return straight + torch.autograd.grad(curved, point, curved_weights)[0]

        return at

    def curvature(self, trained: Tensor, alphas: Tensor) -> Tensor:
        """How fast the `Match` terms' gradient grows as each trained row moves: (rows, 1, 1)."""
        matches = slice(self._counts[0])
        weights = (alphas[self._owners] * self._scales)[matches] * 2 / trained[0].numel()
        return trained.new_zeros(len(trained)).index_add_(0, self._subjects[matches], weights)[:, None, None]

    def distances(self, frozen: Tensor, trained: Tensor) -> list[float]:
        """Each term's loss on a linear scale: a root mean square of velocity, or for an `Angle` the cosine."""
        matched, hinged, angled = self.term_losses(self.targets(frozen), trained).split(self._counts)
        return torch.cat([matched.sqrt(), hinged / trained.shape[-1] ** 0.5, angled]).tolist()


def picture_loss(term: Term, trained: Tensor, frozen: Tensor | None, score: Score | None) -> Tensor:
    """A `Pixel` needs the `frozen` picture of its target, and a `Reward` the `score`."""
    if frozen is not None:
        return term.scale * (trained - frozen).square().mean()
    assert score
    return -term.scale * score(trained, term.prompt).mean()


def _index(rows: dict[Row, int], prompt: str, context: str) -> int:
    return rows.setdefault(Row(prompt, context), len(rows))
