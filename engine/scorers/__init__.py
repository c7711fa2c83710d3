"""Image–text scorers, for `;` rules.

These names need no torch. `scorer` does, and is imported by its path.
"""

from engine.scorers.catalog import find_scorer, scorer_id, scorer_weights

__all__ = ["find_scorer", "scorer_id", "scorer_weights"]
