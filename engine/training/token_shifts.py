"""What to add to each token of a prompt to make it another, by lining up their words."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from difflib import SequenceMatcher
from typing import NamedTuple

import torch
from torch import Tensor

from engine.models.tokens import Stream
from engine.objective.prompts import words_in
from engine.training.token_map import Shifts


class Goal(NamedTuple):
    """`prompt`, a wording of `name`, should become a blend of prompts.

    With no blend, the name's last token is only marked: it gets a rank, and with that later steps have a hold on it.
    """

    prompt: str
    name: str  # empty for a prompt that is only pinned
    blend: tuple[tuple[str, float], ...] = ()
    strength: float = 1.0  # times the way there

    @property
    def prompts(self) -> list[str]:
        return [self.prompt, *dict(self.blend)]

    @property
    def is_still(self) -> bool:
        return self.blend == ((self.prompt, 1),)


def gather(
    goals: Mapping[Goal, float], streams: Mapping[str, Sequence[Stream]], nothing: Tensor, names: Mapping[str, float]
) -> tuple[Shifts, Shifts]:
    """The tokens of all goals, and the heads: for each of `names`, with its weight, the mean of its last token.

    `nothing` is a token that names nothing. Each mark is a further column of the shifts.
    """
    marks, width = sorted({goal.name for goal in goals if not goal.blend}), len(nothing)
    alone = {words[0] for name in names if len(words := words_in(name)) == 1}
    tokens, heads = [], defaultdict(list)
    for goal, weight in goals.items():
        words = words_in(goal.name)
        for index, source in enumerate(streams[goal.prompt]):
            shifts, last = torch.zeros(len(source.vectors), width + len(marks)), source.last_place(goal.name)
            for target, share in goal.blend:
                way = _shifts(source, streams[target][index], goal.name, alone, nothing)
                shifts[:, :width] += goal.strength * share * way
            if not goal.blend:
                shifts[last, width + marks.index(goal.name)] = (source.vectors[last] - nothing).norm()
            whole = Shifts.weighted(source.vectors, shifts, weight)
            tokens.append(whole if goal.blend else whole.rows([last]))
            for word in (word for word in words if word in alone or word == words[-1]):
                heads[goal.name, word, index].append(whole.rows([source.last_place(word)]))
    means = [Shifts.joined(each).mean(names[name]) for (name, *_), each in heads.items()]
    return Shifts.joined(tokens), Shifts.joined(means)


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
            result[last] += theirs[: len(theirs) - paired].mean(0)
    shifts = result + nothing - source.vectors
    early = set(words_in(name)[:-1]) - alone if source.is_causal else set()
    for place, piece in enumerate(source.pieces[:last]):
        if piece.word in early:
            if not piece.place and source.pieces[last] in target.pieces:  # or nothing at all would change
                shifts[last] += shifts[place]
            shifts[place] = 0
    return shifts
