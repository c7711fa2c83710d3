import pytest

from engine.errors import InputError
from engine.jobs.events import Status
from engine.jobs.store import State, create_job
from engine.jobs.sweeps import ranking, variants
from engine.recipe import Recipe


@pytest.mark.parametrize(
    ("phrase", "axis", "varied"),
    [
        ("red++:guidance=9|dot--|#", "guidance=2", "red++:guidance=2 | dot--:guidance=2 | #"),
        ("red++|dot--", "guidance.2=-0.5", "red++ | dot--:guidance=-0.5"),
        ("red~blue:0.3\n#:5", "weight=2", "red~blue:0.3 | #:2"),
        ("red~blue|#", "weight.1=0.2", "red~blue:0.2 | #"),
        ('"a|b"=16|#', "weight.1=9", '"a|b"=16:9.0 | #'),
    ],
)
def test_a_sweep_rewrites_only_the_rules_that_it_names(phrase, axis, varied):
    assert variants(Recipe(phrase=phrase), [axis])[axis].phrase == varied


def test_several_settings_make_a_grid():
    grid = variants(Recipe(phrase="red++"), ["lr=1e-3, 2e-3", "seed=0,1,1"])
    assert {name: (recipe.train.lr, recipe.train.seed) for name, recipe in grid.items()} == {
        "lr=0.001 seed=0": (0.001, 0),
        "lr=0.001 seed=1": (0.001, 1),
        "lr=0.002 seed=0": (0.002, 0),
        "lr=0.002 seed=1": (0.002, 1),
    }


@pytest.mark.parametrize(
    ("axes", "cause"),
    [
        (["seed=1", "seed=2"], "only once"),
        (["guidance=1 2"], "not a number"),
        (["seed=1.5"], "train.seed"),
        (["lr=nan"], "not a number"),
        (["weight.3=1"], "no rule 3"),
        (["weight.1=-1"], "weight.1=-1"),
        (["guidance.2=1"], "have guidance"),
        ([f"{name}=1,2,3,4,5" for name in ("seed", "rank", "steps")], "125 jobs"),
    ],
)
def test_a_senseless_sweep_is_refused(axes, cause):
    with pytest.raises(InputError, match=cause):
        variants(Recipe(phrase="red=blue|#"), axes)


def test_the_ranking_weighs_damage_against_the_edit_and_keeps_to_its_sweep():
    def ended(variant, sweep, state=State.DONE, **findings):
        job, lock = create_job(Recipe(phrase="red++"), None, variant=variant, sweep=sweep)
        with lock:
            job.finish(state, Status(verdict=findings))
        return job

    failed = ended("failed", None, State.FAILED)
    for variant, reached, damage in (("wrecking", 1.0, 0.9), ("timid", 0.4, 0.0), ("good", 0.9, 0.1)):
        ended(variant, failed.id, reached=reached, damage=damage)
    ended("of another sweep", None, reached=1.0, damage=0.0)
    assert [standing.job.variant for standing in ranking(failed)] == ["good", "timid", "wrecking", "failed"]
    with pytest.raises(InputError, match="not part of a sweep"):
        ranking(ended("", None))
