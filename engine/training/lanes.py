"""Latents to learn from, without denoising from noise at each step: a few trajectories stay under way."""

import random
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Generic, TypeVar

import torch
from torch import Tensor

from engine.language import Rule
from engine.objective.staging import Scene
from engine.objective.terms import Hinge, Match, Term, compile_rule, weighted_sum
from engine.sampling.denoiser import Denoiser
from engine.sampling.trajectory import Trajectory
from engine.training.checkpoint import State

LANES = 4
LANES_A_STEP = 2
RETAINED = 6  # prompts in each lane
RETENTION = 0.25, 4.0  # the least and the most weight of their mean loss, beside 1 for the heaviest rule
FLOOR = 0.01

Lesson = Callable[[], Tensor]
"""Adds to the adapter's gradient, and gives each rule's loss. It may be called again, after memory ran out."""


class Course:
    """What all parts of a run's teaching share: the rules, their wordings, and every source of chance."""

    def __init__(
        self, denoiser: Denoiser, rules: Sequence[Rule], scenes: Sequence[Scene], dice: random.Random, seed: int
    ):
        self.denoiser, self.rules, self.scenes, self._dice = denoiser, rules, scenes, dice
        self._generator = torch.Generator().manual_seed(seed)
        # Adam ignores the loss's scale but clipping does not, so weights are kept as the shares that they are.
        heaviest = max(abs(rule.alpha) for rule in rules) or 1.0
        # The last weight, like the last loss of every lesson, is that of retention.
        shares = [*(rule.alpha / heaviest for rule in rules), RETENTION[0]]
        self.alphas = torch.tensor(shares, device=denoiser.model.device)
        self.held: dict[str, float] = {}  # the prompts to retain, with their odds
        self.synonyms: dict[str, str] = {}  # with the edited prompt that each stands for
        self.asked: list[str] = []  # those of them that the user named
        self.eta_scale = 1.0  # of GEM's η, which falls while a closed hinge leaves its concept in view

    def hold(self, moved: Mapping[str, float], damaged: Collection[str], is_gentle: bool) -> None:
        """Take in a probe. Retention costs the edit something, so it weighs little until there is damage."""
        odds = {prompt: min(distance, 0.5) ** 2 + FLOOR for prompt, distance in moved.items()}
        share = sum(odds.values()) / max(1, len(damaged))  # half of all draws go to the damaged
        self.held = {prompt: each + share * (prompt in damaged) for prompt, each in odds.items()}
        least, most = RETENTION
        self.alphas[-1] = (self.alphas[-1] * (2 if damaged else 0.7)).clamp(least if is_gentle else 1, most)

    def retained(self) -> list[str]:
        """A few of the held prompts."""
        return (
            [*dict.fromkeys(self._dice.choices([*self.held], [*self.held.values()], k=RETAINED))] if self.held else []
        )

    def followers(self) -> list[Term]:
        """The edit of a few synonyms, which steps on the edited words alone would undo."""
        names = {
            self._dice.choice(names): weight for names, weight in (([*self.synonyms], 0.5), (self.asked, 2)) if names
        }
        terms: list[Term] = []
        for name, weight in names.items():
            own = (term for rule in self.rules if rule.alpha > 0 for term in compile_rule(rule))
            edits = (term for term in own if term.prompt == self.synonyms[name] and not term.is_pin)
            if edit := next((term for term in edits if isinstance(term, Match | Hinge)), None):
                target = weighted_sum(*((name if p == edit.prompt else p, w) for p, w in edit.target.items()))
                terms.append(Match(name, target, "", weight))
        return terms

    def scene(self) -> Scene:
        return self._dice.choice(self.scenes)

    def noise(self, count: int) -> Tensor:
        return self.denoiser.model.noise(count, self._generator)

    def end_of(self, trajectory: Trajectory) -> int:
        """An end at random staggers the lanes, and dwells on the early steps, where concepts are decided."""
        return int(torch.randint(trajectory.length, (), generator=self._generator)) + 1

    def state(self) -> State:
        return {
            "dice": self._dice.getstate(),
            "generator": self._generator.get_state(),
            "held": self.held,
            "synonyms": self.synonyms,
            "asked": self.asked,
            "eta_scale": self.eta_scale,
            "alphas": self.alphas,
        }

    def restore(self, state: State) -> None:
        version, numbers, spare = state["dice"]
        self._dice.setstate((version, tuple(numbers), spare))
        self._generator.set_state(state["generator"])
        self.held, self.eta_scale = state.get("held", self.held), state.get("eta_scale", 1.0)
        self.synonyms, self.asked = state.get("synonyms", {}), state.get("asked", [])
        self.alphas = state.get("alphas", self.alphas)


class Lane(ABC):
    """The phrase in one scene, on its way from noise."""

    trajectory: Trajectory
    end: int

    def __init__(self, course: Course, scene: Scene) -> None:
        self.course, self.scene = course, scene

    @abstractmethod
    def refill(self, scene: Scene) -> None:
        """Take from `scene` what may change on the way."""

    def state(self) -> State:
        return {"scene": self.course.scenes.index(self.scene), "end": self.end, "trajectory": self.trajectory.state()}

    def restore(self, state: State) -> None:
        self.end = state["end"]
        self.trajectory.restore(state["trajectory"])


Kind = TypeVar("Kind", bound=Lane)


class Lanes(Generic[Kind]):
    """Lanes of one kind, which take turns. `teach` advances those whose turn it is."""

    def __init__(self, course: Course, kind: type[Kind], teach: Callable[[Sequence[Kind]], Lesson]) -> None:
        self._course, self._kind, self._teach = course, kind, teach
        self._lanes = deque(kind(course, course.scene()) for _ in range(LANES))

    def lesson(self) -> Lesson:
        return self._teach([self._next() for _ in range(LANES_A_STEP)])

    def state(self) -> list[State]:
        return [lane.state() for lane in self._lanes]

    def restore(self, states: list[State]) -> None:
        """This draws on the course's chance, so restore that afterwards."""
        self._lanes = deque(self._kind(self._course, self._course.scenes[state["scene"]]) for state in states)
        for lane, state in zip(self._lanes, states, strict=True):
            lane.restore(state)

    def _next(self) -> Kind:
        lane, scene = self._lanes.popleft(), self._course.scene()
        if lane.trajectory.position == lane.end:
            lane = self._kind(self._course, scene)
        else:
            lane.refill(scene)
        self._lanes.append(lane)
        return lane
