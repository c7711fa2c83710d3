"""Against stand-ins for NVIDIA's libraries. torch still finds no GPU, as with a driver that is too old."""

import shutil
import subprocess
import sys

import psutil
import pytest

from engine import train
from engine.errors import InputError
from engine.jobs import devices
from engine.jobs.devices import card_memory
from engine.jobs.runner import launch
from engine.jobs.store import State, list_jobs
from engine.models.memory.budget import MemoryBudget
from engine.recipe import as_recipe

A, B, C = (f"GPU-{digit * 8}-{digit * 4}-{digit * 4}-{digit * 4}-{digit * 12}" for digit in "abc")
DRIVER = f"""
import os
from types import SimpleNamespace as Fields
class NVMLError(Exception): ...
CARDS = {[A, B, C]}
def told(value, is_told):
    if not is_told:
        raise NVMLError
    return value
def is_split(card): return card == CARDS[0] and "WITH_MIG" in os.environ
def nvmlInit(): ...
def nvmlDeviceGetCount(): return 3
def nvmlDeviceGetHandleByIndex(index): return CARDS[index]
def nvmlDeviceGetHandleByUUID(uuid): return uuid
def nvmlDeviceGetUUID(card): return card
def nvmlDeviceGetName(card): return "Card " + card[4] * ("UNLIKE" in os.environ)
def nvmlDeviceGetMemoryInfo(card):
    if "MIG" in card:
        return Fields(used=1, total=5)
    return told(Fields(used=10 - CARDS.index(card), total=10), not is_split(card))
def nvmlDeviceGetUtilizationRates(card): return told(Fields(gpu=25), "MIG" not in card and not is_split(card))
def nvmlDeviceGetMaxMigDeviceCount(card): return 7
def nvmlDeviceGetMigDeviceHandleByIndex(card, index): return told(f"MIG-{{index}}", index in (0, 2))
"""
CUDA = """
#include <string.h>
int cuInit(int flags) { return 0; }
int cuDeviceGetCount(int *count) { *count = 3; return 0; }
int cuDeviceGet(int *card, int index) { *card = index; return 0; }
int cuDeviceGetUuid(char *uuid, int card) { memset(uuid, "\\xcc\\xaa\\xbb"[card], 16); return 0; }
"""


@pytest.fixture(autouse=True)
def three_gpus(tmp_path, monkeypatch):
    (tmp_path / "pynvml.py").write_text(DRIVER)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setitem(sys.modules, "pynvml", None)
    del sys.modules["pynvml"]
    forget()
    yield
    forget()


def forget():
    devices.gpu_count.cache_clear()
    devices._cards.cache_clear()


@pytest.mark.parametrize(
    ("visible", "device", "runners"),
    [
        ("0,1,2", None, [C, B, A]),
        ("2,0", "cuda:1", [A]),
        ("1,-1,2", "cuda", [B]),
        ("GPU-bb,0", "cuda:0", [B]),
        ("", None, ["cpu"]),
        ("0", "cpu", ["cpu"]),
    ],
)
def test_work_goes_to_the_visible_gpus_the_emptiest_first(monkeypatch, visible, device, runners):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert devices.place(device)[0] == runners


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_number_is_cudas_and_not_the_drivers(tmp_path, monkeypatch):
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", tmp_path / "libcuda.so.1"], input=CUDA.encode(), check=True)
    for name, value in {"LD_LIBRARY_PATH": str(tmp_path), "UNLIKE": "1", "CUDA_VISIBLE_DEVICES": "0,2"}.items():
        monkeypatch.setenv(name, value)
    assert devices.visible_gpus() == [C, B]
    forget()
    monkeypatch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    assert devices.visible_gpus() == [A, C]


def test_a_mig_device_is_listed_without_a_load_and_its_memory_counts(monkeypatch):
    monkeypatch.setenv("WITH_MIG", "1")
    assert devices.visible_gpus() == ["MIG-0", "MIG-2", B, C]
    assert (MemoryBudget.with_card(card_memory("cuda:1")).card, MemoryBudget.with_card(card_memory(None)).card) == (
        5,
        10,
    )
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-2")
    assert devices.read_gpus() == [devices.Gpu("MIG-2", "Card ", 1, 5, None)]
    assert MemoryBudget.with_card(card_memory(None)).card == 5


@pytest.mark.slow
def test_each_gpu_takes_a_job_of_its_own_which_fails_if_torch_cannot_use_it(monkeypatch, until):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,0")
    recipe = as_recipe("red=blue")
    with pytest.raises(InputError, match="cuda:2 cannot be used"):
        launch(recipe, device="cuda:2")
    *running, last = (launch(recipe) for _ in range(3))
    pids = until(lambda: all(pids := [job.to_json()["pid"] for job in running]) and pids)
    assert {psutil.Process(pid).environ()["CUDA_VISIBLE_DEVICES"] for pid in pids} == {A, C}
    assert last.state() is State.QUEUED
    until(lambda: running[0].state() is State.FAILED)
    assert "torch cannot use the device cuda" in running[0].to_json()["error"]


def test_a_foreground_run_does_not_fall_to_the_cpu_either():
    if pytest.importorskip("torch").cuda.is_available():
        pytest.skip("torch can use CUDA here")
    with pytest.raises(InputError, match="set the device to cpu"):
        train("red=blue")
    assert list_jobs() == []
    assert train("red=blue", device="cpu")["verdict"] == "right"
