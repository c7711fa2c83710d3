"""The retention loss: it holds bystanders where they are, and keeps synonyms edited."""

import random
from collections.abc import Collection, Iterator, Mapping, Sequence

from torch import Tensor

from engine.language import Rule
from engine.objective import Hinge, Match, Term, compile_rule, weighted_sum
from engine.training.checkpoint import RetentionState

PROMPTS = 6  # bystanders in each rollout
WEIGHTS = 0.25, 4.0  # the least and the most weight of the loss, beside 1 for the heaviest rule
LEAST_ODDS = 0.01
SYNONYM_SCALE, FOLLOW_SCALE = 0.5, 2.0


class Retention:
    """`mean ‖t(p) − f(p)‖²` over a few bystanders `p`, drawn by how far they have moved, plus the edit of a synonym.

    `weight` is the loss's place among the training context's weights, and is changed in place.
    """

    def __init__(self, rules: Sequence[Rule], rng: random.Random, weight: Tensor) -> None:
        self._rules, self._rng, self._weight = rules, rng, weight.fill_(WEIGHTS[0])
        self._odds: dict[str, float] = {}
        self._synonyms: dict[str, str] = {}
        self._asked: list[str] = []

    def hold(self, moved: Mapping[str, float], damaged: Collection[str], is_gentle: bool) -> None:
        """Take in a search. Retention costs the edit something, so it weighs little until there is damage."""
        odds = {prompt: min(distance, 0.5) ** 2 + LEAST_ODDS for prompt, distance in moved.items()}
        share = sum(odds.values()) / max(1, len(damaged))  # half of all draws go to the damaged
        self._odds = {prompt: each + share * (prompt in damaged) for prompt, each in odds.items()}
        least, most = WEIGHTS
        self._weight.mul_(2 if damaged else 0.7).clamp_(least if is_gentle else 1, most)

    def follow(self, synonyms: Mapping[str, str], asked: Sequence[str]) -> None:
        """`synonyms` gives the edited prompt that each stands for. The user named those that are `asked`."""
        self._synonyms, self._asked = dict(synonyms), [name for name in asked if name in synonyms]

    def draw(self, context: str) -> list[Term]:
        """Terms at the latents of another prompt, which costs no trajectory. At high noise those are all alike."""
        odds = self._odds
        held = list(dict.fromkeys(self._rng.choices([*odds], [*odds.values()], k=PROMPTS))) if odds else []
        return [*(Match(prompt, {prompt: 1}, context, 1 / len(held)) for prompt in held), *self._edits(context)]

    def state(self) -> RetentionState:
        return {
            "odds": list(self._odds.items()),
            "synonyms": list(self._synonyms.items()),
            "asked": self._asked,
            "weight": self._weight,
        }

    def restore(self, state: RetentionState) -> None:
        self._odds, self._synonyms, self._asked = dict(state["odds"]), dict(state["synonyms"]), state["asked"]
        self._weight.copy_(state["weight"])

    def _edits(self, context: str) -> Iterator[Term]:
        """Steps on the edited words alone would undo the closed-form edit of their synonyms."""
        kinds = ([*self._synonyms], SYNONYM_SCALE), (self._asked, FOLLOW_SCALE)
        for name, scale in {self._rng.choice(names): scale for names, scale in kinds if names}.items():
            terms = (term for rule in self._rules if rule.alpha > 0 for term in compile_rule(rule))
            edits = (term for term in terms if term.prompt == self._synonyms[name] and not term.is_pin)
            if edit := next((term for term in edits if isinstance(term, Match | Hinge)), None):
                target = weighted_sum(*((name if p == edit.prompt else p, w) for p, w in edit.target.items()))
                yield Match(name, target, context, scale)
