import json
import random
from itertools import combinations

import pytest
from PIL import Image
from textual.geometry import Region

from engine.jobs.devices import Gpu
from engine.jobs.events import Status
from engine.jobs.store import Job
from engine.runs.events import append_event
from tests.workbench.app.test_jobs import end
from workbench.app.jobs import watcher
from workbench.app.jobs.detail import layout
from workbench.app.jobs.detail.layout import View, Viewport
from workbench.app.jobs.monitor import Monitor, PollRequest
from workbench.app.jobs.strips import bytes_to_paint
from workbench.app.jobs.text import gpu_text
from workbench.app.keys import key_names
from workbench.plots.pictures import ColourMode


def request(view=View.OVERVIEW, width=120, height=30, selected=1, marked=None):
    return PollRequest(selected, marked, Viewport(view, width, height, ColourMode.TRUE, {}))


def preview(job, step):
    Image.frombytes("RGB", (64, 32), random.Random(step).randbytes(64 * 32 * 3)).save(job.folder / "preview.png")
    append_event(job.folder / "events.jsonl", {"event": "preview", "step": step, "prompts": ["猫"]})


@pytest.fixture
def monitor():
    return Monitor(key_names({}))


def test_ended_jobs_come_newest_first_and_are_not_read_again(monitor, staged_job, monkeypatch):
    monkeypatch.setattr(watcher, "BATCH", 2)
    for _ in range(3):
        end(*staged_job("red--", steps=10), state="done", verdict="right")
    first, second = monitor.answer(request()), monitor.answer(request())
    assert ([row.job.id for row in first.rows], first.is_behind) == ([3, 2], True)
    assert ([row.job.id for row in second.rows], second.is_behind) == ([3, 2, 1], False)
    with monkeypatch.context() as patch:
        for method in ("read", "outcome", "follow", "owns_folder"):
            patch.delattr(Job, method)
        assert monitor.answer(request()) is None


def test_following_reads_only_the_new_events(monitor, staged_job, monkeypatch):
    job, _ = staged_job("red--", steps=500)
    monitor.answer(request())
    applied, apply = [], Status.apply
    monkeypatch.setattr(Status, "apply", lambda status, event: (applied.append(event), apply(status, event)))
    append_event(job.folder / "events.jsonl", drawing := {"event": "phase", "phase": "drawing"})
    assert monitor.answer(request()).rows[0].activity == "drawing"
    assert applied == [drawing]


def test_pictures_keep_to_the_budget_and_the_last_comes_at_once(monitor, staged_job, monkeypatch):
    (job, lock), step, asked = staged_job("red--", steps=1), 0, request(View.PICTURES, 70, 17)
    monkeypatch.setattr(layout, "time", type("Clock", (), {"monotonic": lambda: step}))
    preview(job, step)
    (lines,), costs = monitor.answer(asked).detail.values(), []
    for step in range(1, 21):
        preview(job, step)
        if polled := monitor.answer(asked):
            before, (lines,) = lines, polled.detail.values()
            costs.append(bytes_to_paint(before, lines))
    assert 2 < len(costs) < 10
    assert sum(costs[:-1]) < 20 * layout.BYTES_A_SECOND
    preview(job, 21)
    end(job, lock, state="stopped")
    (lines,) = monitor.answer(asked).detail.values()
    assert "step 21" in lines[0].text


@pytest.mark.parametrize("view", View)
def test_every_view_fits_any_room(monitor, staged_job, view):
    points = {"猫": {"frozen": [1, 0], "trained": [0, 1], "moved": 1}}
    for seed in range(2):
        job, lock = staged_job("猫--", 5, f"seed={seed}", 1)
        preview(job, 5)
        end(job, lock, state="done", verdict="right", reached=1, damage=0, points=points)
    for width, height in [(12, 3), (20, 4), (37, 7), (76, 9), (125, 16), (170, 25)]:
        for marked in (None, 2):
            stage = (monitor.answer(request(view, width, height, marked=marked)) or monitor._last).detail
            assert Region.from_union(list(stage)) == Region(0, 0, width, height)
            assert not any(one.overlaps(other) for one, other in combinations(stage, 2))
            for place, lines in stage.items():
                assert [line.cell_length for line in lines] == [place.width] * place.height


@pytest.mark.parametrize("damage", [{"points": 3}, {"notes": None}, {"damage": "x"}, {"steps": []}])
def test_a_damaged_job_leaves_the_others_listed(monitor, staged_job, damage):
    for _ in range(2):
        end(*(job := staged_job("red--", steps=2)), state="done", verdict="right", reached=1, damage=0)
    path = job[0].folder / "result.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | damage))
    assert monitor.answer(request(selected=2)).rows[-1].job.id == 1


def test_a_gpus_load_is_shown_only_while_a_job_runs():
    card = Gpu("3", "H100", int(12.34 * 2**30), 80 << 30, 0.93)
    assert gpu_text([card], is_busy=True) == "GPU H100 · 12.3/80 GiB 93% load"
    assert gpu_text([card] * 2, is_busy=False) == "cuda:0 12/80 GiB · cuda:1 12/80 GiB"
