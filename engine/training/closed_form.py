"""A first update in closed form, after Unified Concept Editing (arXiv 2308.14761).

A transformer first meets a prompt in modules that read each token by itself: cross-attention's keys and values, or
the projection into joint attention. So much of an edit is one linear map that turns the edited prompts' tokens into
their targets' and leaves other tokens alone, and least squares gives it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from difflib import SequenceMatcher
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor

from engine.language import Op, Rule
from engine.models.tokens import Stream
from engine.objective.locality import OVERSHOOT, edited_prompts, token_target
from engine.objective.prompts import TEMPLATES, worded, words_in
from engine.objective.staging import Scene, stage_rule
from engine.objective.terms import Match, compile_rule
from engine.sampling.denoiser import Denoiser
from engine.sampling.text_statistics import TextStatistics, Tokens
from engine.training.token_map import Shifts, TokenMap, fit_map

SYNONYM_WEIGHT = 0.3  # beside a name in the phrase


class Goal(NamedTuple):
    """`prompt`, a wording of `name`, should become a blend of prompts.

    With no blend, the name's last token is only marked: it gets a rank, and with that later steps have a hold on it.
    """

    prompt: str
    name: str
    blend: tuple[tuple[str, float], ...] = ()
    strength: float = 1.0  # times the way there


class Findings(NamedTuple):
    """What a search of the model adds to the phrase."""

    synonyms: Mapping[str, str] = {}  # the edited prompt that each stands for
    asked: Collection[str] = ()  # those of them that the user named, which count as much as the phrase's own words
    held: Mapping[str, float] = {}  # with their weights, beside 1 for an edited name
    marked: Collection[str] = ()
    scoped: Collection[str] = ()  # edited names whose words must stay as they are anywhere else


class ClosedFormEdit:
    def __init__(
        self, denoiser: Denoiser, statistics: TextStatistics, rules: Sequence[Rule], pool: Sequence[str]
    ) -> None:
        self._denoiser, self._statistics, self._rules, self._pool = denoiser, statistics, rules, pool
        self._goals = self._goals_of(rules, TEMPLATES)

    @property
    def is_empty(self) -> bool:
        """Whether the phrase asks for nothing that such a map can give."""
        return not any(goal.name and goal.blend != ((goal.prompt, 1),) for goal in self._goals)

    def prompts(self) -> Iterator[str]:
        return chain(_prompts_of(self._goals), (worded("a {}", p) for rule in self._rules for p in ("", *rule.prompts)))

    def apply(self, findings: Findings) -> Tensor:
        """Make the adapter that edit. Gives a mask of its weights that act on the edited and marked tokens alone."""
        adapter, maps = self._denoiser.adapter, self.solve(findings)
        adapter.reset()
        return sum((adapter.map_inputs(readers, *halves) for readers, halves in maps.items()), 0 * adapter.flat).bool()

    @torch.no_grad()
    def solve(self, findings: Findings) -> dict[str, TokenMap]:
        """By the modules whose inputs they change."""
        synonyms, asked, held, marked, scoped = findings
        goals = self._goals | {Goal(prompt, prompt): 1.0 for prompt in marked}
        for name, edited in synonyms.items():
            rules = [_renamed(rule, edited, name) for rule in self._rules if edited in edited_prompts([rule])]
            templates, share = (TEMPLATES, 1) if name in asked else (["a {}"], SYNONYM_WEIGHT)
            if edited not in scoped:
                goals |= {g: share * weight for g, weight in self._goals_of(rules, templates).items() if g.name}
        # No linear map can ask for two words at once, but attention can, once gradients have a hold on each.
        marks = {Goal(g.prompt, word): w for g, w in goals.items() if g.name in scoped for word in words_in(g.name)}
        goals = {goal: weight for goal, weight in goals.items() if goal.name not in scoped} | marks
        streams = self._denoiser.text.streams([*held, *_prompts_of(goals)])
        names = {goal.name for goal in goals if goal.name}
        free = set().union(*map(self._statistics.mentions, names))
        exact = {name: SYNONYM_WEIGHT**2 if name in synonyms and name not in asked else 1.0 for name in names}
        maps, rank = {}, self._denoiser.adapter.rank
        for readers, tokens in self._statistics.tokens.items():
            ours = {prompt: [each for each in parts if each.readers == readers] for prompt, parts in streams.items()}
            kept = [_still(each.vectors, weight) for prompt, weight in held.items() for each in ours[prompt]]
            kept, fits = [_still(tokens.vectors[:0], 0), *kept], []
            # Marks are fitted apart, or a marked token could take no share of an edit.
            for kind in ({g: w for g, w in goals.items() if g.blend}, {g: w for g, w in goals.items() if not g.blend}):
                if any(goal.name for goal in kind):
                    edited_tokens, heads = _gather(kind, ours, tokens, exact)
                    fits.append(fit_map(edited_tokens, heads, Shifts.joined(kept), tokens, tokens.seen_by(free)))
                    kept.append(_still(heads.vectors, 1))
            # The marks keep their ranks, as the edit's last directions are faint.
            room = max(len({goal.name for goal in goals if goal.blend}), rank - sum(len(fit.read) for fit in fits[1:]))
            width = len(tokens.mean)
            halves = [
                torch.cat([first[:room, :width], *(each[:, :width] for each in rest)])
                for first, *rest in zip(*fits, strict=True)
            ]
            if halves and len(halves[0]):
                maps[readers] = TokenMap(*(half[:rank].to(self._denoiser.model.device) for half in halves))
        return maps

    def _goals_of(self, rules: Sequence[Rule], templates: Sequence[str]) -> dict[Goal, float]:
        """With weights that add up to 1 for the heaviest rule."""
        goals: dict[Goal, float] = defaultdict(float)
        heaviest, edited = max(abs(rule.alpha) for rule in self._rules), edited_prompts(rules)
        for rule in (rule for rule in rules if rule.alpha):
            first = compile_rule(rule)[0]
            name = first.prompt if first.prompt in edited else ""
            for index, template in enumerate(templates):
                if name and not rule.assists and not isinstance(first, Match):
                    goals[Goal(worded(template, name), name)] = 1 / len(templates)
                for term in stage_rule(rule, Scene(template, self._pool[index % len(self._pool)])):
                    if rule.alpha > 0 and (blend := token_target(term)):
                        goal = Goal(
                            term.prompt,
                            name if term.is_pin == first.is_pin else "",
                            tuple(blend.items()),
                            1 + OVERSHOOT * (rule.op is Op.ERASE),
                        )
                        goals[goal] += rule.alpha / heaviest * min(term.scale, 1) / len(templates)
        # A mark must not hold back a rule that moves the same prompt.
        moved = {goal.name for goal in goals if goal.blend and goal.blend != ((goal.prompt, 1),)}
        return {goal: weight for goal, weight in goals.items() if goal.blend or goal.name not in moved}


def _renamed(rule: Rule, old: str, new: str) -> Rule:
    return rule.reworded(lambda prompt: new if prompt == old else prompt)


def _prompts_of(goals: Collection[Goal]) -> Iterator[str]:
    return (prompt for goal in goals for prompt in (goal.prompt, *dict(goal.blend)))


def _gather(
    goals: Mapping[Goal, float], streams: Mapping[str, list[Stream]], tokens: Tokens, exact: Mapping[str, float]
) -> tuple[Shifts, Shifts]:
    """All the goals' tokens, and the mean last token of each `exact` name. A mark is a further column of the shift."""
    marks, width = sorted({goal.name for goal in goals if not goal.blend}), len(tokens.mean)
    alone = {words[0] for name in exact if len(words := words_in(name)) == 1}
    parts, heads = [], defaultdict(list)
    for goal, weight in goals.items():
        for index, source in enumerate(streams[goal.prompt]):
            shifts, head = torch.zeros(len(source.vectors), width + len(marks)), source.last_place(goal.name)
            for target, share in goal.blend:
                shifts[:, :width] += share * _shifts(source, streams[target][index], goal.name, alone, tokens.mean)
            if not goal.blend:
                shifts[head, width + marks.index(goal.name)] = (source.vectors[head] - tokens.mean).norm()
            whole = _weighted(source.vectors, goal.strength * shifts, weight)
            parts.append(whole if goal.blend else Shifts(*(part[head, None] for part in whole)))
            for word in (
                sorted(alone.intersection(words_in(goal.name)) | {words_in(goal.name)[-1]})
                if goal.name in exact
                else ()
            ):
                heads[goal.name, word, index].append(Shifts(*(part[source.last_place(word), None] for part in whole)))
    means = []
    for (name, *_), each in heads.items():
        vectors, shifts, weights = Shifts.joined(each)
        means.append(_weighted(weights.T @ vectors / weights.sum(), weights.T @ shifts / weights.sum(), exact[name]))
    return Shifts.joined(parts), Shifts.joined(means)


