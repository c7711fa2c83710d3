import os
import shlex
import shutil
import signal
import subprocess
import sys
import time

import pytest

from engine.jobs.store import State, list_jobs
from engine.recipe import load_recipe
from workbench.app.session.autosave import Autosave

FIRST_PAINT = """
import asyncio, sys
from workbench.app import Workbench

app, slow_at_each_paint = Workbench(), []
slow = {"torch", "plotext", "tokenizers", "huggingface_hub", "diffusers"}
app.post_display_hook = lambda: slow_at_each_paint.append(slow & set(sys.modules))

async def quit_while_torch_is_imported(pilot):
    while "torch" not in sys.modules:
        await asyncio.sleep(0.001)
    await app.run_action("quit")

app.run(headless=True, auto_pilot=quit_while_torch_is_imported)
print(sorted(slow_at_each_paint[0]))
"""


def test_the_first_paint_comes_before_torch_and_quitting_during_its_import_is_clean():
    run = subprocess.run([sys.executable, "-c", FIRST_PAINT], capture_output=True, text=True, timeout=120)
    assert (run.returncode, run.stdout, run.stderr) == (0, "[]\n", "")


class Tmux:
    def __call__(self, *arguments):
        # A relative socket, in the test's folder: an absolute one can be longer than a socket's name may be.
        command = ["tmux", "-u", "-f", os.devnull, "-S", "tmux.socket", *arguments]
        return subprocess.run(command, capture_output=True, encoding="utf-8").stdout

    def open_app(self, editor="false"):
        """Gives the app's process id."""
        command = (
            f"unset COLUMNS LINES VISUAL; EDITOR={shlex.quote(editor)} exec {shlex.quote(sys.executable)} -m workbench"
        )
        return int(self("new-window", "-P", "-F", "#{pane_pid}", "-c", ".", command))

    def wait_for(self, *texts):
        deadline = time.monotonic() + 120
        while not all(text in (screen := self("capture-pane", "-p")) for text in texts):
            assert time.monotonic() < deadline, screen
            time.sleep(0.1)


@pytest.fixture
def tmux(folder):
    if not shutil.which("tmux"):
        pytest.skip("needs tmux")
    tmux = Tmux()
    tmux("new-session", "-d", "-x", "120", "-y", "36", "cat")
    yield tmux
    tmux("kill-server")


@pytest.mark.slow
def test_a_job_and_a_recipe_outlive_a_killed_app(tmux):
    app = tmux.open_app()
    tmux.wait_for("Try red=blue")
    tmux("send-keys", "-l", "red=blue")
    tmux.wait_for("✔ right")
    tmux("send-keys", *["Tab"] * 8, "3", "C-r")
    tmux.wait_for("steps 3", "1  red=blue")
    tmux("send-keys", "C-s")
    tmux.wait_for("sessions/red-blue.toml")
    tmux("send-keys", "Enter")
    tmux.wait_for("Saved")
    os.kill(app, signal.SIGKILL)

    tmux.open_app()
    tmux.wait_for("Try red=blue", "1  red=blue", "damage ", "step 3")
    assert [job.state() for job in list_jobs()] == [State.DONE]
    assert load_recipe("sessions/red-blue.toml").phrase == "red=blue"


def test_unsaved_work_outlives_a_kill_and_the_users_editor_gets_the_terminal(tmux):
    app = tmux.open_app()
    tmux.wait_for("Try red=blue")
    tmux("send-keys", "-l", "猫--|dot++")
    tmux("send-keys", "M-Up", "C-_")
    deadline = time.monotonic() + 60
    while [draft.work.edited.phrase for draft in Autosave(print).drafts()] != ["猫--|//dot++:guidance=3.1"]:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    os.kill(app, signal.SIGKILL)

    tmux.open_app(editor="""sh -c 'echo Type; read line; echo "$line" > "$0"'""")
    tmux.wait_for("猫--|//dot++:guidance=3.1", "unsaved")
    tmux("send-keys", "F12")
    tmux.wait_for("Save the recipe as")
    tmux("send-keys", "Enter")
    tmux.wait_for("Type\n")
    tmux("send-keys", "-l", 'phrase = "blue++"\n')
    tmux.wait_for('Exaggerate "blue"')


def test_bytes_that_are_not_utf_8_do_not_end_the_app(tmux):
    tmux.open_app()
    tmux.wait_for("Try red=blue")
    tmux("send-keys", "-H", "1b", "5b", "4d", "20", "a0", "25")  # a click in column 128, as old terminals tell it
    tmux("send-keys", "-H", "63", "61", "66", "e9", "2d", "2d")
    tmux.wait_for("caf\ufffd--")


def test_with_standard_error_redirected_it_says_so_on_the_terminal(tmux):
    tmux("new-window", "-c", ".", f"{shlex.quote(sys.executable)} -m workbench 2>errors; echo status $?; cat")
    tmux.wait_for("draws on standard error", "status 2")
