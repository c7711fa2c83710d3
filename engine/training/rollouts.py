"""Latents to train on. No step denoises from noise: a few trajectories stay under way, and each step advances some."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from engine.language import RANDOM_PROMPT, Rule
from engine.objective import Angle, Augmentation, Match, Term, augmented_terms
from engine.objective.loss import Objective, Targets
from engine.sampling import Query
from engine.training.checkpoint import RolloutState
from engine.training.context import TrainingContext

UNDER_WAY, IN_A_STEP = 4, 2  # rollouts of each kind


class LossBatch(NamedTuple):
    """A loss on velocities at one latent for each context, which lacks only the trained pass."""

    objective: Objective
    targets: Targets
    queries: list[Query]  # for the objective's `trained_rows`


class Rollout:
    """A trajectory for each of `prompts`, on its way from noise to a random last step."""

    def __init__(self, context: TrainingContext, augmentation: Augmentation, prompts: Sequence[str]) -> None:
        self._context, self._augmentation = context, augmentation
        self.trajectory = context.trajectory(prompts)
        self._end = context.end_of(self.trajectory)

    @property
    def is_over(self) -> bool:
        return self.trajectory.position == self._end

    def refresh(self, augmentation: Augmentation) -> None:
        """Before each step but the first, draw anew whatever has no trajectory of its own."""

    def state(self) -> RolloutState:
        place = self._context.augmentations.index(self._augmentation)
        return {"augmentation": place, "end": self._end, "trajectory": self.trajectory.state(), "fills": []}

    def restore(self, state: RolloutState) -> None:
        self._end = state["end"]
        self.trajectory.restore(state["trajectory"])


class VelocityRollout(Rollout):
    """The frozen trajectories of the `Match` and `Angle` terms, and the objective on them.

    The velocities that advance it are, for the most part, those that the targets need, so one frozen pass gives both.
    """

    KINDS = Match, Angle

    def __init__(self, context: TrainingContext, augmentation: Augmentation) -> None:
        self._terms = [self._terms_of(rule, augmentation) for rule in context.rules]
        # For each rule with a {random_prompt}, the augmentation that now fills it.
        self._fills = {
            index: augmentation
            for index, rule in enumerate(context.rules)
            if any(RANDOM_PROMPT in prompt for prompt in rule.prompts)
        }
        self._prompts = list(dict.fromkeys(term.context for terms in self._terms for term in terms)) or [""]
        self._retained = context.retention.draw(self._prompts[0])
        super().__init__(context, augmentation, self._prompts)
        self._compile()

    def frozen_queries(self) -> list[Query]:
        """For the objective's `frozen_rows`, and then any others that guidance needs."""
        return self.trajectory.queries(self._frozen_rows)

    def trained_queries(self) -> list[Query]:
        return self.trajectory.queries(self.objective.trained_rows)

    def advance(self, frozen: Tensor) -> None:
        """Take a denoising step, given the velocities of `frozen_queries`."""
        self.trajectory.advance(torch.stack([frozen[index] for index in self._guides]))

    def refresh(self, augmentation: Augmentation) -> None:
        self._retained = self._context.retention.draw(self._prompts[0])
        for index in self._fills:
            terms = self._terms_of(self._context.rules[index], augmentation)
            if all(term.context in self.trajectory for term in terms):
                self._terms[index], self._fills[index] = terms, augmentation
        if self._fills or self._retained:
            self._compile()

    def state(self) -> RolloutState:
        return super().state() | {"fills": [self._context.augmentations.index(each) for each in self._fills.values()]}

    def restore(self, state: RolloutState) -> None:
        super().restore(state)
        for index, place in zip(self._fills, state["fills"], strict=True):
            self._fills[index] = self._context.augmentations[place]
            self._terms[index] = self._terms_of(self._context.rules[index], self._fills[index])
        self._compile()

    def _terms_of(self, rule: Rule, augmentation: Augmentation) -> list[Term]:
        return [term for term in augmented_terms(rule, augmentation) if type(term) in self.KINDS]

    def _compile(self) -> None:
        self.objective = Objective([*self._terms, self._retained], like=self.trajectory.latents)
        self._frozen_rows = list(dict.fromkeys(self.objective.frozen_rows + self.trajectory.guidance_rows))
        places = {row: place for place, row in enumerate(self._frozen_rows)}
        self._guides = [places[row] for row in self.trajectory.guidance_rows]


Kind = TypeVar("Kind", bound=Rollout)


class Rollouts(Generic[Kind]):
    """Rollouts of one kind, which take turns. One that is over is replaced."""

    def __init__(self, context: TrainingContext, start: Callable[[TrainingContext, Augmentation], Kind]) -> None:
        self._context, self._start = context, start
        self._queue = deque(start(context, context.augmentation()) for _ in range(UNDER_WAY))

    def draw(self) -> list[Kind]:
        """Those whose turn it is."""
        return [self._next() for _ in range(IN_A_STEP)]

    def state(self) -> list[RolloutState]:
        return [rollout.state() for rollout in self._queue]

    def restore(self, states: list[RolloutState]) -> None:
        """This draws random numbers, so restore the training context afterwards."""
        context = self._context
        self._queue = deque(self._start(context, context.augmentations[state["augmentation"]]) for state in states)
        for rollout, state in zip(self._queue, states, strict=True):
            rollout.restore(state)

    def _next(self) -> Kind:
        rollout, augmentation = self._queue.popleft(), self._context.augmentation()
        if rollout.is_over:
            rollout = self._start(self._context, augmentation)
        else:
            rollout.refresh(augmentation)
        self._queue.append(rollout)
        return rollout
