"""The closed-form edit of a phrase, after Unified Concept Editing (arXiv 2308.14761).

A transformer first meets a prompt in modules that read each token by itself: cross-attention's keys and values, or
the projection into joint attention. So much of an edit is one linear map that turns the edited prompts' tokens into
their targets' and leaves other tokens alone, and least squares gives it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from engine.language import Op, Rule
from engine.objective import (
    PLAIN,
    TEMPLATES,
    Augmentation,
    Hinge,
    Match,
    augmented_terms,
    compile_rule,
    edited_prompts,
    normalised,
    overshot,
    token_target,
    worded,
    words_in,
)
from engine.sampling import Denoiser, TextStatistics, Tokens
from engine.training.closed_form.least_squares import Shifts, TokenMap, fit_map
from engine.training.closed_form.shifts import Goal, gather

SYNONYM_WEIGHT, SYNONYM_HEAD = 0.3, 0.1  # of a synonym's tokens and of its head, beside 1 for a name in the phrase
EMPTY_WEIGHT = 30.0  # guidance carries a move of the empty prompt into every picture


class SearchFindings(NamedTuple):
    """What a search of the model adds to the phrase."""

    synonyms: Mapping[str, str] = {}  # the edited prompt that each stands for
    asked: Collection[str] = ()  # those of them that the user named, which count as much as the phrase's own words
    held: Mapping[str, float] = {}  # with their weights, beside 1 for an edited name
    marked: Collection[str] = ()
    scoped: Collection[str] = ()  # edited names whose words must stay as they are anywhere else


class Problem(NamedTuple):
    """The least squares of one kind of text reader."""

    modules: Sequence[str]  # patterns: the readers, or their keys and their values apart
    parts: list[tuple[Shifts, Shifts]]  # tokens and heads, of the edits and then of the marks
    held: list[Shifts]
    vocabulary: Tokens
    free: Tensor  # which of its tokens may change


class ClosedFormEdit:
    """A map `x → x + writeᵀ·read·x` of the text tokens, held in the LoRA of the modules that read them."""

    def __init__(self, denoiser: Denoiser, statistics: TextStatistics, rules: Sequence[Rule], pool: Sequence[str]):
        self._denoiser, self._statistics, self._rules, self._pool = denoiser, statistics, normalised(rules), pool
        self._goals = self._goals_of(self._rules, TEMPLATES)

    @property
    def is_empty(self) -> bool:
        """Whether the phrase asks for nothing that such a map can give."""
        return all(not goal.name or goal.is_still for goal in self._goals)

    def prompts(self) -> list[str]:
        """Those that it needs whatever is found."""
        plain = [worded(PLAIN, prompt) for rule in self._rules for prompt in ("", *rule.prompts)]
        return [] if self.is_empty else [*(prompt for goal in self._goals for prompt in goal.prompts), *plain]

    def apply(self, findings: SearchFindings) -> Tensor:
        """Make the adapter that edit. Gives a mask of its weights that act on the edited and marked tokens alone."""
        adapter, maps = self._denoiser.adapter, self.solve(findings)
        adapter.reset()
        return sum((adapter.map_inputs(readers, *halves) for readers, halves in maps.items()), 0 * adapter.flat).bool()

    @torch.no_grad()
    def solve(self, findings: SearchFindings) -> dict[str, TokenMap]:
        """By the modules whose inputs they change."""
        maps: dict[str, TokenMap] = {}
        for problem in self._problems(findings):
            fits, held, width = [], problem.held, len(problem.vocabulary.mean)
            for tokens, heads in problem.parts:
                read, write = fit_map(tokens, heads, held, problem.vocabulary, problem.free)
                fits.append(TokenMap(read, write[:, : width * len(problem.modules)]))  # without the marks' columns
                held = [*held, Shifts.still(heads.vectors, 1)]
            if joined := self._joined(fits):
                writes = zip(problem.modules, joined.write.split(width, dim=1), strict=True)
                maps |= {modules: TokenMap(joined.read, write) for modules, write in writes}
        return maps

    def _problems(self, findings: SearchFindings) -> Iterator[Problem]:
        goals = self._goals_with(findings)
        found = findings.synonyms.keys() - findings.asked
        names = {goal.name: SYNONYM_HEAD if goal.name in found else 1.0 for goal in goals if goal.name}
        # Only where ∅ is a single token: elsewhere it is a template, whose tokens must change after an edited word.
        weights = {**findings.held, **({"": EMPTY_WEIGHT} if self._denoiser.model.keys_and_values else {})}
        streams = self._denoiser.text.streams([*weights, "", *(p for goal in goals for p in goal.prompts)])
        mentions = set().union(*map(self._statistics.mentions, names))
        # Marks are fitted apart, or a marked token could take no share of an edit.
        kinds = [{goal: w for goal, w in goals.items() if bool(goal.blend) is moves} for moves in (True, False)]
        apart = self._denoiser.model.keys_and_values if any(goal.overshoot is not None for goal in goals) else ()
        for readers, vocabulary in self._statistics.tokens.items():
            ours = {prompt: [each for each in parts if each.readers == readers] for prompt, parts in streams.items()}
            empty = ours[""][0].vectors[0] if apart else None
            yield Problem(
                modules=apart or [readers],
                parts=[
                    gather(kind, ours, names, vocabulary.mean, empty) for kind in kinds if any(g.name for g in kind)
                ],
                held=[Shifts.still(each.vectors, w) for prompt, w in weights.items() for each in ours[prompt]],
                vocabulary=vocabulary,
                free=vocabulary.seen_by(mentions),
            )

    def _joined(self, fits: Sequence[TokenMap]) -> TokenMap | None:
        """Within the adapter's rank. An edit's last directions are faint, and make way for the marks."""
        rank, device = self._denoiser.adapter.rank, self._denoiser.model.device
        if not any(len(fit.read) for fit in fits):
            return None
        first, *marks = fits
        room = max(len(edited_prompts(self._rules)), rank - sum(len(fit.read) for fit in marks))
        fits = [TokenMap(first.read[:room], first.write[:room]), *marks]
        return TokenMap(*(torch.cat(halves)[:rank].to(device) for halves in zip(*fits, strict=True)))

    def _goals_with(self, findings: SearchFindings) -> dict[Goal, float]:
        goals = self._goals | {Goal(prompt, prompt): 1.0 for prompt in findings.marked}
        for name, edited in findings.synonyms.items():
            if edited not in findings.scoped:
                rules = [_renamed(rule, edited, name) for rule in self._rules if edited in edited_prompts([rule])]
                templates, share = (TEMPLATES, 1) if name in findings.asked else ([PLAIN], SYNONYM_WEIGHT)
                goals |= {goal: share * w for goal, w in self._goals_of(rules, templates).items() if goal.name}
        # No linear map can ask for two words at once, but attention can, once gradients have a hold on each.
        for goal in [goal for goal in goals if goal.name in findings.scoped]:
            goals |= dict.fromkeys((Goal(goal.prompt, word) for word in words_in(goal.name)), goals.pop(goal))
        return goals

    def _goals_of(self, rules: Sequence[Rule], templates: Sequence[str]) -> dict[Goal, float]:
        """With weights that add up to 1 for the heaviest rule."""
        goals: dict[Goal, float] = defaultdict(float)
        edited = edited_prompts(rules)
        for rule in (rule for rule in rules if rule.alpha):
            first = compile_rule(rule)[0]
            overshoot = overshot(rule).guidance if rule.op is Op.ERASE and not rule.anchor else None
            name = first.prompt if first.prompt in edited else ""
            for index, template in enumerate(templates):
                # `%` and a reward have no tokens to become.
                if name and not rule.assists and not isinstance(first, Match | Hinge):
                    goals[Goal(worded(template, name), name)] = 1 / len(templates)
                for term in augmented_terms(rule, Augmentation(template, self._pool[index % len(self._pool)])):
                    if rule.alpha > 0 and (blend := tuple(token_target(term).items())):
                        is_own = term.is_pin == first.is_pin  # and not the pin of a `keep`
                        goal = Goal(term.prompt, name, blend, overshoot) if is_own else Goal(term.prompt, "", blend)
                        goals[goal] += rule.alpha * min(term.scale, 1) / len(templates)
        moved = {goal.name for goal in goals if goal.blend and not goal.is_still}  # these have their ranks already
        return {goal: weight for goal, weight in goals.items() if goal.blend or goal.name not in moved}


def _renamed(rule: Rule, old: str, new: str) -> Rule:
    return rule.reworded(lambda prompt: new if prompt == old else prompt)
