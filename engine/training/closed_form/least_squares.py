"""The least-squares fit behind the closed-form edit."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.linalg import solve_triangular
from torch.nn.functional import normalize

from engine.sampling import Tokens

KEEP = 10.0  # the weight of the whole vocabulary, beside 1 for all wordings of an edited name
EXACT = 25.0  # and of that name's mean token, so that holding others never waters the edit down
RIDGE = 0.03
FAINT = 0.03  # a direction this much weaker than the strongest is not worth a rank
READ_LENGTH = 16  # long rows let later steps, at the usual learning rate, move these few tokens quickly

REWEIGHTINGS = 3
LEAK, WORST_LEAK = 0.08, 0.38  # shares of an edited token's shift: a token gains weight from one to the other
BOOST = 0.2
MOST_BOOSTED = 2000
# Cosines with an edited token, between which a token's weight fades out. No linear map parts the same from the same,
# and one that tries throws other tokens about.
VOCABULARY_FADE, HELD_FADE = (0.55, 0.7), (0.85, 0.98)


class TokenMap(NamedTuple):
    """The map `x → x + writeᵀ·read·x`. Both have a row for each rank."""

    read: Tensor
    write: Tensor


class Shifts(NamedTuple):
    """Tokens, and what should be added to them."""

    vectors: Tensor  # (tokens, width)
    shifts: Tensor  # (tokens, width or more)
    weights: Tensor  # (tokens, 1)

    @classmethod
    def weighted(cls, vectors: Tensor, shifts: Tensor, weight: float) -> Self:
        return cls(vectors, shifts, torch.full((len(vectors), 1), float(weight)))

    @classmethod
    def still(cls, vectors: Tensor, weight: float) -> Self:
        return cls.weighted(vectors, vectors[:, :0], weight)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    def rows(self, places: list[int] | Tensor) -> Self:
        return type(self)(*(part[places] for part in self))

    def mean(self, weight: float) -> Self:
        shares = self.weights.T / self.weights.sum()
        return self.weighted(shares @ self.vectors, shares @ self.shifts, weight)


def fit_map(edited: Shifts, heads: Shifts, held: Sequence[Shifts], vocabulary: Tokens, free: Tensor) -> TokenMap:
    """The `M` that minimises `Σ w·‖M·x − shift‖²` over those tokens, plus `KEEP·mean ‖M·p‖²` over the vocabulary's.

    `heads` has each edited name's mean last token, and `free` marks the vocabulary's tokens that may change. A rare
    word weighs nothing in a mean, so the fit is repeated with more weight on the tokens that it moved most, as SPEED
    (arXiv 2503.07392) keeps the prompts that an edit would move most.
    """
    gram = vocabulary.gram.to(vocabulary.device) - vocabulary.gram_of(vocabulary.vectors[free])
    gram *= KEEP / len(vocabulary.vectors)
    gram.diagonal().add_(RIDGE * gram.diagonal().mean() + 1e-12)
    if held:
        vectors, _, weights = Shifts.joined(held)
        likeness = normalize(vectors - vocabulary.mean) @ normalize(heads.vectors - vocabulary.mean).T
        gram += vocabulary.gram_of(vectors, weights * _faded(likeness, *HELD_FADE))
    vectors, shifts, weights = Shifts.joined([edited, heads._replace(weights=EXACT * heads.weights)])
    scales = weights.sqrt() * vocabulary.damping(vectors)
    vectors, shifts = (scales * vectors).to(gram.device), (scales * shifts).to(gram.device)
    gram += vectors.T @ vectors

    heads = heads.rows(heads.weights[:, 0] == heads.weights.max())  # a synonym's neighbours are no synonyms
    distinct = _faded(vocabulary.likeness(heads.vectors), *VOCABULARY_FADE)[:, 0] * ~free
    usual_shift = heads.shifts.norm(dim=1).quantile(0.5).clamp(min=1e-12)
    for _ in range(REWEIGHTINGS):
        read, write = _regress(vectors, shifts, gram)
        leaks = (vocabulary.vectors @ (read * write.norm(dim=1, keepdim=True)).T).norm(dim=1) / usual_shift
        excess = (leaks.clamp(LEAK, WORST_LEAK) - LEAK) * distinct
        worst = excess.topk(min(MOST_BOOSTED, int((excess > 0).sum())))
        gram += vocabulary.gram_of(vocabulary.vectors[worst.indices], BOOST * worst.values[:, None])
    return _regress(vectors, shifts, gram)


def _regress(vectors: Tensor, shifts: Tensor, gram: Tensor) -> TokenMap:
    """`gram⁻¹·vectorsᵀ·shifts`, split into directions, strongest first, on the CPU."""
    # Tokens can be 12288 wide, but a few hundred shifts span few directions, and the SVD needs only those.
    basis = torch.linalg.qr(shifts.T).Q if len(shifts) < shifts.shape[1] else None
    shifts = shifts if basis is None else shifts @ basis
    factor = torch.linalg.cholesky(gram.double())
    whitened = solve_triangular(factor, (vectors.T @ shifts).double(), upper=False)
    inputs, strengths, outputs = torch.linalg.svd(whitened, full_matrices=False)
    count = int((strengths > FAINT * strengths[0].clamp(min=1e-3)).sum())
    read = solve_triangular(factor.T, inputs[:, :count], upper=True).T
    scales = READ_LENGTH / read.norm(dim=1, keepdim=True)
    write = (outputs[:count] * strengths[:count, None] / scales).float()
    return TokenMap((read * scales).float().cpu(), (write if basis is None else write @ basis.T).cpu())


def _faded(likeness: Tensor, start: float, end: float) -> Tensor:
    """(tokens, heads) → (tokens, 1): from 1 down to 0."""
    return ((end - likeness.amax(1, keepdim=True)) / (end - start)).clamp(0, 1)
