import shutil
import subprocess
import sys

import pytest

from engine import check
from engine.errors import InputError
from engine.models.catalog import POCKET_FOLDER
from engine.preview.check import Preview
from engine.recipe import Recipe, as_recipe


@pytest.mark.parametrize(
    ("phrase", "watch", "field"),
    [("red=blue", ["dot"], "fixture"), ("red=blue", ["a lion"], "words"), ("cat=green", [], "words")],
)
def test_auto_chooses_by_the_words(phrase, watch, field):
    assert check(phrase, watch=watch).field == field


def test_the_fixture_and_the_forecast_say_where_they_disagree():
    assert 'words field, which forecasts the real run, says "right"' in check("=red").notes[-1]
    assert 'fixture says "no-op"' in check("=red", field="words").notes[-1]
    assert not any("instead" in note for note in check("red=blue").notes)


def test_a_large_model_is_measured_only_when_asked():
    recipe = as_recipe("green=yellow", model="someone/large")
    assert Preview(recipe).unmeasured() == []
    assert Preview(recipe).verdict().field == "words"
    assert "green" in Preview(recipe, "measured").unmeasured()


def test_measuring_happens_once_for_each_model_and_prompt(tmp_path):
    recipe = Recipe(phrase="green=green circle", watch=["yellow", "square"])
    assert Preview(recipe).verdict().field == "words"  # at once, while nothing is cached

    report = check(recipe)
    assert report.field == "measured"
    assert report.points["yellow"].moved != report.points["square"].moved  # the words field cannot tell these apart
    assert Preview(recipe).unmeasured() == []
    assert Preview(recipe.changed(watch=["triangle"])).unmeasured() == ["triangle"]
    assert Preview(recipe.changed(pipeline={"height": 64})).unmeasured()

    # The pocket model reads all unknown words alike, and its own measurements show that.
    blind = check("cat=dog", field="measured")
    assert blind.verdict == "no-op"
    assert "does not know" in blind.notes[-1]
    assert check("cat=dog").field == "words"

    folder = shutil.copytree(POCKET_FOLDER, tmp_path / "mine")
    assert check(recipe, model=folder).field == "words"
    assert check(recipe, model=folder, field="measured").points == report.points
    assert check(recipe, model=folder).field == "measured"
    (folder / "transformer/diffusion_pytorch_model.safetensors").write_bytes(b"changed")
    assert check(recipe, model=folder).field == "words"
    with pytest.raises(InputError, match="mine"):
        check(recipe, model=folder, field="measured")


@pytest.mark.slow
def test_the_model_never_enters_the_callers_process():
    script = "import sys, engine; print(engine.check('green--').field, 'diffusers' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["measured", "False"]


@pytest.mark.parametrize("options", [{"field": "cloud"}, {"watch": "a lion"}])
def test_bad_arguments_are_refused(options):
    with pytest.raises(InputError):
        check("cat=dog", **options)


def test_measurements_serve_the_same_settings_however_they_are_written_and_damaged_ones_are_made_again(home):
    recipe = as_recipe("green=yellow")
    points = check(recipe, field="measured").points
    assert not Preview(recipe.changed(pipeline={"height": 32, "guidance_scale": 4.5}), "measured").unmeasured()
    assert Preview(recipe.changed(pipeline={"guidance_scale": 2.0}), "measured").unmeasured()
    for pattern in ("*/*/*.safetensors", "*/*.json"):
        next((home / "cache/measured").glob(pattern)).write_bytes(b"")
        assert Preview(recipe, "measured").unmeasured()
        assert check(recipe, field="measured").points == points


def test_a_forecast_like_a_run_faults_a_watched_prompt_that_has_the_edited_word():
    assert check("cat=dog", watch=["a black cat"], field="words").verdict == "needs help"
    assert check("cat=dog", follow=["a black cat"], field="words").verdict == "right"
