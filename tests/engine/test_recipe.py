import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

from engine.errors import InputError
from engine.recipe import RECIPE_KEY, Recipe, as_recipe, load_recipe, recipe_text, save_recipe, shared

recipes = st.builds(
    Recipe(phrase="").changed,
    phrase=st.text(),
    notes=st.text(),
    watch=st.lists(st.text(), max_size=3),
    model=st.sampled_from(["pocket", "acme/sana"]),
    steps=st.none() | st.integers(1, 10**6),
    lr=st.none() | st.floats(1e-12, 1e6),
    seed=st.integers(0, 2**63 - 1),
    pipeline=st.fixed_dictionaries(
        {}, optional={"negative_prompt": st.text(), "complex_human_instruction": st.lists(st.text(), max_size=2)}
    ),
)


@pytest.fixture
def written(tmp_path):
    def write(text, name="recipe.toml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@given(first=recipes, second=recipes)
def test_a_recipe_reads_back_as_saved_over_any_other(first, second):
    with tempfile.TemporaryDirectory() as folder:
        for recipe in (first, second):
            save_recipe(recipe, Path(folder, "recipe.toml"))
            assert load_recipe(Path(folder, "recipe.toml")) == recipe


def test_saving_changes_only_what_changed(written):
    text = "# Mine.\nphrase = 'red=blue'  # the idea\n\n[train]\n# Slowly.\nlr = 1e-4\nsteps = 5\n"
    path = written(text)
    save_recipe(load_recipe(path).changed(steps=9), path)
    assert path.read_text() == text.replace("steps = 5", "steps = 9")


@pytest.mark.parametrize("tables", ["train.steps = 5\ntrain.rank = 2", "train = {steps = 5}", "[train]\nsteps = 5"])
def test_any_spelling_of_a_table_can_be_saved_over(written, tables):
    path = written(f'phrase = "red++"\n{tables}')
    changed = load_recipe(path).changed(notes="new", steps=None, seed=3, model="acme/sana")
    save_recipe(changed, path)
    assert load_recipe(path) == changed


def test_a_phrase_is_enough_however_windows_saves_it(written):
    assert load_recipe(written('\ufeffphrase = """\r\nred=blue\r\n#"""\r\n')) == Recipe(phrase="red=blue\n#")


def test_paths_are_relative_to_the_recipe_and_stay_so(written, tmp_path):
    path = written('phrase = "#"\nmodel.id = "sana"\ntrain.prompts = "../pool.txt"\n', "mine/recipe.toml")
    (tmp_path / "mine/sana").mkdir()
    recipe = load_recipe(path)
    assert (recipe.model.id, recipe.train.prompts) == (str(tmp_path / "mine/sana"), str(tmp_path / "pool.txt"))
    save_recipe(recipe.changed(notes="new"), path)
    assert str(tmp_path) not in path.read_text()
    assert load_recipe(written('phrase = "#"\nmodel.id = "./gone"')).model.id == str(tmp_path / "gone")


def test_arguments_override_only_where_given():
    recipe = as_recipe(as_recipe("red++", steps=5, seed=4, watch=["dot"]), steps=None, seed=0, watch=("a",))
    assert (recipe.train.steps, recipe.train.seed, recipe.watch) == (5, 0, ["a"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "phrase: field required"),
        ('phrse = "#"', r"line 1: phrse: no such setting; did you mean phrase\?"),
        ('phrase = "#"\n[train]\nstep = 5', r"line 3: train\.step: .*did you mean train\.steps"),
        ('phrase = "#"\nnotes = """\nlr = 1\n"""\nlr = 1e-4\n# lr', r"line 5: lr: .*did you mean train\.lr"),
        ('phrase = "#"\n\n[Train]\nsteps = 5', "line 3: Train: .*did you mean train"),
        ('phrase = "#"\nmodel = "pocket"', "line 2: model: should be a table"),
        ('phrase = "#"\n[model]\ntoken = "hf_secret"', r"model\.token: no such setting$"),
        ('phrase = "#"\n[train]\nsteps = "5"', r"train\.steps: .*integer"),
        ('phrase = "#"\n[train]\nlr = nan', r"line 3: train\.lr"),
        ('phrase = "#"\nwatch = "a lion"', "watch: .*list"),
        ('format = 2\nphrase = "#"\nnovelty = 1', "format 2 is unknown"),
        ("phrase = red=blue", "not valid TOML.*line 1"),
    ],
)
def test_a_bad_recipe_is_refused_with_its_file_and_key(written, text, cause):
    with pytest.raises(InputError, match=rf"recipe\.toml.*{cause}"):
        load_recipe(written(text))


def test_a_lora_opens_as_its_recipe_and_is_never_saved_over(tmp_path):
    recipe, lora = as_recipe('"a=b"--', steps=5, watch=["née\n[x]"]), tmp_path / "lora.safetensors"
    save_file({}, lora, {RECIPE_KEY: recipe_text(recipe)})
    with pytest.raises(InputError, match=r"save the recipe as a \.toml"):
        save_recipe(recipe, lora)
    assert load_recipe(lora) == recipe
    save_file({}, lora)
    with pytest.raises(InputError, match="holds no recipe"):
        load_recipe(lora)


def test_saving_keeps_a_files_permissions(written):
    (path := written('phrase = "#"')).chmod(0o640)
    save_recipe(as_recipe("red--"), path)
    assert (path.stat().st_mode & 0o777, load_recipe(path).phrase) == (0o640, "red--")


@pytest.mark.parametrize(
    ("here", "model", "saved", "written_as"),
    [
        ("project", "project/sana", "project/runs/a", "../../sana"),
        ("project", "project/sana", "project", "./sana"),
        ("project", "models/sana", "project/runs/a", None),
        ("project", "project/sana", "store/1", None),
        ("elsewhere", "project/sana", "project/runs/a", "../../sana"),
    ],
)
def test_a_path_is_written_relative_within_a_project(tmp_path, monkeypatch, here, model, saved, written_as):
    for folder in (here, model):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    monkeypatch.chdir(tmp_path / here)
    save_recipe(recipe := as_recipe("#", model=tmp_path / model), path := tmp_path / saved / "recipe.toml")
    assert f'id = "{written_as or tmp_path / model}"' in path.read_text()
    assert load_recipe(path) == recipe


@pytest.mark.parametrize(
    ("phrase", "model", "name"),
    [
        ("//secret--\nred~blue|//secret", "/home/secret/hub/models--acme--sana/snapshots/0a", "acme/sana"),
        ("'red~blue | //secret--'", "/home/secret/pocket", "./pocket"),
        ("red~blue", "../secret/sana", "sana"),
    ],
)
def test_what_is_shared_has_the_rules_that_train_and_no_path(phrase, model, name):
    recipe = as_recipe(phrase, model=model, notes="secret", start="/secret/a", reward={"model": "/secret/clip"})
    assert "secret" not in recipe_text(recipe)
    assert (shared(recipe).phrase, shared(recipe).model.id) == ("red~blue", name)
