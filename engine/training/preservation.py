"""Keeps what a phrase does not name: the search finds the prompts that moved, and training then holds them."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from engine.evaluation.search import UNHARMED, DamageSearch
from engine.objective.prompts import is_name, with_article, words_in
from engine.training.closed_form import ClosedFormEdit, Findings
from engine.verdict.gauge import REACHED
from engine.verdict.judge import VISIBLE

LOOKS = 3  # for new suspects, at most
STIRRED = 0.15  # a bystander that moves further is held harder in the next solve
LEAST_WEIGHT, HARDER = 0.03, 5  # beside 1 for an edited name
MOST_MARKED = 4
COST = 0.1  # the share of its way that a rule may lose to holding damaged prompts


class Look(NamedTuple):
    """What a search found of the adapter as it stands."""

    moved: dict[str, float]
    damaged: dict[str, float]


class Preservation:
    """`weights` says how hard the closed form holds each prompt that was seen to move."""

    def __init__(self, edit: ClosedFormEdit, search: DamageSearch) -> None:
        self._edit, self._search, self._relations = edit, search, search.relations
        self.weights: dict[str, float] = {}
        self.harmed: list[str] = []
        self.marked: list[str] = []

    def initialise(self, is_local: bool, flat: Tensor, shortfall: Callable[[], float]) -> tuple[Tensor, Look]:
        """Solve, look for damage, hold what moved, and solve again. Gives the gradient mask, and the last look.

        `flat` has the adapter's weights, and `shortfall` tells the most that is left to a rule.
        """
        search, relations = self._search, self._relations
        mask = self._edit.apply(self._findings())
        if not is_local or relations.scoped:  # gradients will do more to other prompts than this does
            return mask, Look(search.moved(), {})
        if max(self._hold_harder(Look(search.moved(), {})).values(), default=0) > UNHARMED:  # these cost no encoding
            mask = self._edit.apply(self._findings())
        for count in range(1, LOOKS + 1):
            synonyms, moved = len(relations.synonyms), search.look()
            is_stirred = count == 1 and any(firmness * moved[p] > UNHARMED for p, firmness in search.held().items())
            is_unsettled = count < LOOKS and (is_stirred or synonyms < len(relations.synonyms))
            look = Look(moved, {} if is_unsettled else search.damaged(moved, is_final=count < LOOKS))
            if count == LOOKS or not (is_unsettled or look.damaged):
                break
            # What holding did not help shares a token with the edit, as "fire truck" does with "fire". Its last token
            # is marked, so that later steps can teach it to make up for that.
            pulls = self._hold_harder(look)
            stuck = [p for p in moved if p in self.weights and is_name(p) and pulls.get(p, 0) > VISIBLE] * (count > 1)
            before = (flat.clone(), mask, self.marked, shortfall()) if look.damaged else None
            self.marked = stuck[:MOST_MARKED]
            search.examine([with_article(words_in(prompt)[-1]) for prompt in self.marked])  # which must stay too
            mask = self._edit.apply(self._findings())
            if before and shortfall() > max(before[3], 0.5 * REACHED) + COST:  # holding them has undone the edit
                flat.copy_(before[0])
                self.marked, moved = before[2], search.moved()
                return before[1], Look(moved, search.damaged(moved))
        return mask, look

    def _findings(self) -> Findings:
        firmness, relations = self._search.held(), self._relations
        held = {p: max(firmness[p], p in self.harmed) * self.weights.get(p, LEAST_WEIGHT) for p in firmness}
        return Findings(relations.synonyms, relations.asked, held, self.marked, relations.scoped)

    def _hold_harder(self, look: Look) -> dict[str, float]:
        """Gives how far the bystanders moved, by how firmly they are held."""
        self.harmed += [prompt for prompt in look.damaged if prompt not in self.harmed]
        pulls = {p: max(firmness, p in look.damaged) * look.moved[p] for p, firmness in self._search.held().items()}
        for prompt in (prompt for prompt, pull in pulls.items() if pull > STIRRED):
            self.weights[prompt] = self.weights.get(prompt, LEAST_WEIGHT) * HARDER ** (1 + (prompt in look.damaged))
        return pulls
