"""The wheel, used outside the checkout, by someone who has an engine.py of their own."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

OPEN_THE_EXAMPLES = """
import asyncio, workbench
from workbench.app import Workbench

async def main():
    async with Workbench().run_test(size=(120, 40)) as pilot:
        await pilot.press("ctrl+o")
        while "erase-and-keep" not in "".join(strip.text for strip in pilot.app.screen._compositor.render_strips()):
            await asyncio.sleep(0.05)
asyncio.run(main())
print(workbench.__file__)
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    offline = "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-compile"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "-t", folder, Path(__file__).parents[1]], check=True
    )
    return folder


@pytest.fixture
def run(site, tmp_path, home):
    (tmp_path / "engine.py").write_text("raise SystemExit('the user\\'s own engine.py was imported')")

    def run(*arguments, program=site / "bin/phrasebench", **variables):
        variables = os.environ | variables | {"PYTHONPATH": str(site)}
        done = subprocess.run([program, *arguments], cwd=tmp_path, env=variables, capture_output=True, timeout=120)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    return run


def test_the_app_opens_with_the_examples_at_hand(run, site):
    assert run("-P", "-c", OPEN_THE_EXAMPLES, program=sys.executable).startswith(str(site))


@pytest.mark.slow
def test_the_pocket_model_and_its_scorer_train_in_the_background(run):
    run("train", "red=blue|;red:0.01", "--steps", "2", "--detach")
    deadline = time.monotonic() + 120
    while (job := json.loads(run("jobs", "--json")))["state"] in ("queued", "running") and time.monotonic() < deadline:
        time.sleep(0.5)
    assert (job["state"], job["error"]) == ("done", None)


def test_version_doctor_and_completion(run, home):
    assert run("--version").startswith("phrasebench 0.")
    report = run("doctor")
    assert all(part in report for part in ("diffusers", "cores", str(home)))
    asking = {"_PHRASEBENCH_COMPLETE": "complete_bash", "COMP_WORDS": "phrasebench tr", "COMP_CWORD": "1"}
    assert run(**asking).split() == ["train"]
