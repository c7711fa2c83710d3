"""A field knows every word, and the model may not."""

from dataclasses import replace

from engine.fields import Trial
from engine.models import edits_unknown_words, vocabulary_warning
from engine.recipe import Recipe
from engine.verdict import Report, Verdict


def with_vocabulary(trial: Trial, recipe: Recipe, is_about_model: bool) -> Report:
    """Notes the words that the model cannot read. A verdict about the model is never right if those are edited."""
    report, is_edited = trial.report, edits_unknown_words(recipe)
    if not (is_edited or report.field == "measured") or not (warning := vocabulary_warning(recipe)):
        return report
    if is_edited and is_about_model and report.verdict is Verdict.RIGHT:
        caveats = [note for note in report.notes if note not in trial.judgement.notes]
        return replace(report, verdict=Verdict.NEEDS_HELP, notes=[warning, *caveats])
    # Straight after the verdict's main reason, as a small screen shows few notes.
    return replace(report, notes=[*report.notes[:1], warning, *report.notes[1:]])
