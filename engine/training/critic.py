"""How far each `;` rule has come: the scores of a few pictures, always from the same noise."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch

from engine.evaluation.soundness import Soundness
from engine.language import Op, Rule
from engine.sampling.denoiser import Denoiser, Pass
from engine.scorers.scorer import Scorer

PICTURES = 4


class Review(NamedTuple):
    frozen: float
    trained: float
    remaining: float  # a reward has no target, so this is 1 / (1 + the gain in logits)
    strangeness: float


class Critic:
    def __init__(self, denoiser: Denoiser, soundness: Soundness, scorer: Scorer, rules: Sequence[Rule]) -> None:
        self._denoiser, self._soundness, self._scorer = denoiser, soundness, scorer
        self._rules = {index: rule for index, rule in enumerate(rules) if rule.op is Op.REWARD and rule.alpha}
        self._frozen = {index: self._look(denoiser.frozen, rule.a)[0] for index, rule in self._rules.items()}

    def reviews(self) -> dict[int, Review]:
        """By the rule's place in the phrase."""
        reviews = {}
        for index, rule in self._rules.items():
            frozen, (trained, strangeness) = self._frozen[index], self._look(self._denoiser.trained, rule.a)
            gain = math.copysign(self._scorer.sharpness, rule.alpha) * (trained - frozen)
            reviews[index] = Review(frozen, trained, 1 / (1 + gain) if gain > 0 else 1 - gain, strangeness)
        return reviews

    @torch.no_grad()
    def _look(self, velocities: Pass, prompt: str) -> tuple[float, float]:
        latents, strangeness = self._soundness.draw(velocities, [prompt] * PICTURES)
        scores = [self._scorer(self._denoiser.model.render(latent), prompt) for latent in latents.split(1)]
        return float(torch.cat(scores).mean()), float(strangeness.mean())
