"""How much of a phrase can be done by changing the tokens of the words that it names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from engine.language import RANDOM_PROMPT, Op, Rule
from engine.objective.prompts import content_words
from engine.objective.terms import Hinge, Match, Term, compile_rule
from engine.thresholds import OVERSHOOT

RANKS = 8, 128  # the least and the most that a default may be
GEM_RANK = 16


def token_target(term: Term) -> dict[str, float]:
    """The blend of prompts that a run's closed-form edit turns the term's prompt into; empty if none.

    Tokens are only blended, never pushed past one another: the model has seen no such token.
    """
    parts = {prompt: weight for prompt, weight in term.target.items() if weight > 0 and isinstance(term, Match | Hinge)}
    return {prompt: weight / sum(parts.values()) for prompt, weight in parts.items()}


def overshot(rule: Rule) -> Rule:
    """The rule as a model trains on it."""
    is_short = rule.op is Op.ERASE and not rule.anchor and 0 <= rule.guidance < OVERSHOOT
    return replace(rule, options={**rule.options, "guidance": OVERSHOOT}) if is_short else rule


def is_local(rules: Sequence[Rule]) -> bool:
    """Whether the phrase moves only prompts that it names, so that all others should stay as they are."""
    exaggerates = any(rule.op is Op.EXAGGERATE and rule.alpha for rule in rules)
    return not exaggerates and all(_is_named(term.prompt) for term in _moving_terms(rules))


def is_gem(rules: Sequence[Rule]) -> bool:
    """Whether all that the phrase moves, it moves by GEM. It then gets GEM's own adapter, on queries and keys."""
    return {type(term) for term in _moving_terms(rules)} == {Hinge}


def edited_prompts(rules: Sequence[Rule]) -> list[str]:
    """Those that the rules name and move."""
    return list(dict.fromkeys(term.prompt for term in _moving_terms(rules) if _is_named(term.prompt)))


def _is_named(prompt: str) -> bool:
    return bool(prompt) and RANDOM_PROMPT not in prompt


def _moving_terms(rules: Sequence[Rule]) -> list[Term]:
    return [term for rule in rules if rule.alpha for term in compile_rule(rule) if not term.is_pin]


def leading(target: Mapping[str, float]) -> str:
    return max(target, key=target.__getitem__, default="")


def edited_words(rules: Sequence[Rule]) -> list[str]:
    """The words that a target drops, or failing that all those of its prompt."""
    edited: set[str] = set()
    for rule in rules:
        term = compile_rule(rule)[0]
        if rule.alpha and rule.op is not Op.EXAGGERATE and not rule.assists and not term.is_pin:
            words = content_words(term.prompt) - {RANDOM_PROMPT}
            edited |= words - content_words(leading(token_target(term))) or words
    return sorted(edited)


def default_rank(rules: Sequence[Rule]) -> int:
    """Each edited word takes a rank, and another for how it varies with its setting."""
    return GEM_RANK if is_gem(rules) else min(max(2 * len(edited_words(rules)), RANKS[0]), RANKS[1])
