"""The manual's examples run, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main

from engine.recipe import load_recipe
from workbench.cli.commands import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    return [(language, code) for language, code in found if language in languages]


@pytest.mark.slow
def test_the_tutorial_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    for language, code in blocks(ROOT / "docs/tutorial.md", "sh", "python"):
        if language == "sh":
            subprocess.run(["bash", "-ec", code], check=True, timeout=240)
        else:
            exec(code, {})
    assert {file.name for file in tmp_path.glob("*.png")} == {"sampled.png", "dog.png"}


@pytest.mark.slow
@pytest.mark.parametrize("guide", ["erase", "replace", "slider"])
def test_a_guide_runs_and_its_edit_is_right(tmp_path, monkeypatch, guide):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    ((_, code),) = blocks(ROOT / f"docs/{guide}.md", "sh")
    assert "✔ right" in subprocess.check_output(["bash", "-ec", code], cwd=tmp_path, text=True, timeout=400)
    assert len(list(tmp_path.glob("*.png"))) == 1


def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "sessions", "sessions")
    for _, code in blocks(ROOT / "docs/commands.md", "python"):
        exec(code, {})
    assert "right" in capsys.readouterr().out


@every_page
def test_commands_and_recipes_in_examples_are_valid(page, tmp_path):
    for _, code in blocks(page, "toml"):
        if re.search("^phrase =", code, re.M):
            (tmp_path / "recipe.toml").write_text(code, encoding="utf-8")
            assert load_recipe(tmp_path / "recipe.toml").phrase
    for _, code in blocks(page, "sh", "console"):
        for line in re.findall(r"^(?:\$ )?phrasebench (.*)", code.replace("$id", "1"), re.M):
            command, arguments = typer.main.get_command(app), shlex.split(line, comments=True)
            while arguments and arguments[0] in getattr(command, "commands", ()):
                command = command.commands[arguments.pop(0)]
            assert command.make_context("phrasebench", arguments).command.name, line


@every_page
def test_links_lead_to_pages_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
