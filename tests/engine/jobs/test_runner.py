import json
import shlex
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

from engine import train
from engine.errors import RunError
from engine.jobs.store import State, find_job, list_jobs
from engine.runs.folder import checkpoint_step

ENDLESS = ["-P", "-m", "workbench", "train", "red=blue", "--steps", "5000"]


def at_step(number, action):
    return lambda event: event.get("step") == number and action()


def test_a_killed_job_is_lost(until):
    with subprocess.Popen([sys.executable, *ENDLESS]) as process:
        try:
            until(list_jobs)
            assert find_job(1).state() is State.RUNNING
        finally:
            process.kill()
    assert find_job(1).state() is State.LOST


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_ends_the_run_after_a_whole_step(tmp_path, number):
    handler, went_on = signal.getsignal(number), []
    if handler is signal.SIG_IGN:
        pytest.skip("this signal is ignored here")
    with pytest.raises(KeyboardInterrupt):
        train(
            "red=blue", steps=50, out=tmp_path, on_event=at_step(3, lambda: went_on.append(signal.raise_signal(number)))
        )
    assert went_on
    result = json.loads((tmp_path / "result.json").read_text())
    assert (result["state"], result["steps"]) == ("stopped", 3)
    assert checkpoint_step(tmp_path) == 3
    assert (tmp_path / "lora.safetensors").exists()
    assert signal.getsignal(number) is handler


def test_a_signal_does_not_wait_for_a_model_to_load():
    def hang(event):
        if event.get("phase") == "loading":
            signal.raise_signal(signal.SIGTERM)
            pytest.fail("the signal was put off")

    with pytest.raises(KeyboardInterrupt):
        train("red=blue", on_event=hang)
    assert find_job(1).state() is State.STOPPED
    assert not (find_job(1).folder / "lora.safetensors").exists()


def test_a_run_off_the_main_thread_can_be_stopped():
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(train, "red=blue", steps=50, on_event=at_step(2, lambda: find_job(1).stop())).result()
    assert (result["state"], result["steps"]) == ("stopped", 2)


def test_an_unforeseen_error_fails_the_job_and_leaves_its_traceback_in_the_log():
    with pytest.raises(RunError, match=r"ZeroDivisionError.*log\.txt"):
        train("red=blue", on_event=at_step(1, lambda: 1 / 0))
    assert find_job(1).state() is State.FAILED
    assert "Traceback" in find_job(1).log()


@pytest.mark.slow
def test_a_run_outlasts_the_reader_of_its_output():
    command = shlex.join([sys.executable, "-P", "-m", "workbench", "train", "red=blue", "--steps", "20"])
    subprocess.run(["bash", "-o", "pipefail", "-c", f"{command} 2>&1 | head -1"], check=True)
    assert find_job(1).state() is State.DONE


@pytest.mark.slow
def test_threads_take_turns_and_torch_is_left_as_it_was():
    def settings():
        cudnn = torch.backends.cuda.cudnn_sdp_enabled()
        return torch.nn.LayerNorm(1).weight.device, torch.get_num_threads(), torch.get_rng_state().tolist(), cudnn

    def train_without_gradients(_):
        with torch.no_grad():
            lora = Path(train("red=blue", steps=3, on_event=turn_off_cudnn)["folder"], "lora.safetensors")
        return lora.read_bytes()

    def turn_off_cudnn(event):  # as loading does on CUDA
        if event["event"] == "step":
            torch.backends.cuda.enable_cudnn_sdp(False)

    before = settings()
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(train_without_gradients, range(3)))) == 1
    assert settings() == before
