"""Frozen and trained velocities → `Report`, for fields and real runs alike.

These names need no torch. `gauge`, `probe` and `judge` do, and are imported by their paths.
"""

from engine.verdict.report import Affected, Effect, Point, Report, RuleProgress, Suggestion, Verdict, quoted, tidy

__all__ = ["Affected", "Effect", "Point", "Report", "RuleProgress", "Suggestion", "Verdict", "quoted", "tidy"]