def _still(vectors: Tensor, weight: float) -> Shifts:
    return _weighted(vectors, vectors[:, :0], weight)


def _weighted(vectors: Tensor, shifts: Tensor, weight: float) -> Shifts:
    return Shifts(vectors, shifts, torch.full((len(vectors), 1), float(weight)))


def _shifts(source: Stream, target: Stream, name: str, alone: Set[str], nothing: Tensor) -> Tensor:
    """What to add to each source token, by a diff of the two prompts.

    A dropped token becomes `nothing`, and added ones ride on the name's last. Under a causal encoder the name's earlier words stay, as they
    are the same in other prompts ("huge" in "huge dog"), unless they are edited when they stand `alone`.
    """
    result, head = torch.zeros_like(source.vectors), source.last_place(name)
    diff = SequenceMatcher(None, source.pieces, target.pieces, False)
    for _, start, end, other_start, other_end in diff.get_opcodes():
        theirs = target.vectors[other_start:other_end] - nothing
        paired = min(end - start, len(theirs))  # lined up by the end, where each name is whole
        result[end - paired : end] += theirs[len(theirs) - paired :]
        if len(theirs) > paired:
            result[head] += theirs[: len(theirs) - paired].mean(0)
    shifts, early = result + nothing - source.vectors, set(words_in(name)[:-1]) - alone if source.is_causal else set()
    for place, piece in enumerate(source.pieces[:head]):
        if piece.word in early:
            if not piece.place and source.pieces[head] in target.pieces:  # or nothing at all would change
                shifts[head] += shifts[place]
            shifts[place] = 0
    return shifts
