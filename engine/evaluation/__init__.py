"""What a LoRA does to a model: probes, the search for damage, collapse, and the final report."""

from engine.evaluation.evaluator import Evaluation, Evaluator, probed_prompts
from engine.evaluation.final_report import FinalReport, TrainingSummary, collapse_note, find_affected, make_report
from engine.evaluation.probes import STOPS, FixedLatents
from engine.evaluation.search import DamageSearch, SearchResult

__all__ = [
    "STOPS",
    "DamageSearch",
    "Evaluation",
    "Evaluator",
    "FinalReport",
    "FixedLatents",
    "SearchResult",
    "TrainingSummary",
    "collapse_note",
    "find_affected",
    "make_report",
    "probed_prompts",
]
