"""Judges a finished training. To tell a conflict from a miss, that may train a rule by itself."""

from collections.abc import Sequence
from functools import partial

from engine.evaluation import FinalReport, TrainingSummary, find_affected, make_report
from engine.objective import is_local
from engine.thresholds import PROBE_EVERY, REACHED
from engine.training.closed_form.edit import ClosedFormEdit, SearchFindings
from engine.training.context import TrainingContext
from engine.training.setup import Setup
from engine.training.step import Trainer
from engine.verdict import Affected
from engine.verdict.probe import Measurement


def judge(setup: Setup, summary: TrainingSummary, affected: Sequence[Affected] | None = None) -> FinalReport:
    """`affected` is what `find_affected` gave, if it was called. The adapter is left as it is."""
    if affected is None:
        affected = find_affected(setup.search, setup.rules, summary)
    alone = partial(_train_alone, setup, summary)
    return make_report(setup.recipe, setup.evaluator, setup.search, summary, affected, alone)


def _train_alone(setup: Setup, summary: TrainingSummary, index: int) -> Measurement:
    """With nothing held, until the rule is reached or has had as many steps as the run."""
    denoiser, evaluator, rules = setup.denoiser, setup.evaluator, [setup.rules[index]]
    edit = ClosedFormEdit(denoiser, setup.statistics, rules, setup.pool)
    trainer = Trainer(TrainingContext(denoiser, rules, setup.pool, setup.recipe.train.seed), summary.lr, setup.scorer)
    with denoiser.adapter.scratch():
        denoiser.adapter.reset()
        for step in range(summary.steps):
            if step or edit.is_empty:
                trainer.step()
            else:
                mask = edit.apply(SearchFindings())
                trainer.mask = mask if is_local(rules) else None
            if step % PROBE_EVERY == 0 and (evaluator.measure().remaining[index] or 0) <= REACHED:
                break
        return evaluator.measure()
