"""Teaches `^` and `;`, whose losses are on pictures.

At each step of a trajectory, the student's guess at the clean picture is decoded and judged. The gradient passes
through that one step, as in DRaFT (arXiv 2309.17400), so memory does not grow with the number of steps. The step is
not only the last, since by then what a picture shows has long been decided.
"""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from engine.models.base import Model
from engine.objective.loss import Score, picture_loss
from engine.objective.staging import Scene, stage_rule
from engine.objective.terms import Pixel, Reward, Term
from engine.sampling.denoiser import Query
from engine.sampling.trajectory import Trajectory
from engine.training.lanes import Course, Lane, Lesson


class Guess(NamedTuple):
    """One term at one step."""

    rule: int
    term: Term
    query: Query
    leader: Tensor  # the velocities that advanced the trajectory, its own prompt's first


class Painting(Lane):
    """A trajectory for each term of one kind."""

    kind: ClassVar[type[Term]]

    def __init__(self, course: Course, scene: Scene) -> None:
        super().__init__(course, scene)
        staged = ((index, term) for index, rule in enumerate(course.rules) for term in stage_rule(rule, scene))
        self._terms = [(index, term) for index, term in staged if isinstance(term, self.kind)]
        contexts = [term.context for _, term in self._terms]
        self.trajectory = Trajectory(course.denoiser.model, contexts, course.noise(len(contexts)))
        self.end = course.end_of(self.trajectory)

    def refill(self, scene: Scene) -> None:
        """Nothing may change, as every term has a trajectory."""

    def advance(self, velocities: Tensor) -> list[Guess]:
        """Given the velocities of the trajectory's `guidance_queries`."""
        queries = self.trajectory.guidance_queries()
        self.trajectory.advance(velocities)
        return [
            Guess(rule, term, queries[i]._replace(prompt=term.prompt), velocities[i :: len(self._terms)])
            for i, (rule, term) in enumerate(self._terms)
        ]


class Copy(Painting):
    """The teacher leads. On its own way the student soon has another picture, which no single step can mend."""

    kind = Pixel


class Freehand(Painting):
    """The student leads, as it is the student's own picture that is scored."""

    kind = Reward


def teach(score: Score | None, paintings: Sequence[Painting]) -> Lesson:
    course = paintings[0].course
    leader = course.denoiser.frozen if isinstance(paintings[0], Copy) else course.denoiser.trained
    velocities = leader([query for painting in paintings for query in painting.trajectory.guidance_queries()])
    parts = zip(paintings, velocities.split([len(each.trajectory.guidance_rows) for each in paintings]), strict=True)
    guesses = [guess for painting, part in parts for guess in painting.advance(part)]
    return partial(_backpropagate, course, score, guesses, 1 / len(paintings))


def _backpropagate(course: Course, score: Score | None, guesses: Sequence[Guess], share: float) -> Tensor:
    model, losses, waiting = course.denoiser.model, torch.zeros_like(course.alphas), iter(guesses)
    for velocities, backward in course.denoiser.learning([guess.query for guess in guesses]):
        gradients = []
        for velocity, guess in zip(velocities, waiting, strict=False):  # a decoder needs much memory
            velocity = velocity.detach().requires_grad_()
            loss = share * picture_loss(guess.term, *_pictures(model, guess, velocity), score)
            gradients.append(torch.autograd.grad(loss * course.alphas[guess.rule], velocity)[0])
            losses[guess.rule] += loss.detach()
        backward(torch.stack(gradients))
    return losses


def _pictures(model: Model, guess: Guess, velocity: Tensor) -> tuple[Tensor, Tensor | None]:
    """The student's, and for `^` the teacher's: where a velocity leads, if followed in a straight line to the end."""
    latent = guess.query.latent[None]
    noise_level = guess.query.timestep / model.pipeline.scheduler.config.num_train_timesteps
    if isinstance(guess.term, Reward):
        return model.render(latent - noise_level * model.guide(velocity[None], *guess.leader[1:, None])), None
    # Without guidance, which early on overshoots so far that unlike latents decode to like pictures.
    return model.render(latent - noise_level * velocity), model.render(latent - noise_level * guess.leader[0])
