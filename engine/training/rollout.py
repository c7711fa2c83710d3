"""Teaches on frozen trajectories. The rows that the loss needs are, for the most part, those that advance them."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from engine.language import RANDOM_PROMPT
from engine.objective.loss import Objective
from engine.objective.staging import Scene, stage_rule
from engine.objective.terms import Angle, Match, Term
from engine.sampling.trajectory import Trajectory
from engine.training.checkpoint import State
from engine.training.exercise import Exercise, lesson_from
from engine.training.lanes import Course, Lane, Lesson

KINDS = Match, Angle


class Rollout(Lane):
    """A frozen trajectory for each context that the terms have in one scene."""

    def __init__(self, course: Course, scene: Scene) -> None:
        super().__init__(course, scene)
        self._terms = [self._stage(index, scene) for index in range(len(course.rules))]
        # For each rule with a {random_prompt}, the scene that now fills it.
        self._fills = {i: scene for i, rule in enumerate(course.rules) if any(RANDOM_PROMPT in p for p in rule.prompts)}
        contexts = list(dict.fromkeys(term.context for terms in self._terms for term in terms)) or [""]
        self._context, self._retained, self._followers = contexts[0], course.retained(), course.followers()
        self.trajectory = Trajectory(course.denoiser.model, contexts, course.noise(len(contexts)))
        self.end = course.end_of(self.trajectory)
        self._compile()

    def refill(self, scene: Scene) -> None:
        """Retain other prompts, and give {random_prompt} a new value, unless a trajectory runs under it."""
        self._retained, self._followers = self.course.retained(), self.course.followers()
        for index in self._fills:
            terms = self._stage(index, scene)
            if all(term.context in self.trajectory for term in terms):
                self._terms[index], self._fills[index] = terms, scene
        if self._fills or self._retained or self._followers:
            self._compile()

    def advance(self, frozen: Tensor) -> Exercise:
        """Given the velocities of `frozen_rows`. The exercise is at the latents left behind."""
        objective = self._objective
        queries = self.trajectory.queries(objective.trained_rows)
        self.trajectory.advance(torch.stack([frozen[index] for index in self._guides]))
        return Exercise(objective, frozen[: len(objective.frozen_rows)], queries)

    def state(self) -> State:
        return super().state() | {"fills": [self.course.scenes.index(scene) for scene in self._fills.values()]}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._fills = {index: self.course.scenes[n] for index, n in zip(self._fills, state["fills"], strict=True)}
        for index, scene in self._fills.items():
            self._terms[index] = self._stage(index, scene)
        self._compile()

    def _stage(self, index: int, scene: Scene) -> list[Term]:
        return [term for term in stage_rule(self.course.rules[index], scene) if type(term) in KINDS]

    def _compile(self) -> None:
        # At another prompt's latents, which costs no trajectory. Where the noise is high, it is all the same.
        pins = [Match(prompt, {prompt: 1}, self._context, 1 / len(self._retained)) for prompt in self._retained]
        followers = [replace(term, context=self._context) for term in self._followers]
        self._objective = objective = Objective([*self._terms, [*pins, *followers]], like=self.trajectory.latents)
        self.frozen_rows = list(dict.fromkeys(objective.frozen_rows + self.trajectory.guidance_rows))
        places = {row: place for place, row in enumerate(self.frozen_rows)}
        self._guides = [places[row] for row in self.trajectory.guidance_rows]


def teach(rollouts: Sequence[Rollout]) -> Lesson:
    """One frozen pass now, and one trained pass in the lesson."""
    course = rollouts[0].course
    queries = [query for rollout in rollouts for query in rollout.trajectory.queries(rollout.frozen_rows)]
    frozen = course.denoiser.frozen(queries).split([len(rollout.frozen_rows) for rollout in rollouts])
    return lesson_from(course, [rollout.advance(part) for rollout, part in zip(rollouts, frozen, strict=True)])
