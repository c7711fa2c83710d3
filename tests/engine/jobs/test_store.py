import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Barrier

import pytest
from diffusers import SanaPipeline

from engine.errors import InputError
from engine.jobs.events import Status
from engine.jobs.runner import resume
from engine.jobs.store import State, create_job, find_job, list_jobs
from engine.models.catalog import POCKET_FOLDER
from engine.recipe import Recipe, load_recipe

RECIPE = Recipe(phrase="red=blue")
FORMAT_1 = Path(__file__).parents[2] / "format-1/jobs/1"


def ended_job(out=None):
    job, lock = create_job(RECIPE, out)
    lock.close()
    return job


def test_a_job_runs_while_its_lock_is_held():
    job, lock = create_job(RECIPE, None)
    with lock:
        assert job.state() is State.RUNNING
        with pytest.raises(InputError, match="stop it first"):
            job.remove()
    assert job.state() is State.LOST
    with pytest.raises(InputError, match="not running"):
        job.stop()


def test_removing_takes_only_what_the_job_made(tmp_path):
    (tmp_path / "mine").mkdir()
    jobs = [ended_job(tmp_path / name) for name in ("mine", "made/for/it", "annotated")]
    for name in ("notes.txt", ".123.checkpoint.safetensors"):  # the latter is what a kill leaves
        (tmp_path / "annotated" / name).touch()
    for job in jobs:
        find_job(job.id).remove()
    left = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*")}
    assert left == {"mine", "annotated", "annotated/notes.txt", "home", "home/jobs", "home/jobs/removed-3"}


def test_an_id_is_never_used_again():
    for job in reversed([ended_job() for _ in range(10)]):
        job.remove()
    assert list_jobs() == []
    assert ended_job().id == 11


def test_an_old_job_leaves_a_later_run_in_its_folder_alone(tmp_path):
    old = ended_job(tmp_path / "run")
    shutil.rmtree(tmp_path / "run")
    new = ended_job(tmp_path / "run")
    (new.folder / "log.txt").write_text("news")
    assert (old.log(), new.log()) == ("", "news")
    with pytest.raises(InputError, match="no longer in"):
        resume(old)
    old.remove()
    assert load_recipe(new.folder / "recipe.toml") == RECIPE


@pytest.mark.parametrize(("out", "winners"), [("run", 1), (None, 8)])
def test_racing_jobs_never_share_a_folder_or_an_id(tmp_path, home, out, winners):
    barrier = Barrier(8)

    def race(_):
        barrier.wait()
        with suppress(InputError):
            return ended_job(out and tmp_path / out)

    with ThreadPoolExecutor(8) as pool:
        jobs = list(filter(None, pool.map(race, range(8))))
    assert len(jobs) == len({job.id for job in list_jobs()}) == len(list((home / "jobs").iterdir())) == winners


def test_a_job_of_format_1_still_opens(home):
    shutil.copytree(FORMAT_1, home / "jobs/1")
    (job,), status = list_jobs(), Status()
    job.follow(status)
    assert (job.state(), job.to_json()["verdict"], status.step) == (State.DONE, "right", 3)
    recipe = load_recipe(job.folder / "recipe.toml")
    assert (recipe.phrase, recipe.watch, recipe.train.rank) == ("red=blue | #", ["stripe"], 1)
    stock = SanaPipeline.from_pretrained(POCKET_FOLDER)
    stock.load_lora_weights(job.folder / "lora.safetensors")
    assert stock.get_active_adapters()


@pytest.mark.parametrize("name", ["result.json", "job.json", "events.jsonl", "lock"])
@pytest.mark.parametrize("content", ["[1]", "", "{}", '{"state": "done", "steps": [], "folder": ".", "phrase": 1}'])
def test_a_damaged_file_harms_no_other_job_and_its_own_can_be_removed(home, name, content):
    for entry in ("1", "2", "2.bak"):
        shutil.copytree(FORMAT_1, home / "jobs" / entry)
    (home / "jobs/1" / name).write_text(content)
    *damaged, sound = (job.to_json() for job in list_jobs())
    assert (sound["id"], sound["verdict"]) == (2, "right")
    if name == "result.json":
        assert (damaged[0]["state"], "result.json is damaged" in damaged[0]["error"]) == ("lost", True)
    for record in damaged:
        find_job(record["id"]).remove()
    assert [job.id for job in list_jobs()] == [2]


def test_a_lora_that_an_earlier_versions_stopped_job_starts_from_is_not_removed(home):
    first, second = (shutil.copytree(FORMAT_1, home / "jobs" / entry) for entry in "12")
    (second / "result.json").unlink()
    text = (second / "recipe.toml").read_text()
    (second / "recipe.toml").write_text(text.replace("[train]", f'[train]\nstart = "{first}/lora.safetensors"'))
    with pytest.raises(InputError, match="job 2 starts from"):
        find_job(1).remove()
    for number in (2, 1):
        find_job(number).remove()
