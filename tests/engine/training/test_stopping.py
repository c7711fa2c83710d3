import pytest

from engine.runs.result import Ending
from engine.thresholds import STEP_LIMIT
from engine.training.stopping import Stopper
from engine.verdict.gauge import Progress


def play(left, *, exact=None, pin_drift=0.0, error_ratio=lambda step: 1.0):
    """The ending, its step and the step kept, for a rule that has `left(step)` of its way to go."""
    stopper = Stopper(exact)
    for step in range(1, 3 * STEP_LIMIT):
        progress = Progress(
            remaining=[left(step), None], pin_drift=pin_drift, of_edits=[left(step)], cost=left(step) + pin_drift
        )
        if stopper.is_probe(step) and (ending := stopper.observe(step, progress, error_ratio(step))):
            return ending, step, stopper.kept_step
    pytest.fail("the run never ended")


def test_a_run_ends_soon_after_the_edit_is_reached():
    ending, step, kept = play(lambda step: 1.0 if step < 35 else 0.01)
    assert (ending, kept) == (Ending.REACHED, step)
    assert 35 <= step < 50


@pytest.mark.parametrize("fault", [{"pin_drift": 0.6}, {"error_ratio": lambda step: 3.5}])
def test_an_edit_is_not_reached_while_a_pin_slips_or_pictures_are_not_intact(fault):
    assert play(lambda step: 0.01, **fault)[0] is Ending.STALLED


def test_a_stalled_run_keeps_its_best_adapter():
    ending, step, kept = play(lambda step: 0.5 + abs(step - 30) / 100)
    assert ending is Ending.STALLED
    assert 20 <= kept <= 40 < step


def test_a_run_that_keeps_gaining_ends_at_the_limit():
    assert play(lambda step: 100 / step**0.5) == (Ending.LIMIT, STEP_LIMIT, STEP_LIMIT)


@pytest.mark.parametrize("exact", [1, 7, 137, STEP_LIMIT + 1])
@pytest.mark.parametrize("left", [0.01, 0.9])
def test_steps_asked_for_are_taken_whatever_the_progress(exact, left):
    assert play(lambda step: left, exact=exact) == (Ending.ASKED, exact, exact)


@pytest.mark.parametrize("exact", [None, 500])
def test_a_collapse_ends_the_run_with_the_last_intact_adapter(exact):
    ending, step, kept = play(lambda step: 1 - step / 100, exact=exact, error_ratio=lambda step: 9 if step > 25 else 1)
    assert ending is Ending.COLLAPSED
    assert 1 < kept <= 25 < step < 50
