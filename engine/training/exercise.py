"""The gradient of losses on velocities, a batch of rows at a time."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from engine.objective.loss import Objective
from engine.sampling.denoiser import Query
from engine.training.lanes import Course, Lesson


class Exercise(NamedTuple):
    """An objective at one latent for each context."""

    objective: Objective
    frozen: Tensor  # the velocities of its `frozen_rows`
    queries: list[Query]  # for its `trained_rows`

    def losses(self, trained: Tensor) -> Tensor:
        return self.objective.losses(self.frozen.flatten(1)[:, None], trained.flatten(1)[:, None])


def lesson_from(course: Course, exercises: Sequence[Exercise]) -> Lesson:
    return partial(_backpropagate, course, exercises)


def _backpropagate(course: Course, exercises: Sequence[Exercise]) -> Tensor:
    """Each term has a gradient through one row alone, so rows not yet computed can stand as zeros.

    The exception is `%`, which reads t(∅) as well; those rows go first.
    """
    queries = [query for exercise in exercises for query in exercise.queries]
    order = sorted(range(len(queries)), key=lambda index: queries[index].prompt != "")
    trained = queries[0].latent.new_zeros(len(queries), *queries[0].latent.shape).requires_grad_()
    places, done = torch.tensor(order).to(trained.device, non_blocking=trained.is_cuda), 0
    for velocities, backward in course.denoiser.learning([queries[index] for index in order]):
        batch, done = places[done : done + len(velocities)], done + len(velocities)
        trained.detach().index_copy_(0, batch, velocities)
        parts = zip(exercises, trained.split([len(exercise.queries) for exercise in exercises]), strict=True)
        losses = torch.stack([exercise.losses(part) for exercise, part in parts]).mean(0)
        backward(torch.autograd.grad(losses @ course.alphas, trained)[0][batch])
    return losses.detach()
