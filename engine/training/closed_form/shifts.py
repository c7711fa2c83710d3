"""What to add to each token of a prompt to make it another, by lining up their words."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from difflib import SequenceMatcher
from typing import NamedTuple

import torch
from torch import Tensor

from engine.models.tokens import Stream
from engine.objective import words_in
from engine.thresholds import MOST_OVERSHOOT, MOST_PAST_EMPTY, STRONGEST_ERASE
from engine.training.closed_form.least_squares import Shifts

ADDED_SHARE = 0.5  # of the tokens that a target adds: the model has never seen two words whole in one token


class Goal(NamedTuple):
    """`prompt`, a wording of `name`, should become a blend of prompts.

    With no blend, the name's last token is only marked: it gets a rank, and with that later steps have a hold on it.
    """

    prompt: str
    name: str  # empty for a prompt that is only pinned
    blend: tuple[tuple[str, float], ...] = ()
    overshoot: float | None = None  # for an erase, its guidance

    @property
    def prompts(self) -> list[str]:
        return [self.prompt, *dict(self.blend)]

    @property
    def is_still(self) -> bool:
        return self.blend == ((self.prompt, 1),)


def gather(
    goals: Mapping[Goal, float],
    streams: Mapping[str, Sequence[Stream]],
    names: Mapping[str, float],
    nothing: Tensor,
    empty: Tensor | None = None,
) -> tuple[Shifts, Shifts]:
    """The tokens of all goals, and the heads: for each of `names`, with its weight, the mean of its last token.

    `nothing` is a token that names nothing. Given `empty`, the one token of ∅, a shift is one for the keys and then
    one for the values. After those, each mark is a further column.
    """
    marks = sorted({goal.name for goal in goals if not goal.blend})
    alone = {words[0] for name in names if len(words := words_in(name)) == 1}
    tokens, heads = [], defaultdict(list)
    for goal, weight in goals.items():
        words = words_in(goal.name)
        for index, source in ((index, each) for index, each in enumerate(streams[goal.prompt]) if each.pieces):
            shift, last = torch.zeros_like(source.vectors), source.last_place(goal.name)
            for target, share in goal.blend:
                shift += share * _shifts(source, streams[target][index], goal.name, alone, nothing)
            marked = shift.new_zeros(len(shift), len(marks))
            if not goal.blend:
                marked[last, marks.index(goal.name)] = (source.vectors[last] - nothing).norm()
            whole = Shifts.weighted(
                source.vectors, torch.cat([*_pushed(shift, source, goal, empty), marked], 1), weight
            )
            tokens.append(whole if goal.blend else whole.rows([last]))
            for word in (word for word in words if word in alone or word == words[-1]):
                heads[goal.name, word, index].append(whole.rows([source.last_place(word)]))
    means = [Shifts.joined(each).mean(names[name]) for (name, *_), each in heads.items()]
    return Shifts.joined(tokens), Shifts.joined(means)


def _pushed(shift: Tensor, source: Stream, goal: Goal, empty: Tensor | None) -> list[Tensor]:
    """An erase goes past its target. Where keys and values are apart, it leaves the keys alone.

    A token whose key names nothing is ignored, and its concept still turns up by chance. One that keeps its key, and
    has a value a little beyond ∅'s, steers away from the concept.
    """
    if goal.overshoot is None or (empty is not None and goal.overshoot > STRONGEST_ERASE):
        return [shift] if empty is None else [shift, shift]
    if empty is None:
        return [(1 + min(goal.overshoot, MOST_OVERSHOOT)) * shift]
    is_own = torch.tensor([piece.word in words_in(goal.name) for piece in source.pieces])[:, None] & shift.any(1, True)
    return [0 * shift, (1 + min(goal.overshoot, MOST_PAST_EMPTY)) * torch.where(is_own, empty - source.vectors, shift)]


def _shifts(source: Stream, target: Stream, name: str, alone: Set[str], nothing: Tensor) -> Tensor:
    """A dropped token becomes `nothing`, and added ones ride on the name's last.

    Under a causal encoder the name's earlier words stay, as they are the same in other prompts ("fire" in "fire
    truck"), unless they are edited when they stand `alone`.
    """
    result, last = torch.zeros_like(source.vectors), source.last_place(name)
    diff = SequenceMatcher(None, source.pieces, target.pieces, False)
    for _, start, end, other_start, other_end in diff.get_opcodes():
        theirs = target.vectors[other_start:other_end] - nothing
        paired = min(end - start, len(theirs))  # lined up by the end, where each name is whole
        result[end - paired : end] += theirs[len(theirs) - paired :]
        if len(theirs) > paired:
            result[last] += ADDED_SHARE * theirs[: len(theirs) - paired].mean(0)
    shifts = result + nothing - source.vectors
    early = set(words_in(name)[:-1]) - alone if source.is_causal else set()
    for place, piece in enumerate(source.pieces[:last]):
        if piece.word in early:
            if not piece.place and source.pieces[last] in target.pieces:  # or nothing at all would change
                shifts[last] += shifts[place]
            shifts[place] = 0
    return shifts
