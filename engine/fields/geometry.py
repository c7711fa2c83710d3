"""What a forecast knows of some prompts: where they point, and how a step on one moves the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import normalize

from engine.objective import words_in
from engine.thresholds import SHARED, SHARED_BY_TEXT, TOKEN_LEAK, WORD_COSINE, WORD_ORDER

DIMENSIONS = 256


@dataclass(frozen=True)
class Geometry:
    directions: Tensor  # (prompts, latents, DIMENSIONS): f(p) − f(∅)
    kernel: Tensor  # (prompts, prompts), with ones on its diagonal: how far a step of the whole adapter carries
    overlap: Tensor  # (prompts, prompts): how far the first moves when the second, a word, has its tokens edited


def _counts(prompts: Sequence[Sequence[object]]) -> Tensor:
    """(prompts, distinct items), from each prompt's items."""
    columns: dict[object, int] = {}
    places = [(row, columns.setdefault(item, len(columns))) for row, items in enumerate(prompts) for item in items]
    counts = torch.zeros(len(prompts), len(columns))
    return counts.index_put_(
        torch.tensor(places, dtype=torch.long).view(-1, 2).unbind(1), torch.ones(()), accumulate=True
    )


def words_geometry(prompts: Sequence[str]) -> Geometry:
    """From the words alone: each has a direction of its own, and prompts overlap by those that they share."""
    words = [words_in(prompt) for prompt in prompts]
    singles, pairs = _counts(words), _counts([list(pairwise(each)) for each in words])
    common = singles.sum(1, keepdim=True).sqrt()
    parts = torch.cat([WORD_COSINE**0.5 * common, (1 - WORD_COSINE) ** 0.5 * singles, WORD_ORDER * pairs], dim=1)
    directions = parts @ _axes(1 << parts.shape[1].bit_length())[: parts.shape[1]]

    has_text, own = common.sign(), normalize(singles)
    kernel = SHARED + SHARED_BY_TEXT * has_text * has_text.T + (1 - SHARED - SHARED_BY_TEXT) * own @ own.T
    return Geometry(directions[:, None], kernel.fill_diagonal_(1.0), singles @ own.T + TOKEN_LEAK * (1 + common))


@lru_cache(maxsize=4)
def _axes(count: int) -> Tensor:
    """Unit vectors: exactly perpendicular as far as there is room, and nearly so beyond."""
    extra = torch.randn(max(0, count - DIMENSIONS), DIMENSIONS, generator=torch.Generator().manual_seed(0))
    return torch.cat([torch.eye(DIMENSIONS), normalize(extra)])
