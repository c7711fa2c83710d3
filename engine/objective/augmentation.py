"""Prompt augmentation: rules are reworded for a real model, as a bare word would train only that word."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from engine.language import Op, Rule, materialize
from engine.objective.prompts import TEMPLATES, content_words, worded
from engine.objective.terms import Hinge, Match, Term, compile_rule, guided

ANGLE_SCALE = 0.01
CARRIER_SHARE = 0.7
AUGMENTATIONS = 128  # in a run; a bound, so that every prompt can be encoded once and kept

# A pipeline may encode an empty prompt in two ways: as the negative prompt, which is ∅, and as the user's own
# prompt, which is BLANK. Guidance pushes away from the first, so `=b` on ∅ alone would draw the opposite of b.
BLANK = " "


@dataclass(frozen=True, slots=True)
class Augmentation:
    """One wording of the phrase: a template such as "a photo of {}", and prompts from the pool."""

    template: str
    filler: str  # stands for {random_prompt}
    carrier: str | None = None  # the unrelated prompt that `++` trains, if any


def sample_augmentations(pool: Sequence[str], rng: random.Random) -> list[Augmentation]:
    return [
        Augmentation(
            rng.choice(TEMPLATES), rng.choice(pool), rng.choice(pool) if rng.random() < CARRIER_SHARE else None
        )
        for _ in range(AUGMENTATIONS)
    ]


def unrelated_prompts(pool: Sequence[str], prompts: Sequence[str], count: int) -> list[str]:
    """The first of the pool that share no word with `prompts`, or simply the first if there are none."""
    words = content_words(" ".join(prompts))
    return list(islice((p for p in pool if words.isdisjoint(content_words(p))), count)) or list(pool[:count])


def augmented_terms(rule: Rule, augmentation: Augmentation) -> list[Term]:
    """The rule's terms on a model, in the wording of `augmentation`. An erase's target keeps the template."""
    if _is_worded(rule):
        rule = rule.reworded(partial(worded, augmentation.template))
    (rule,) = materialize([rule], augmentation.filler)
    carrier = augmentation.carrier
    if rule.op is Op.EXAGGERATE and carrier and not content_words(rule.a) <= content_words(carrier):
        return [_on_carrier(rule, carrier)]
    terms = compile_rule(rule, ANGLE_SCALE, erased=worded(augmentation.template, ""))
    return [twin for term in terms for twin in _cover_blank(term)]


def probe_terms(rule: Rule, carriers: Sequence[str], templates: Sequence[str] = ()) -> list[Term]:
    """The fixed terms by which a rule's progress is measured: as it was typed, and in each of `templates`."""
    if rule.op is Op.REWARD:  # no velocity is its target, so it is only watched here
        return [Match(rule.a, {rule.a: 1}, context=rule.a)]
    if rule.op is Op.EXAGGERATE:
        return [*compile_rule(rule), *(_on_carrier(rule, carrier) for carrier in carriers)]
    reworded = (
        term for each in templates if _is_worded(rule) for term in augmented_terms(rule, Augmentation(each, ""))
    )
    terms = [*compile_rule(rule), *(term for term in reworded if not term.is_pin)]
    # GEM's hinge closes halfway, where guidance still draws the concept. On a model the full distance is measured.
    return [Match(t.prompt, t.target, t.context) if templates and isinstance(t, Hinge) else t for t in terms]


def _is_worded(rule: Rule) -> bool:
    return rule.op is Op.ERASE or bool(rule.op in (Op.WRITE, Op.FREEZE, Op.PIXEL) and rule.a and rule.b)


def _on_carrier(rule: Rule, carrier: str) -> Match:
    return Match(carrier, guided(carrier, f"{carrier}, {rule.a}", rule.guidance), context=carrier)


def _cover_blank(term: Term) -> list[Term]:
    if term.prompt:
        return [term]
    half = replace(term, scale=term.scale / 2)
    return [half, replace(half, prompt=BLANK, target={BLANK: 1} if term.is_pin else term.target)]
