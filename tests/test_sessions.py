"""Every shipped recipe runs."""

from pathlib import Path

import pytest

import engine
from engine.language import Op, parse_phrase, read_phrase
from engine.recipe import load_recipe

SESSIONS = Path(__file__).parents[1] / "sessions"
RECIPE_JOBS = {
    "mix": "red=red stripe",
    "isolate": "red stripe=stripe",
    "slider": "red++",
    "neutralize": "red--",
    "opposite": "red--:guidance=1",
    "erase-and-keep": "red--|stripe#stripe",
    "keep-all-else": "red--|#|stripe#stripe",
    "mutual-blend": "red%stripe:-1|stripe%red:-1",
}


@pytest.mark.parametrize("name", RECIPE_JOBS)
def test_each_recipe_job_has_a_session_that_adds_only_pins(name):
    rules, job = parse_phrase(load_recipe(SESSIONS / f"{name}.toml").phrase), parse_phrase(RECIPE_JOBS[name])
    assert rules[: len(job)] == job
    assert all(rule.op is Op.FREEZE for rule in rules[len(job) :])


@pytest.mark.slow
@pytest.mark.filterwarnings("error::engine.jobs.runner.UnknownWordsWarning")
@pytest.mark.parametrize("path", sorted(SESSIONS.glob("*.toml")), ids=lambda path: path.stem)
def test_a_session_checks_and_trains(path):
    recipe = load_recipe(path)
    assert recipe.notes
    assert not read_phrase(recipe.phrase).diagnostics
    assert engine.check(recipe).verdict not in ("conflict", "cannot judge")
    result = engine.train(recipe, steps=2)
    assert result["state"] == "done"
    assert max(point["moved"] for point in result["points"].values()) > 0.01
