"""`follow`, `checked`, `affected` and indexing, from the options to the output."""

import json
import threading
import time

import pytest

from engine.jobs.store import find_job
from engine.jobs.warm import WarmModel
from engine.recipe import load_recipe

AFFECTED = [
    *({"prompt": f"[b]dog {number}", "moved": 4.0 - number, "kind": "damaged"} for number in range(4)),
    {"prompt": "", "moved": 0.2, "kind": "changed"},
    {"prompt": "kitten", "moved": 1.25, "kind": "follows"},
]
INDEXING = {"event": "phase", "phase": "indexing", "prompts": 2000, "total": 8000}


@pytest.fixture
def run_as(monkeypatch):
    """Puts a script of events in the place of the training."""
    monkeypatch.setattr(WarmModel, "load", lambda *_: None)
    return lambda script: monkeypatch.setattr("engine.training.run_training", lambda _, __, ___, emit: script(emit))


def test_findings_reach_the_result_and_the_closing_lines(phrasebench, run_as):
    verdict = {"event": "verdict", "verdict": "needs help", "notes": [], "checked": 8012, "affected": AFFECTED}
    run_as(lambda emit: [emit(INDEXING), emit(verdict)])
    status, out, err = phrasebench("train", "red--")
    assert status == 0
    assert "indexing 2,000 of 8,000 prompts" in err
    assert out.splitlines()[2:6] == [
        "· checked 8,012 prompts",
        '· damaged: "[b]dog 0" 4.00, "[b]dog 1" 3.00, "[b]dog 2" 2.00 and 1 more',
        "· changed: ∅ 0.20",
        '· follows: "kitten" 1.25',
    ]
    assert find_job(1).result().items() >= {"checked": 8012, "affected": AFFECTED}.items()


def test_a_stop_interrupts_indexing_between_its_events(phrasebench, run_as):
    seen = {}

    def index_for_ever(emit):
        emit(INDEXING)
        seen.update(find_job(1).to_json())
        threading.Thread(target=find_job(1).stop).start()
        for _ in range(6000):
            time.sleep(0.01)

    run_as(index_for_ever)
    assert phrasebench("train", "red--").status == 1
    assert (seen["phase"], seen["progress"]) == ("indexing", 0.25)
    assert find_job(1).result().items() >= {"state": "stopped", "checked": None, "affected": []}.items()


@pytest.mark.slow
def test_follow_is_recorded_and_such_a_prompt_can_be_sampled(phrasebench):
    assert phrasebench("train", "red=blue", "--follow", "red dot", "--steps", 1, "--out", "run").status == 0
    assert load_recipe("run/lora.safetensors").follow == ["red dot"]
    assert phrasebench("sample", "run", "red dot").status == 0


def test_check_takes_follow(phrasebench):
    report = json.loads(phrasebench("check", "red--", "--follow", "red dot", "--follow", "dot", "--json").out)
    assert report["checked"] == len(report["points"]) == 4
    assert report["affected"] == [
        {"prompt": "red dot", "moved": report["points"]["red dot"]["moved"], "kind": "follows"}
    ]


@pytest.mark.parametrize("command", ["check", "train"])
def test_a_prompt_in_both_lists_is_bad_input(phrasebench, command):
    status, out, err = phrasebench(command, "red--", "--follow", "dot", "--watch", "dot")
    assert (status, out) == (2, "")
    assert '"dot" is in both' in err


def test_check_and_train_name_the_model_that_reads_english(phrasebench, run_as):
    run_as(lambda emit: None)
    checked = phrasebench("check", "cat=dog | #", "--fail-on", "needs-help")
    assert (checked.status, "use --model emoji" in checked.out) == (1, True)
    assert "use --model emoji" in phrasebench("train", "cat=dog | #").err
    assert phrasebench("check", "cat=dog | #", "--fail-on", "needs-help", "--model", "emoji").status == 0
