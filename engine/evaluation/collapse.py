"""Whether the trained model still draws pictures, as told by the frozen one.

A loss can fall while the model collapses, and `++` rightly moves every prompt a long way, so neither tells. But the
frozen model is good at denoising any real picture, whatever it shows, and bad at denoising a collapsed one.
"""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from engine.evaluation.probes import COARSE_STEPS
from engine.sampling import Denoiser, Pass, Query, Trajectory
from engine.thresholds import NOISE_LEVEL
from engine.verdict.probe import rms


class CollapseCheck:
    """The error ratio of a picture `x`: `‖f(z, ∅) − (ε − x)‖`, at `z = (1 − σ)·x + σ·ε`, over its usual value.

    The usual value is that of the frozen model's own pictures of the `unrelated` prompts.
    """

    def __init__(self, denoiser: Denoiser, unrelated: Sequence[str], seed: int) -> None:
        self._denoiser, self._unrelated, self._seed = denoiser, unrelated, seed

    def error_ratio(self, prompts: Sequence[str], pictures: int = 1) -> list[float]:
        """For each prompt, the frozen model's error on the trained pictures, over its usual error on its own."""
        return self.draw(self._denoiser.trained, list(prompts) * pictures)[1].view(pictures, -1).mean(0).tolist()

    def draw(self, velocities: Pass, prompts: Sequence[str]) -> tuple[Tensor, Tensor]:
        """A clean latent for each prompt, and its error ratio."""
        pictures, errors = self._errors(velocities, prompts)
        return pictures, (errors / self._usual).nan_to_num(torch.inf)

    @cached_property
    def _usual(self) -> Tensor:
        return self._errors(self._denoiser.frozen, self._unrelated)[1].mean()

    def _errors(self, velocities: Pass, prompts: Sequence[str]) -> tuple[Tensor, Tensor]:
        model, generator = self._denoiser.model, torch.Generator().manual_seed(self._seed)
        pictures = Trajectory(model, prompts, model.noise(len(prompts), generator), COARSE_STEPS).run(velocities)
        noise = model.noise(len(prompts), generator)
        timestep = NOISE_LEVEL * model.pipeline.scheduler.config.num_train_timesteps
        guess = self._denoiser.frozen([Query("", latent, timestep) for latent in pictures.lerp(noise, NOISE_LEVEL)])
        return pictures, rms(guess - (noise - pictures))
