"""How far each `;` rule has come: the scores of a few pictures, always from the same noise."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch

from engine.evaluation.collapse import CollapseCheck
from engine.language import Op, Rule
from engine.sampling import Denoiser, Pass
from engine.scorers.scorer import Scorer

PICTURES = 4


class RewardScore(NamedTuple):
    frozen: float
    trained: float
    remaining: float  # a reward has no target, so this is 1 / (1 + the gain in logits)
    error_ratio: float


class RewardEvaluator:
    def __init__(self, denoiser: Denoiser, collapse: CollapseCheck, scorer: Scorer, rules: Sequence[Rule]) -> None:
        self._denoiser, self._collapse, self._scorer = denoiser, collapse, scorer
        self._rules = {index: rule for index, rule in enumerate(rules) if rule.op is Op.REWARD and rule.alpha}
        self._frozen = {index: self._look(denoiser.frozen, rule.a)[0] for index, rule in self._rules.items()}

    def scores(self) -> dict[int, RewardScore]:
        """By the rule's place in the phrase."""
        scores = {}
        for index, rule in self._rules.items():
            frozen, (trained, error_ratio) = self._frozen[index], self._look(self._denoiser.trained, rule.a)
            gain = math.copysign(self._scorer.sharpness, rule.alpha) * (trained - frozen)
            scores[index] = RewardScore(frozen, trained, 1 / (1 + gain) if gain > 0 else 1 - gain, error_ratio)
        return scores

    @torch.no_grad()
    def _look(self, velocities: Pass, prompt: str) -> tuple[float, float]:
        latents, error_ratio = self._collapse.draw(velocities, [prompt] * PICTURES)
        scores = [self._scorer(self._denoiser.model.render(latent), prompt) for latent in latents.split(1)]
        return float(torch.cat(scores).mean()), float(error_ratio.mean())
