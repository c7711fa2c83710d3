"""What all the losses of a run share."""

import random
from collections.abc import Sequence

import torch

from engine.language import Rule
from engine.objective import Augmentation, normalised, overshot, sample_augmentations
from engine.sampling import Denoiser, Trajectory
from engine.training.checkpoint import ContextState
from engine.training.retention import Retention


class TrainingContext:
    """The rules, their weights, the prompt augmentations, and every source of randomness.

    `weights` has one for each rule and then one for retention: (rules + 1,). So has every tensor of losses.
    """

    def __init__(self, denoiser: Denoiser, rules: Sequence[Rule], pool: Sequence[str], seed: int) -> None:
        self.denoiser, self.rules = denoiser, [overshot(rule) for rule in rules]
        self._rng, self._noise_rng = random.Random(seed), torch.Generator().manual_seed(seed)
        self.augmentations = sample_augmentations(pool, self._rng)
        self.weights = torch.tensor([*(rule.alpha for rule in normalised(rules)), 0.0], device=denoiser.model.device)
        self.retention = Retention(self.rules, self._rng, self.weights[-1])
        self.eta_scale = 1.0  # of GEM's η

    def augmentation(self) -> Augmentation:
        return self._rng.choice(self.augmentations)

    def trajectory(self, prompts: Sequence[str]) -> Trajectory:
        """From new noise, with a latent for each prompt."""
        model = self.denoiser.model
        return Trajectory(model, prompts, model.noise(len(prompts), self._noise_rng))

    def end_of(self, trajectory: Trajectory) -> int:
        """A random last step. That staggers the rollouts, and favours the early steps, where concepts are decided."""
        return int(torch.randint(trajectory.length, (), generator=self._noise_rng)) + 1

    def state(self) -> ContextState:
        return {
            "rng": list(self._rng.getstate()),
            "noise_rng": self._noise_rng.get_state(),
            "eta_scale": self.eta_scale,
            "retention": self.retention.state(),
        }

    def restore(self, state: ContextState) -> None:
        version, numbers, spare = state["rng"]
        self._rng.setstate((version, tuple(numbers), spare))
        self._noise_rng.set_state(state["noise_rng"])
        self.eta_scale = state["eta_scale"]
        self.retention.restore(state["retention"])
