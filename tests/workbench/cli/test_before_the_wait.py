"""Against a mock of the hub on loopback, and a stand-in for the driver that tells of one 24 GiB card."""

import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from engine.models.catalog import POCKET_FOLDER

COMMIT = "c" * 40
DRIVER = """
from types import SimpleNamespace as Fields
class NVMLError(Exception): ...
def nvmlInit(): ...
def nvmlDeviceGetCount(): return 1
def nvmlDeviceGetHandleByIndex(index): return index
def nvmlDeviceGetHandleByUUID(uuid): return 0
def nvmlDeviceGetUUID(card): return "GPU-0"
def nvmlDeviceGetName(card): return "Card"
def nvmlDeviceGetMemoryInfo(card): return Fields(used=23 << 30, total=24 << 30)
def nvmlDeviceGetUtilizationRates(card): return Fields(gpu=99)
"""
INDEX, WEIGHTS = "model_index.json", "transformer/diffusion_pytorch_model.safetensors"
REPOSITORIES = {  # the pipeline, and the size of each file
    "gated": ("FluxPipeline", {INDEX: 1}),
    "single": (None, {"model.safetensors": 10**9}),
    "sdxl": ("StableDiffusionXLPipeline", {INDEX: 1}),
    "qwen-tune": ("QwenImagePipeline", {INDEX: 1, WEIGHTS: 40_861 * 10**6}),
    "vast": ("SanaPipeline", {INDEX: 1, WEIGHTS: 10**15}),
    "bulky": ("SanaPipeline", {INDEX: 1, WEIGHTS: 10**6, "transformer/notes.txt": 10**18}),
}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        path = urlsplit(self.path).path
        name, _, file = path.partition("/acme/")[2].partition("/")
        pipeline, sizes = REPOSITORIES.get(name, (None, {}))
        refusal = "RepoNotFound" if not sizes else "GatedRepo" if file and name == "gated" else None
        files = [{"rfilename": each, "size": size} for each, size in sizes.items()]
        index = {"_class_name": pipeline, "transformer": ["diffusers", "Any"]}
        body = json.dumps(index if file else {"id": f"acme/{name}", "sha": COMMIT, "siblings": files}).encode()
        self.server.asked.add(file.rpartition("/")[2])
        self.send_response(401 if refusal else 200)
        headers = {"Content-Length": len(body), "ETag": name, "X-Repo-Commit": COMMIT, "X-Error-Code": refusal or ""}
        for key, value in headers.items():
            self.send_header(key, value)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked = set()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def command(hub, tmp_path):
    """In a process of its own, as the hub's client reads its variables only once."""
    (tmp_path / "pynvml.py").write_text(DRIVER)
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "CUDA_"))}
    variables |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path / "hf")}

    def run(*arguments):
        command = [sys.executable, "-m", "workbench", *arguments]  # which finds the stand-ins in its folder
        return subprocess.run(command, env=variables, cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    ("model", "advice"),
    [
        ("gated", "accept its terms at https://huggingface.co/acme/gated, and log in with `hf auth login`"),
        ("none", "there is no model 'acme/none' here or on the hub"),
        ("single", "single-file checkpoints"),
        ("sdxl", "Choose one from `phrasebench models`"),
        ("qwen-tune", 'which has 24.0 GiB. What would fit: quantize = "int8" under [model] with height'),
        ("vast --device cpu", "of memory to run without a CUDA card"),
        ("bulky --detach", "set HF_HUB_CACHE"),
    ],
)
def test_a_launch_that_cannot_work_says_what_to_do_before_it_fetches_weights(command, hub, home, model, advice):
    done = command("train", "cat=dog", "--model", *f"acme/{model}".split())
    assert (done.returncode, advice in done.stderr) == (2, True), done.stderr
    assert hub.asked <= {"", INDEX}
    assert not list(home.glob("jobs/*"))


def test_no_network_is_told_from_no_model(command, hub):
    hub.shutdown()
    hub.server_close()
    done = command("train", "cat=dog", "--model", "acme/vast")
    assert (done.returncode, "check the network" in done.stderr) == (2, True), done.stderr


def test_models_are_listed_with_what_is_on_disk_and_what_fits(command, hub, tmp_path):
    for name in ("Z-Image", "Z-Image-Turbo"):
        repository = tmp_path / f"hf/hub/models--Tongyi-MAI--{name}"
        snapshot = shutil.copytree(POCKET_FOLDER, repository / "snapshots" / COMMIT)
        (repository / "refs").mkdir()
        (repository / "refs/main").write_text(COMMIT)
    (snapshot / WEIGHTS).rename(snapshot / WEIGHTS.replace(".", "-00001-of-00002."))  # half downloaded
    models = {each["id"]: each for each in map(json.loads, command("models", "--json").stdout.splitlines())}
    assert [name for name, each in models.items() if each["on_disk"]] == ["pocket", "Tongyi-MAI/Z-Image"]
    fits = [models[name]["fits"] for name in ("Tongyi-MAI/Z-Image", "krea/Krea-2-Raw", "Qwen/Qwen-Image")]
    assert fits == ["plain", "int8", "nf4"]
    assert all(each["fits"] for each in models.values())
    (line,) = (line for line in command("models").stdout.splitlines() if "FLUX.1-dev" in line)
    assert line.endswith("with int8")
    assert not hub.asked
