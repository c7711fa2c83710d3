"""The training step: a lesson from each kind of term that the phrase has, and one update."""

import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from engine.language import Rule
from engine.objective.locality import is_gem, is_local
from engine.objective.loss import Score
from engine.objective.staging import deal_scenes, stage_rule
from engine.objective.terms import Hinge, compile_rule
from engine.sampling.denoiser import Denoiser
from engine.training import painting, rollout
from engine.training.checkpoint import State
from engine.training.jump import Jump
from engine.training.lanes import Course, Lanes, Lesson
from engine.training.window import window_lesson


class Trainer:
    def __init__(
        self,
        denoiser: Denoiser,
        rules: Sequence[Rule],
        pool: Sequence[str],
        lr: float,
        seed: int,
        score: Score | None = None,
    ) -> None:
        self._denoiser, self._rules, dice = denoiser, rules, random.Random(seed)
        self._course = course = Course(denoiser, rules, deal_scenes(pool, dice), dice, seed)
        kinds = {type(term) for rule in rules for term in compile_rule(rule)}
        self._lanes: list[Lanes[Any]] = []
        if kinds.intersection(rollout.KINDS):
            self._lanes.append(Lanes(course, rollout.Rollout, rollout.teach))
        for lane in (painting.Copy, painting.Freehand):
            if lane.kind in kinds:
                self._lanes.append(Lanes(course, lane, partial(painting.teach, score)))
        self._teachers: list[Callable[[], Lesson]] = [lanes.lesson for lanes in self._lanes]
        if Hinge in kinds:
            self._teachers.append(partial(window_lesson, course))

        self._jump = None if is_gem(rules) else Jump.solve(denoiser, rules, pool)
        self.jumps = self._jump is not None
        self.focus: Tensor | None = None  # while set, only these weights train, and other prompts cannot be reached
        self._optimizer = torch.optim.Adam([denoiser.adapter.flat], lr, fused=True)

    def prompts(self) -> Iterator[str]:
        """Every prompt that a step may ask for."""
        for scene in self._course.scenes:
            for term in (term for rule in self._rules for term in stage_rule(rule, scene)):
                yield from (term.prompt, *term.target, *self._denoiser.model.guidance_prompts(term.context))

    def set_rate(self, lr: float) -> None:
        self._optimizer.param_groups[0]["lr"] = lr

    def step(self) -> Tensor:
        """Gives each rule's loss before its weight."""
        adapter, lessons = self._denoiser.adapter, [teacher() for teacher in self._teachers]

        def learn() -> Tensor:
            adapter.gradient.zero_()
            return torch.stack([lesson() for lesson in lessons]).sum(0)

        losses = self._denoiser.fitting(learn)
        if self._jump:
            written, self._jump = self._jump.apply(self._denoiser), None
            self.focus = written.bool() if is_local(self._rules) else None
        else:
            if self.focus is not None:
                adapter.gradient.mul_(self.focus)
            torch.nn.utils.clip_grad_norm_(adapter.flat, 1.0)
            self._optimizer.step()
        return losses

    def state(self) -> State:
        """After at least one step."""
        return {
            "course": self._course.state(),
            "lanes": [lanes.state() for lanes in self._lanes],
            "focus": self.focus,
            "moments": dict(self._optimizer.state[self._denoiser.adapter.flat]),
            "rate": self._optimizer.param_groups[0]["lr"],
        }

    def restore(self, state: State) -> None:
        for lanes, states in zip(self._lanes, state["lanes"], strict=True):
            lanes.restore(states)
        self._course.restore(state["course"])
        self._jump, self.focus = None, state["focus"]
        self._optimizer.state[self._denoiser.adapter.flat] = state["moments"]
        self.set_rate(state["rate"])
