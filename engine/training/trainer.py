"""The training step: a lesson from each kind of term that the phrase has, and one update."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from engine.language import Rule
from engine.objective.locality import overshot
from engine.objective.loss import Score
from engine.objective.staging import deal_scenes, stage_rule
from engine.objective.terms import Hinge, compile_rule
from engine.sampling.denoiser import Denoiser
from engine.training import painting, rollout
from engine.training.checkpoint import State
from engine.training.lanes import Course, Lanes, Lesson
from engine.training.window import window_lesson


class Trainer:
    """`held` are the prompts of the retention loss, with how far each is feared to move."""

    def __init__(
        self,
        denoiser: Denoiser,
        rules: Sequence[Rule],
        pool: Sequence[str],
        lr: float,
        seed: int,
        score: Score | None = None,
        held: Mapping[str, float] | None = None,
    ) -> None:
        self._rules = rules = [overshot(rule) for rule in rules]
        self._denoiser, dice = denoiser, random.Random(seed)
        self.course = course = Course(denoiser, rules, deal_scenes(pool, dice), dice, seed)
        course.hold(held or {}, (), is_gentle=True)
        kinds = {type(term) for rule in rules for term in compile_rule(rule)}
        self._lanes: list[Lanes[Any]] = []
        if held or kinds.intersection(rollout.KINDS):
            self._lanes.append(Lanes(course, rollout.Rollout, rollout.teach))
        for lane in (painting.Copy, painting.Freehand):
            if lane.kind in kinds:
                self._lanes.append(Lanes(course, lane, partial(painting.teach, score)))
        self._teachers: list[Callable[[], Lesson]] = [lanes.lesson for lanes in self._lanes]
        if Hinge in kinds:
            self._teachers.append(partial(window_lesson, course))
        self.mask: Tensor | None = None  # while set, only these weights train
        self._optimizer = torch.optim.Adam([denoiser.adapter.flat], lr, fused=True)

    def prompts(self) -> Iterator[str]:
        """Every prompt that a step may ask for, but for those that are held."""
        for scene in self.course.scenes:
            for term in (term for rule in self._rules for term in stage_rule(rule, scene)):
                yield from (term.prompt, *term.target, *self._denoiser.model.guidance_prompts(term.context))

    def set_rate(self, lr: float) -> None:
        self._optimizer.param_groups[0]["lr"] = lr

    def step(self, update: bool = True) -> Tensor:
        """Gives each rule's loss before its weight."""
        adapter, lessons = self._denoiser.adapter, [teacher() for teacher in self._teachers]

        def learn() -> Tensor:
            adapter.gradient.zero_()
            return torch.stack([lesson() for lesson in lessons]).sum(0)

        losses = self._denoiser.fitting(learn)
        if update:
            if self.mask is not None:
                adapter.gradient.mul_(self.mask)
            torch.nn.utils.clip_grad_norm_(adapter.flat, 1.0)
            self._optimizer.step()
        return losses[:-1]

    def state(self) -> State:
        """After at least one step."""
        return {
            "course": self.course.state(),
            "lanes": [lanes.state() for lanes in self._lanes],
            "focus": self.mask,
            "moments": dict(self._optimizer.state[self._denoiser.adapter.flat]),
            "rate": self._optimizer.param_groups[0]["lr"],
        }

    def restore(self, state: State) -> None:
        # From the end: a checkpoint from before retention may lack the rollouts, which then start afresh.
        for lanes, states in zip(self._lanes[::-1], state["lanes"][::-1], strict=False):
            lanes.restore(states)
        self.course.restore(state["course"])
        self.mask = state["focus"]
        self._optimizer.state[self._denoiser.adapter.flat] = state["moments"]
        self.set_rate(state["rate"])
