"""A project that is moved, a LoRA that is given away, and a run's recipe that is used again."""

import json
import re
import shutil
import tomllib
from pathlib import Path
from signal import SIGTERM, raise_signal

import pytest
from PIL import Image
from safetensors import safe_open

from engine import train
from engine.jobs.store import list_jobs
from engine.models.catalog import POCKET_FOLDER
from engine.recipe import load_recipe, missing_files
from workbench.cli import main

RECIPE = """
phrase = "red=blue | //secret-- | #"
notes = "for a secret client"
model.id = "models/mine"
train = {prompts = "secret.csv", start = "first/lora.safetensors"}
slurm.account = "secret"
"""


@pytest.fixture(scope="module")
def trained_once(tmp_path_factory):
    """A home, and a project with a finished run in runs/blue that built on another."""
    root = tmp_path_factory.mktemp("sharing")
    shutil.copytree(POCKET_FOLDER, root / "project/models/mine")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PHRASEBENCH_HOME", str(root / "home"))
        patch.chdir(root / "project")
        Path("secret.csv").write_text('n,prompt\n1,a secret lake\n2,"a hill, green"\n3,a dotted square')
        Path("secret.csv").chmod(0o600)
        Path("mine.toml").write_text(RECIPE)
        for arguments in ("dot=stripe --out first", "mine.toml --no-slurm --out runs/blue"):
            patch.setattr("sys.argv", ["phrasebench", "train", *arguments.split()])
            with pytest.raises(SystemExit, match="0"):
                main()
    return root


@pytest.fixture
def project(trained_once, tmp_path, monkeypatch, phrasebench):
    shutil.copytree(trained_once, tmp_path, dirs_exist_ok=True)
    for record in tmp_path.glob("home/jobs/*/job.json"):
        record.write_text(record.read_text().replace(str(trained_once), str(tmp_path)))
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


@pytest.mark.slow
def test_a_moved_project_works_even_without_the_files_that_its_run_was_given(project, phrasebench, monkeypatch):
    assert phrasebench("jobs", "rm", 1).status == 0
    Path("secret.csv").unlink()
    (project.parent / "deeper").mkdir()
    monkeypatch.chdir(project.rename(project.parent / "deeper/elsewhere"))
    assert str(project) not in Path("runs/blue/recipe.toml").read_text()
    assert Path("runs/blue/run-prompts.json").stat().st_mode & 0o777 == 0o600
    assert phrasebench("sample", "runs/blue", "red").status == 0
    for number, file in enumerate(["runs/blue/recipe.toml", "runs/blue/lora.safetensors"]):
        assert phrasebench("check", file, "--field", "words").status == 0
        assert phrasebench("train", "--recipe", file, "--out", f"again{number}").status == 0
        assert Path(f"again{number}/lora.safetensors").read_bytes() == Path("runs/blue/lora.safetensors").read_bytes()
        assert load_recipe(file).notes == "for a secret client"


def test_a_runs_recipe_names_the_users_own_files_and_another_lora_in_its_folder_takes_nothing_of_it(project):
    assert load_recipe("runs/blue/recipe.toml").train.prompts == str(project / "secret.csv")
    assert missing_files("runs/blue/lora.safetensors") == []
    Path("runs/blue/recipe.toml").write_text('phrase = "dot--"')
    recipe = load_recipe("runs/blue/lora.safetensors")
    assert (recipe.phrase, recipe.train.prompts, recipe.train.start) == ("red=blue | #", None, None)


def test_a_stopped_run_goes_on_where_it_was_moved_to(phrasebench, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train(
            "red=blue", steps=4, out="before", on_event=lambda event: event.get("step") == 2 and raise_signal(SIGTERM)
        )
    shutil.copytree(Path("before").rename("after"), "copy")
    assert "jobs resume DIR" in phrasebench("jobs", "resume", 1).err
    status, out, _ = phrasebench("jobs", "resume", "after", "copy", "--wait")
    assert (status, out.splitlines()[:2]) == (0, ["job 1 goes on from step 2", "job 2 goes on from step 2"])
    assert [(job.folder.name, job.state()) for job in list_jobs()] == [("after", "done"), ("copy", "done")]


def test_a_lone_lora_holds_nothing_private_and_every_command_takes_it(project, phrasebench, tmp_path, monkeypatch):
    shutil.copy("runs/blue/lora.safetensors", lora := tmp_path / "gift.safetensors")
    shutil.rmtree(project)
    monkeypatch.chdir(tmp_path)
    with safe_open(lora, "numpy") as file:
        (text,) = file.metadata().values()
    assert "secret" not in text
    assert "/" not in text
    assert tomllib.loads(text)["phrase"] == "red=blue | #"

    status, _, err = phrasebench("sample", lora, "red")
    assert (status, "there is no model 'mine'" in err) == (2, True)
    assert phrasebench("check", lora, "--model", "pocket", "--field", "words").status == 0
    assert "ComfyUI has no SANA" in phrasebench("export", lora, "--for", "comfyui").err
    status, _, err = phrasebench("train", lora, "--model", "pocket")
    assert (status, err.count("that is not here")) == (0, 2)

    status, _, err = phrasebench("sample", lora, "red", "--model", "pocket", "--strength", 0, "--strength", 1)
    assert (status, err) == (0, "")
    sheet = Image.open("sample-1.png")
    (red, _, little), (less, _, blue) = (sheet.getpixel((3 * sheet.width // 4, y)) for y in (156, 440))
    assert red > little
    assert blue > less


@pytest.mark.slow
def test_a_runs_findings_repeat_that_run_and_bind_no_other(phrasebench):
    def steps(*arguments):
        assert phrasebench("train", *arguments).status == 0
        return json.loads(Path(arguments[-1], "result.json").read_text())["steps"]

    assert steps("red=blue", "--out", "first") == 1
    recipe = load_recipe("first/recipe.toml")
    assert (recipe.train.steps, recipe.train.rank, recipe.pipeline.height) == (None, None, None)
    assert (recipe.found.steps, recipe.found.rank, recipe.found.pipeline.height) == (1, 8, 32)
    Path("edited.toml").write_text(Path("first/recipe.toml").read_text().replace("red=blue", "stripe++"))
    assert (
        steps("stripe++", "--recipe", "first/recipe.toml", "--out", "second") == steps("edited.toml", "--out", "b") > 1
    )
    Path("shorter.toml").write_text(re.sub(r"\nsteps = \d+", r"\nsteps = 2", Path("second/recipe.toml").read_text()))
    assert steps("shorter.toml", "--out", "third") == 2  # as for a run that was stopped there


def test_an_option_that_is_repeated_is_not_dropped_in_silence(phrasebench):
    assert "--model is given 2 times" in phrasebench("check", "red--", "--model", "a", "--model", "pocket").err
