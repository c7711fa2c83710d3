import json
import math

import pytest

from engine.jobs import events
from engine.jobs.events import Status
from engine.runs.events import append_event, rewind

CREATED, TRAINING = {"event": "created", "time": 1}, {"event": "phase", "phase": "training"}


def step(number, loss=0.5):
    return {"event": "step", "step": number, "loss": 1.0, "losses": {"#": loss}, "seconds": number, "done": number / 10}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "events.jsonl"


def write(path, *lines):
    with path.open("a") as file:
        file.writelines(line if isinstance(line, str) else json.dumps(line) + "\n" for line in lines)


def test_events_are_followed_past_unfinished_and_torn_lines(path):
    status = Status()
    write(path, TRAINING, step(1), step(2), '{"event": "st')
    assert status.follow(path)
    assert not status.follow(path)
    assert (status.step, status.seconds_left) == (2, pytest.approx(8))
    for number in (3, 4):
        append_event(path, step(number))
    assert status.follow(path)
    assert status.curves["#"] == pytest.approx([0.5, 0.5, math.nan, 0.5], nan_ok=True)


@pytest.mark.parametrize(("checkpoint", "kept"), [(0, 1), (1, 4), (2, 5)])
@pytest.mark.parametrize("ending", ['{"event": "st', json.dumps(TRAINING), "\0\0\0\n", {"event": "verdict"}, step(3)])
def test_rewinding_keeps_what_came_up_to_the_checkpoint(path, checkpoint, kept, ending):
    lines = [CREATED, TRAINING, step(1), {"event": "probe", "step": 1}, step(2)]
    write(path, *lines, ending)
    rewind(path, checkpoint)
    assert list(map(json.loads, path.read_text().splitlines())) == lines[:kept]


def test_a_reader_notices_a_rewind_even_if_the_file_has_grown_again(path):
    status = Status()
    write(path, CREATED, step(1), step(2), step(3))
    status.follow(path)
    rewind(path, 1)
    write(path, *(step(number, 0.25) for number in range(2, 6)))
    assert status.follow(path)
    assert status.curves == {"#": [0.5, 0.25, 0.25, 0.25, 0.25]}


def test_a_long_run_gives_a_short_curve_and_its_latest_news_and_is_read_only_once(path, monkeypatch):
    probes = [{"step": number, "points": {}, "event": "probe"} for number in (10, 20_000)]
    preview = {"prompts": ["red"], "step": 10, "event": "preview"}
    steps = [step(number, number) for number in range(1, 100_001)]
    write(path, CREATED, TRAINING, *steps[:10], probes[0], preview, *steps[10:20_000], probes[1], *steps[20_000:], "{")
    status, parsed, loads = Status(), [], json.loads
    status.follow(path)
    assert (status.phase, status.step, status.probe, status.preview) == ("training", 100_000, probes[1], preview)
    assert status.curves["#"] == pytest.approx([512 * point + 256 for point in range(196)], abs=256)

    monkeypatch.setattr(events.json, "loads", lambda line: parsed.append(line) or loads(line))
    write(path, json.dumps(step(100_001))[1:] + "\n")
    status.follow(path)
    assert (len(parsed), status.step) == (1, 100_001)


def test_a_curve_s_points_are_the_means_of_equal_stretches():
    status = Status()
    for number in range(1, 1001):
        status.apply(step(number, number))
    assert status.curves["#"] == [4 * point + 2.5 for point in range(250)]
