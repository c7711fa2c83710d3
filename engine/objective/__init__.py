"""Rules → terms → loss: the only place that knows the formulas.

These names need no torch. `loss` does, and is imported by its path.
"""

from engine.objective.augmentation import (
    BLANK,
    Augmentation,
    augmented_terms,
    probe_terms,
    sample_augmentations,
    unrelated_prompts,
)
from engine.objective.locality import (
    default_rank,
    edited_prompts,
    edited_words,
    is_gem,
    is_local,
    leading,
    overshot,
    token_target,
)
from engine.objective.pool import load_pool
from engine.objective.prompts import (
    FUNCTION_WORDS,
    PLAIN,
    TEMPLATES,
    UNSEEN_TEMPLATES,
    WORD,
    compounds_with,
    content_words,
    is_name,
    is_set_name,
    load_vocabulary,
    with_article,
    worded,
    words_in,
)
from engine.objective.terms import Angle, Hinge, Match, Pixel, Reward, Row, Term, compile_rule, normalised, weighted_sum

__all__ = [
    "BLANK",
    "FUNCTION_WORDS",
    "PLAIN",
    "TEMPLATES",
    "UNSEEN_TEMPLATES",
    "WORD",
    "Angle",
    "Augmentation",
    "Hinge",
    "Match",
    "Pixel",
    "Reward",
    "Row",
    "Term",
    "augmented_terms",
    "compile_rule",
    "compounds_with",
    "content_words",
    "default_rank",
    "edited_prompts",
    "edited_words",
    "is_gem",
    "is_local",
    "is_name",
    "is_set_name",
    "leading",
    "load_pool",
    "load_vocabulary",
    "normalised",
    "overshot",
    "probe_terms",
    "sample_augmentations",
    "token_target",
    "unrelated_prompts",
    "weighted_sum",
    "with_article",
    "worded",
    "words_in",
]
