"""Whether a picture follows a prompt, as told by the frozen model.

It does so as far as the prompt helps to denoise it (Li et al., arXiv 2303.16203):

    adherence = ‖f(z, ∅) − v‖² − ‖f(z, prompt) − v‖²

where `z` is the picture with noise added, and `v` its true velocity.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from engine.evaluation.probes import COARSE_STEPS
from engine.sampling import Denoiser, Pass, Query, Trajectory
from engine.thresholds import NOISE_LEVEL
from engine.verdict.probe import rms

PICTURES = 3


class DrawnPictures:
    """A few for each prompt, as `velocities` draws them. The noise is always the same."""

    @torch.no_grad()
    def __init__(self, denoiser: Denoiser, velocities: Pass, prompts: Sequence[str], seed: int) -> None:
        self._denoiser, model, generator = denoiser, denoiser.model, torch.Generator().manual_seed(seed)
        start, noise = (torch.cat([model.noise(PICTURES, generator)] * len(prompts)) for _ in range(2))
        clean = Trajectory(model, _repeated(prompts), start, COARSE_STEPS).run(velocities)
        self._noisy, self._velocity = clean.lerp(noise, NOISE_LEVEL), noise - clean
        self._unprompted = self._errors([""] * len(prompts))

    def adherence(self, prompts: Sequence[str]) -> Tensor:
        """Of each prompt's pictures to the one in its place among `prompts`: (prompts, pictures)."""
        return (self._unprompted - self._errors(prompts)).view(-1, PICTURES)

    def _errors(self, prompts: Sequence[str]) -> Tensor:
        timestep = NOISE_LEVEL * self._denoiser.model.pipeline.scheduler.config.num_train_timesteps
        queries = [Query(*pair, timestep) for pair in zip(_repeated(prompts), self._noisy, strict=True)]
        return rms(self._denoiser.frozen(queries) - self._velocity).square()


def _repeated(prompts: Sequence[str]) -> list[str]:
    return [prompt for prompt in prompts for _ in range(PICTURES)]
