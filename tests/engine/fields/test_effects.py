import pytest

from engine import check, train
from engine.errors import InputError
from engine.jobs.store import list_jobs
from engine.jobs.sweeps import variants
from engine.recipe import Recipe, load_recipe, save_recipe


def kinds(report):
    return {each.prompt: each.kind for each in report.affected}


def test_a_prompt_that_follows_is_plotted_and_is_no_bystander():
    watched, followed = check("red=blue", watch=["dot"], follow=["red dot"]), check("red=blue")
    assert watched.verdict == followed.verdict == "right"
    assert kinds(watched)["red dot"] == "follows"
    assert watched.checked == len(watched.points) == followed.checked + 2

    phrase = "{random_prompt}=cat"
    assert kinds(check(phrase, watch=["a lion"], model="emoji"))["a lion"] == "damaged"
    report = check(phrase, follow=["a lion"], model="emoji")
    assert kinds(report)["a lion"] == "follows"
    assert not any("a lion" in note for note in report.notes)


def test_a_prompt_that_the_field_cannot_see_follow_is_no_fault():
    report = check("cat=dog", follow=["kitten"], model="emoji")
    assert (report.verdict, list(report.affected)) == ("right", [])
    assert "kitten" in report.points
    assert '"kitten"' in report.notes[-1]


def test_the_worst_come_first_and_what_is_trained_is_not_among_them():
    report = check("cat=dog|{random_prompt}=fog", watch=["a lion"], follow=["a black cat"], model="emoji")
    order = [(["damaged", "changed", "follows"].index(each.kind), -each.moved) for each in report.affected]
    assert order == sorted(order)
    assert set(kinds(report).values()) == {"damaged", "changed", "follows"}
    assert "cat" not in kinds(report)


def test_under_a_phrase_that_moves_everything_nothing_is_damaged():
    assert kinds(check("=fog", watch=["a lion"], model="emoji"))["a lion"] == "changed"


def test_the_fixture_leaves_off_what_it_cannot_place():
    report = check("red=blue", follow=["crimson"], field="fixture")
    assert (report.verdict, "crimson" in report.points) == ("right", False)
    assert '"crimson"' in report.notes[-1]


def test_a_prompt_in_both_lists_can_be_saved_but_not_checked_or_trained(tmp_path):
    save_recipe(Recipe(phrase="red--", watch=["dot"], follow=[" dot"]), tmp_path / "both.toml")
    for use in (check, train):
        with pytest.raises(InputError, match='"dot" is in both watch'):
            use(load_recipe(tmp_path / "both.toml"))
    assert list_jobs() == []


def test_a_sweep_keeps_them():
    recipes = variants(Recipe(phrase="red--", follow=["red dot"]), ["guidance=0,1"])
    assert [recipe.follow for recipe in recipes.values()] == [["red dot"]] * 2
