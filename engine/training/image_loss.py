"""The losses on decoded images: the pixel loss of `^`, and the reward loss of `;`.

At each step of a trajectory, the trained model's prediction of the clean image, `x₀ = z − σ·t(z)`, is decoded and
scored. The gradient passes through that one step, as in DRaFT (arXiv 2309.17400), so memory does not grow with the
number of steps. The step is not only the last, since by then what an image shows has long been decided.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from engine.models.base import Model
from engine.objective import Augmentation, Reward, Term, augmented_terms
from engine.objective.loss import Score, picture_loss
from engine.sampling import Denoiser, Query
from engine.training.context import TrainingContext
from engine.training.rollouts import IN_A_STEP, Rollout


class ImageSample(NamedTuple):
    """One term at one denoising step."""

    rule: int
    term: Term
    query: Query
    guidance: Tensor  # the velocities that advanced its trajectory, the prompt's own first


class ImageRollout(Rollout):
    """A trajectory for each `Pixel` term, or for each `Reward` term."""

    def __init__(self, kind: type[Term], context: TrainingContext, augmentation: Augmentation) -> None:
        terms = ((i, term) for i, rule in enumerate(context.rules) for term in augmented_terms(rule, augmentation))
        self.kind, self._terms = kind, [(index, term) for index, term in terms if isinstance(term, kind)]
        super().__init__(context, augmentation, [term.context for _, term in self._terms])

    def advance(self, velocities: Tensor) -> list[ImageSample]:
        """Take a denoising step, given the velocities of `guidance_queries`. The samples are from before it."""
        queries = self.trajectory.guidance_queries()
        self.trajectory.advance(velocities)
        return [
            ImageSample(rule, term, queries[i]._replace(prompt=term.prompt), velocities[i :: len(self._terms)])
            for i, (rule, term) in enumerate(self._terms)
        ]


def image_samples(denoiser: Denoiser, rollouts: Sequence[ImageRollout]) -> list[ImageSample]:
    """Advance rollouts of one kind.

    A reward scores the trained model's own images. The pixel loss follows the frozen model, as the trained one would
    soon be drawing another image, which no single step could turn into the target.
    """
    model_pass = denoiser.trained if rollouts[0].kind is Reward else denoiser.frozen
    queries = [rollout.trajectory.guidance_queries() for rollout in rollouts]
    parts = model_pass([query for each in queries for query in each]).split([len(each) for each in queries])
    return [sample for rollout, part in zip(rollouts, parts, strict=True) for sample in rollout.advance(part)]


def image_losses(context: TrainingContext, samples: Sequence[ImageSample], score: Score | None) -> Tensor:
    """The trained pass and the losses, (rules + 1,). With gradients on, it adds to the adapter's."""
    denoiser, losses, waiting = context.denoiser, torch.zeros_like(context.weights), iter(samples)
    for velocities, backward in denoiser.trained_with_gradient([sample.query for sample in samples]):
        gradients = []
        for velocity, sample in zip(velocities, waiting, strict=False):  # one at a time: a decoder needs much memory
            velocity = velocity.detach().requires_grad_()
            loss = picture_loss(sample.term, *_images(denoiser.model, sample, velocity), score) / IN_A_STEP
            losses[sample.rule] += loss.detach()
            if torch.is_grad_enabled():
                gradients.append(torch.autograd.grad(loss * context.weights[sample.rule], velocity)[0])
        if gradients:
            backward(torch.stack(gradients))
    return losses


def _images(model: Model, sample: ImageSample, velocity: Tensor) -> tuple[Tensor, Tensor | None]:
    """The decoded `x₀` of the trained model, and for `^` that of the frozen one: (1, 3, height, width)."""
    latent = sample.query.latent[None]
    sigma = sample.query.timestep / model.pipeline.scheduler.config.num_train_timesteps
    if isinstance(sample.term, Reward):
        return model.render(latent - sigma * model.guide(velocity[None], *sample.guidance[1:, None])), None
    # Without guidance, which early on overshoots so far that unlike latents decode to like images.
    return model.render(latent - sigma * velocity), model.render(latent - sigma * sample.guidance[0])
