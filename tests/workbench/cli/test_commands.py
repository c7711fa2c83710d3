import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image
from typer.main import get_command

from engine.jobs.events import Status
from engine.recipe import load_recipe
from workbench.cli import COMMANDS
from workbench.cli.commands import app


def test_no_command_is_taken_for_a_recipe():
    assert set(COMMANDS) == set(get_command(app).commands)


@pytest.mark.parametrize("arguments", [["--help"], ["describe", "red=blue"], ["jobs"]], ids=str)
def test_light_commands_import_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "workbench", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "textual", "tomlkit", "matplotlib"}


def test_the_way_to_the_workbench_skips_the_argument_parser():
    script = "import sys, workbench.cli, workbench.app; assert not {'typer', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_describe_gives_a_line_of_json_for_each_phrase_faulty_or_not(phrasebench):
    status, out, err = phrasebench("describe", "--json", "red=blue:0.5", "red", "cat=")
    good, faulty, warned = map(json.loads, out.splitlines())
    assert (status, err) == (2, "")
    assert list(good) == list(faulty) == ["phrase", "rules", "description", "diagnostics"]
    assert good["rules"] == [{"op": "write", "a": "red", "b": "blue", "alpha": 0.5, "options": {}}]
    assert [record["diagnostics"][0]["severity"] for record in (faulty, warned)] == ["error", "warning"]


def test_describe_prints_brackets_as_typed_and_warnings_apart(phrasebench):
    status, out, err = phrasebench("describe", "[bold]cat[/]=")
    assert status == 0
    assert '"[bold]cat[/]"' in out
    assert "fix: =[bold]cat[/]" in err


def test_atlas_writes_its_table_metrics_and_pictures(phrasebench, tmp_path):
    status, out, _ = phrasebench("atlas", "--out", "new/atlas")
    metrics = {entry["name"]: entry for entry in json.loads((tmp_path / "new/atlas/metrics.json").read_text())}
    assert status == 0
    assert all(entry["phrase"] in out for entry in metrics.values())
    assert (metrics["write"]["verdict"], metrics["write"]["colour"]) == ("right", pytest.approx(-1.17, abs=0.05))
    assert metrics["pixel"]["verdict"] == "cannot judge"
    for name in ("arrows.png", "probes.png"):
        assert len(set(Image.open(tmp_path / "new/atlas" / name).convert("L").tobytes())) > 100


def test_a_job_is_trained_listed_and_removed(phrasebench, tmp_path):
    (tmp_path / "mine.toml").write_text('phrase = "dot++"\n[train]\nsteps = 99\nrank = 2')
    assert phrasebench("jobs", "--json") == (0, "", "")
    arguments = ["--recipe", "mine.toml", "--steps", 3, "--watch", "cat", "--out", "[run]"]
    status, out, err = phrasebench("train", "red=blue", *arguments)
    assert status == 0
    assert out.splitlines()[-1] == str(tmp_path / "[run]/lora.safetensors")
    assert err.count('does not know "cat"') == 1
    recipe = load_recipe("[run]/recipe.toml")
    assert (recipe.phrase, recipe.train.steps, recipe.train.rank) == ("red=blue", 3, 2)

    record = json.loads(phrasebench("jobs", "--json").out)
    assert record.items() >= {"id": 1, "state": "done", "step": 3, "folder": str(tmp_path / "[run]")}.items()
    assert "red=blue" in phrasebench("jobs").out
    assert phrasebench("jobs", "logs", 1).out == "done at step 3: right\n"
    assert phrasebench("jobs", "stop", 1).status == 2
    assert phrasebench("jobs", "rm", 1).status == 0
    assert not (tmp_path / "[run]").exists()


def test_a_recipe_can_stand_for_the_phrase_and_a_moved_run_says_why_it_is_lost(phrasebench, tmp_path):
    (tmp_path / "mine.toml").write_text('phrase = "red=blue"')
    assert phrasebench("train", "mine.toml", "--steps", 1, "--out", "run").status == 0
    (tmp_path / "run").rename(tmp_path / "moved")
    assert f"job 1 lost: the run of job 1 is no longer in {tmp_path / 'run'}" in phrasebench("jobs").out


def test_a_sample_does_not_overwrite_one_that_was_drawn_meanwhile(phrasebench, tmp_path, monkeypatch):
    def overtaken(*_, **__):
        (tmp_path / "sample-1.png").write_text("theirs")
        return Image.new("RGB", (1, 1))

    shutil.copytree(Path(__file__).parents[2] / "format-1/jobs/1", tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr("engine.jobs.errands.sample", overtaken)
    assert phrasebench("sample", ".", "red").out.strip() == str(tmp_path / "sample-2.png")
    assert (tmp_path / "sample-1.png").read_text() == "theirs"


def test_a_failed_run_names_its_cause_and_its_folder(phrasebench, home):
    status, out, err = phrasebench("train", "red=blue", "--lr", "1e30", "--steps", 10)
    assert status == 1
    assert "lower the learning rate" in err
    assert str(home / "jobs/1") in out
    assert "Traceback" not in err + phrasebench("jobs", "logs", 1).out


def test_an_interrupted_run_names_what_it_saved(phrasebench, home, monkeypatch):
    apply = Status.apply

    def interrupting(status, event):
        apply(status, event)
        if status.step == 2:
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(Status, "apply", interrupting)
    status, out, err = phrasebench("train", "red=blue", "--steps", 50)
    assert (status, out.strip()) == (1, str(home / "jobs/1/lora.safetensors"))
    assert "stopped" in err


@pytest.mark.slow
def test_a_sweep_is_ranked_then_and_later_and_its_lora_can_be_sampled(phrasebench, tmp_path):
    status, out, err = phrasebench("train", "red=blue|#", "--steps", 4, "--sweep", "lr=1e-3,0.3", "--out", "sweep")
    assert status == 0, err
    assert phrasebench("jobs", "rank", 2).out == out
    gentle, rough = map(json.loads, phrasebench("jobs", "rank", 1, "--json").out.splitlines())
    assert (gentle["variant"], gentle["folder"]) == ("lr=0.001", str(tmp_path / "sweep/lr=0.001"))
    assert gentle["reached"] - gentle["damage"] > rough["reached"] - rough["damage"]

    for number, (run, strength) in enumerate([(1, 1), ("sweep/lr=0.001/lora.safetensors", -1)], start=1):
        status, out, _ = phrasebench("sample", run, "a red circle", "[/]blue", "--strength", strength)
        assert (status, out.strip()) == (0, str(tmp_path / f"sample-{number}.png"))
    assert Image.open("sample-1.png").tobytes() != Image.open("sample-2.png").tobytes()
    assert phrasebench("sample", 1, "red", "--strength", "nan").status == 2
    assert phrasebench("jobs", "rm", 1, 2).status == 0
    assert not (tmp_path / "sweep").exists()
