"""Against a small mock of the hub, on loopback, that serves a model among files that nobody needs."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from engine.jobs.store import State, find_job, list_jobs
from engine.models.catalog import POCKET_FOLDER
from engine.models.hub import cached, fetch
from engine.models.registry import ENCODER, ENCODER_BYTES, ENCODER_FILES

COMMIT = "c" * 40
WEIGHTS = "transformer/diffusion_pytorch_model.safetensors"
NEEDED = {str(file.relative_to(POCKET_FOLDER)): file.read_bytes() for file in POCKET_FOLDER.rglob("*.*")}
NEEDLESS = ("all-in-one.safetensors", "vae/diffusion_pytorch_model.bin", "vae/diffusion_pytorch_model.fp16.safetensors")
FILES = NEEDED | {name: name.encode() for name in NEEDLESS}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        path, served = urlsplit(self.path).path, self.server.files
        self.server.asked.append(path)
        name = path.partition("/resolve/")[2].partition("/")[2]
        if "/tree/" in path:
            files = [{"type": "file", "path": name, "size": len(served[name]), "oid": "0" * 40} for name in served]
            body = json.dumps(files).encode()
        elif path.startswith("/api/models/"):
            files = [{"rfilename": name, "size": len(served[name])} for name in served]
            body = json.dumps({"id": "some/model", "sha": COMMIT, "siblings": files}).encode()
        else:
            body = served.get(name, b"")
        self.send_response(200 if body else 404)
        headers = {"Content-Length": len(body), "ETag": hashlib.sha1(body).hexdigest(), "X-Repo-Commit": COMMIT}
        for key, value in headers.items():
            self.send_header(key, value)
        self.end_headers()
        return name, body

    def do_GET(self):
        name, body = self.do_HEAD()
        self.server.sent.add(name)
        if name == WEIGHTS:
            self.server.gate.wait(120)
        with suppress(ConnectionError):
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def encoder():
    """The real one's files."""
    return {name: (cached(ENCODER, name) or fetch(ENCODER, name)).read_bytes() for name in ENCODER_FILES}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.sent, server.gate, server.asked = FILES, set(), threading.Event(), []
        for name in [name for name in os.environ if name.startswith("HF_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "120")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.gate.set()
        server.shutdown()


def phrasebench(*arguments):
    """In a process of its own, as the hub's client reads its variables only once."""
    return subprocess.check_output([sys.executable, "-m", "workbench", *arguments], text=True)


@pytest.mark.slow
def test_a_download_shows_its_progress_can_be_stopped_and_takes_only_what_is_needed(hub, until):
    job = find_job(int(phrasebench("train", "red=blue", "--model", "some/model", "--steps", "1", "--detach")))
    until(lambda: WEIGHTS in hub.sent or not job.state().is_live)
    record = job.to_json()
    assert record["phase"] == "downloading", record
    assert 0 <= record["progress"] < 1
    assert phrasebench("jobs", "stop", "1") == "job 1 is stopped\n"

    hub.gate.set()
    phrasebench("jobs", "resume", "1", "--wait")
    assert job.state() is State.DONE
    assert hub.sent - {""} == set(NEEDED)
    events = map(json.loads, (job.folder / "events.jsonl").read_text().splitlines())
    counts = [(event["bytes"], event["total"]) for event in events if "bytes" in event]
    assert counts == sorted(counts)
    assert counts[-1][0] >= len(NEEDED[WEIGHTS])
    assert counts[-1][1] == sum(map(len, NEEDED.values())) - len(NEEDED["model_index.json"])


@pytest.mark.slow
def test_the_emoji_models_encoder_is_fetched_once_and_again_if_it_was_deleted(encoder, hub, tmp_path):
    hub.files = encoder | {"onnx/model.onnx": b"needless", "training_args.bin": b"needless"}
    phrasebench("check", "cat--", "--model", "emoji")
    assert "its first use fetches" in phrasebench("doctor")
    assert not hub.asked

    phrasebench("train", "cat--", "--model", "emoji", "--steps", "1")
    assert hub.sent - {""} == set(ENCODER_FILES)
    events = map(json.loads, (find_job(1).folder / "events.jsonl").read_text().splitlines())
    assert {event["total"] for event in events if event.get("phase") == "downloading"} == {ENCODER_BYTES}

    hub.asked.clear()
    phrasebench("sample", "1", "a cat", "--out", str(tmp_path / "cat.png"))
    assert (
        json.loads(phrasebench("models", "--json").splitlines()[1]).items() >= {"id": "emoji", "on_disk": True}.items()
    )
    assert not hub.asked

    shutil.rmtree(tmp_path / "hub")
    script = "from engine.models.catalog import built_in_folder; print(built_in_folder('emoji'))"
    folder = subprocess.check_output([sys.executable, "-c", script], text=True).strip()
    assert Path(folder, "text_encoder/model.safetensors").stat().st_size == len(encoder["model.safetensors"])


@pytest.mark.parametrize(("offline", "advice"), [("1", "HF_HUB_OFFLINE is set"), ("0", "check the network")])
def test_without_the_hub_the_emoji_model_is_refused_in_one_line(hub, monkeypatch, offline, advice):
    monkeypatch.setenv("HF_HUB_OFFLINE", offline)
    hub.shutdown()
    hub.server_close()
    command = [sys.executable, "-m", "workbench", "train", "cat--", "--model", "emoji", "--detach"]
    done = subprocess.run(command, capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, ENCODER in line, advice in line) == (2, True, True)
    assert list_jobs() == []
