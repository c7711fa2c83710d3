"""Keeps what a phrase does not name: the search finds the prompts that moved, and training then holds them."""

from torch import Tensor

from engine.evaluation import DamageSearch, Evaluator, SearchResult
from engine.lora.adapter import Adapter
from engine.objective import is_name, with_article, words_in
from engine.thresholds import FEW_EDITS, HOLD_HARDER, HOLDING_COST, REACHED, UNHARMED, VISIBLE, WRITTEN
from engine.training.closed_form.edit import ClosedFormEdit, SearchFindings

SEARCHES = 3  # for new suspects, at most
LEAST_WEIGHT, HARDER = 0.03, 5  # beside 1 for an edited name
MOST_MARKED = 4


def initialise(
    edit: ClosedFormEdit, search: DamageSearch, evaluator: Evaluator, adapter: Adapter, is_local: bool
) -> tuple[Tensor, SearchResult]:
    """Solve, search for damage, hold what moved, and solve again. Gives the gradient mask, and the last result."""
    relations, weights, harmed = search.relations, dict[str, float](), set[str]()

    def solve(*marked: str) -> Tensor:
        held = {p: max(firmness, p in harmed) * weights.get(p, LEAST_WEIGHT) for p, firmness in search.held().items()}
        return edit.apply(SearchFindings(relations.synonyms, relations.asked, held, marked, relations.scoped))

    def hold_harder(result: SearchResult) -> dict[str, float]:
        """Gives the search's `weighted_moves`."""
        harmed.update(result.damaged)
        weighted_moves = search.weighted_moves(result)
        for prompt in (prompt for prompt, pull in weighted_moves.items() if pull > HOLD_HARDER):
            weights[prompt] = weights.get(prompt, LEAST_WEIGHT) * HARDER ** (1 + (prompt in result.damaged))
        return weighted_moves

    def last_search(moved: dict[str, float]) -> SearchResult:
        """An edit that is done must pass the verdict's own test, or the run would end on damage that it could fix."""
        progress = evaluator.progress()
        is_done = len(relations.edited) <= FEW_EDITS and progress.is_reached and progress.worst_write <= WRITTEN[0]
        return SearchResult(moved, search.damaged(moved, is_final=is_done))

    mask = solve()
    if not is_local or relations.scoped:  # gradients will do more to other prompts than this does
        return mask, SearchResult(search.moved(), {})
    if max(hold_harder(SearchResult(search.moved(), {})).values(), default=0) > UNHARMED:  # these cost no encoding
        mask = solve()
    for count in range(1, SEARCHES + 1):
        synonyms, moved = len(relations.synonyms), search.extend()
        if count == SEARCHES:
            return mask, last_search(moved)
        has_moved = count == 1 and max(search.weighted_moves(SearchResult(moved, {})).values(), default=0) > UNHARMED
        is_unsettled = has_moved or synonyms < len(relations.synonyms)
        result = SearchResult(moved, {} if is_unsettled else search.damaged(moved, is_final=True))
        if not (is_unsettled or result.damaged):
            break
        # What holding did not help shares a token with the edit, as "fire truck" does with "fire". Its last token is
        # marked, so that later steps can train it to make up for that.
        weighted_moves = hold_harder(result)
        stuck = [p for p in moved if p in weights and is_name(p) and weighted_moves.get(p, 0) > VISIBLE] * (count > 1)
        search.examine([with_article(words_in(prompt)[-1]) for prompt in stuck[:MOST_MARKED]])  # which must stay too
        before = (adapter.flat.clone(), mask, evaluator.most_remaining()) if result.damaged else None
        mask = solve(*stuck[:MOST_MARKED])
        if before and evaluator.most_remaining() > max(before[2], 0.5 * REACHED) + HOLDING_COST:
            adapter.flat.copy_(before[0])  # holding them has undone the edit
            return before[1], last_search(search.moved())
    return mask, result
