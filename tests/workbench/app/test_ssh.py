import os
import shlex
import signal

import pytest

from engine.jobs.store import State, list_jobs
from scripts.sshd import lack, sshd, workbench_command
from tests.workbench.app.test_process import tmux  # noqa: F401
from workbench.app.session.autosave import Autosave

pytestmark = pytest.mark.skipif(bool(lack()), reason=lack() or "")


@pytest.mark.slow
def test_a_job_and_the_phrase_outlive_a_cut_connection(tmux, until, tmp_path):  # noqa: F811
    (tmp_path / "long.toml").write_text('phrase = ""\ntrain.steps = 100000')
    with sshd() as ssh:

        def connect(*arguments):
            return int(tmux("new-window", "-P", "-F", "#{pane_pid}", *ssh, workbench_command(), *arguments))

        client = connect(shlex.quote(str(tmp_path / "long.toml")))
        tmux.wait_for("long.toml", "steps 100000")
        tmux("send-keys", "-l", "red=blue | #")
        tmux.wait_for("Hold the empty prompt")
        tmux("send-keys", "C-r")
        tmux.wait_for("steps 100000", "training", "─ step ")
        os.kill(client, signal.SIGKILL)
        until(lambda: [draft.is_held for draft in Autosave(print).drafts()] == [False])  # the app has gone
        (job,) = list_jobs()
        step = job.to_json()["step"]

        connect()
        tmux.wait_for("Phrase · unsaved", 'Make "red" draw "blue"', "steps 100000", "training", "▀▀▀")
        until(lambda: job.to_json()["step"] > step)
        assert job.state() is State.RUNNING
        tmux("send-keys", "C-t")
        tmux.wait_for("stopped", "LoRA ")
