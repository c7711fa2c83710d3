import pytest
from PIL import Image
from safetensors.numpy import load_file

from engine.jobs import tickets
from engine.jobs.devices import Gpu
from engine.jobs.slurm import squeue
from engine.jobs.store import State, list_jobs
from engine.recipe import Recipe, load_recipe
from engine.runs.events import append_event
from tests.workbench.app.test_jobs import end
from tests.workbench.cli.test_export import FLUX, write
from workbench.app.jobs import monitor
from workbench.app.jobs.dialogs.forms import for_slurm


@pytest.fixture(autouse=True)
def no_runners(monkeypatch):
    monkeypatch.setattr(tickets, "_start", lambda home, name: None)


@pytest.fixture
def finished(staged_job):
    def finish(phrase, reached=1.0, damage=0.0, **settings):
        job, lock = staged_job(phrase, 10, **settings)
        (job.folder / "lora.safetensors").touch()
        Image.new("RGB", (64, 32), "red").save(job.folder / "preview.png")
        append_event(job.folder / "events.jsonl", {"event": "preview", "step": 10, "prompts": ["[b]cat"]})
        points = {"cat": {"frozen": [1, 0], "trained": [0, 1], "moved": 1.4}}
        merits = {"reached": reached, "damage": damage, "points": points, "axes": ["cat", "dog"]}
        end(job, lock, state="done", verdict="right", **merits)
        return job

    return finish


async def test_a_sweep_is_queued_ranked_and_stopped_as_one(workbench):
    async with workbench("red-- | #") as user:
        await user.burst("f3", "w")
        await user.sees("guidance 0, 0.5, 1")
        await user.paste("1 x")
        await user.burst("enter")
        await user.sees("cannot sweep over 'x'")
        user.app.clear_notifications()
        await user.burst("w")
        await user.sees("guidance 1 x")
        await user.paste("1 2 3")
        await user.burst("enter")
        await user.sees("best first", "guidance=3")
        for job, damage in zip(list_jobs()[1:], (0.9, 0.1), strict=True):
            job.stop()
            end(job, job.hold(), state="done", verdict="right", reached=0.8, damage=damage)
            job.save()
        await user.sees(" 1 guidance=3", " 2 guidance=2", "80%   0.10")
        assert [row.job.id for row in user.app.jobs.table.listed] == [3, 2, 1]
        assert user.app.jobs.table.selected.job.id == 1

        await user.burst("w")
        await user.sees("guidance 1 2 3")
        await user.burst("enter")
        await user.until(lambda: user.app.jobs.table.selected.job.id == 4)
        await user.burst("ctrl+t")
        await user.sees("Stop all 3 of the sweep")
        await user.burst("right", "enter")
        await user.until(lambda: [job.state() for job in list_jobs()[3:]] == [State.STOPPED] * 3)
    assert list_jobs()[0].state() is State.QUEUED
    assert list_jobs()[2].phrase == "red--:guidance=3 | #"


async def test_jobs_are_compared_and_a_forecast_is_of_the_jobs_own_recipe(workbench, finished):
    finished("cat=dog", damage=0.25, lr=0.001)
    finished("cat=dog", lr=0.002)
    async with workbench("red--", size=(200, 60)) as user:
        await user.sees("real run ✔ right", "forecast words ▲ needs help", "[b]cat", "▀▀▀▀", "load_lora_weights")
        assert user.screen.count("x → cat  y ↑ dog") == 2
        await user.burst("f3", "c")
        await user.sees("2◆")
        await user.burst("down", "v")
        await user.sees("· lr 0.001", "· lr 0.002", "damage 0.25", "job 1 cat=dog", "job 2 cat=dog")
        await user.until(lambda: user.screen.count("─ step 10") == 2 and "▀▀▀▀" not in user.screen)


async def test_a_jobs_recipe_is_loaded_or_built_on_and_nothing_unsaved_is_lost(workbench, finished):
    job = finished("blue--", seed=7)
    async with workbench("red--", size=(80, 24)) as user:
        await user.burst(*"|#", "f3")
        await user.sees("blue--")
        await user.burst("b")
        await user.sees("Runs now start from")
        recipe = user.app.session.recipe()
        assert (recipe.phrase, recipe.train.start) == ("red--|#", str(job.folder / "lora.safetensors"))

        await user.burst("f3", "e")
        await user.sees("Save this recipe first?")
        await user.burst("right", "right", "enter")
        await user.until(lambda: user.app.session.recipe() == load_recipe(job.folder / "recipe.toml"))
        await user.until(lambda: [draft.work.edited for draft in user.app.session.aside.drafts()] == [recipe])


async def test_a_failed_job_shows_its_log_and_is_removed_only_when_confirmed(workbench, staged_job):
    job, lock = staged_job("red--")
    append_event(job.folder / "events.jsonl", {"event": "phase", "phase": "downloading", "bytes": 2e8, "total": 8e8})
    async with workbench(size=(80, 24)) as user:
        await user.burst("f3")
        await user.sees("downloading", "25%", "200 of 800 MB")
        await user.burst("t")
        await user.sees("job 1 has no LoRA yet")
        user.app.clear_notifications()
        await user.burst("l")
        await user.sees("Log of job 1")
        (job.folder / "log.txt").write_text("[/]Trace\x1b[31mback\n")
        end(job, lock, state="failed", error="no memory")
        await user.sees("[/]Traceback", "failed: no memory")
        await user.burst("escape")
        await user.sees("l shows the log")
        await user.burst("d")
        await user.sees("for good")
        await user.burst("escape")
        await user.no_longer_sees("for good")
        assert list_jobs() == [job]
        await user.burst("enter")
        await user.sees("Forget the job")
        await user.burst(*"remove", "enter")
        await user.sees("for good")
        await user.burst("enter")
        await user.sees("No jobs yet")
    assert not job.folder.exists()


async def test_a_lora_is_exported_or_the_refusal_says_why_and_a_model_is_picked(workbench, finished, home, folder):
    finished("red--")
    lora = finished("cat=dog", model=FLUX).folder / "lora.safetensors"
    (home / "config.toml").write_text('keys.export = "X"')
    async with workbench("red--") as user:
        await user.sees("X exports it")
        for news in ("cannot read the LoRA", "Wrote job-2-comfyui"):
            await user.burst("f3", "X")
            await user.sees("file job-2-comfyui.safetensors")
            await user.burst("enter")
            await user.sees(news)
            write(lora)
        assert "diffusion_model.txt_in.lora_A.weight" in load_file(folder / "job-2-comfyui.safetensors")
        await user.burst("down", "X")
        await user.sees("ComfyUI has no SANA")
        await user.fill("#model", "./other")
        await user.burst("down")
        await user.sees("Choose a model")
        await user.burst("enter")
        await user.until(lambda: user.app.jobs.settings.typed("model") == "pocket")


async def test_a_job_is_sent_to_slurm_and_followed_beside_the_gpus(workbench, monkeypatch):
    sent, states = [], {"77": "PENDING"}
    monkeypatch.setattr(
        "engine.jobs.slurm.submit.submit", lambda jobs, settings: (sent.append(settings), jobs[0].slurm.add("77"))
    )
    monkeypatch.setattr(squeue, "_states", lambda _: states)
    monkeypatch.setattr(monitor, "gpu_count", lambda: 1)
    monkeypatch.setattr(monitor, "read_gpus", lambda: [Gpu("0", "[b]Card", 3 << 30, 80 << 30, 0.5)])
    async with workbench("red=blue") as user:
        await user.burst("f3", "s")
        await user.sees("partition")
        await user.burst(*"main", "enter")
        await user.sees("Waits in Slurm, as 77", "GPU [b]Card · 3/80 GiB")
        states["77"] = "RUNNING"
        await user.sees("Runs on Slurm")
        states.clear()
        await user.sees("lost")
    assert [(each.partition, each.minutes) for each in sent] == [("main", 60)]


def test_the_slurm_form_keeps_what_it_does_not_ask():
    recipe = Recipe(phrase="red--").changed(slurm={"qos": "low", "gpus": 2})
    recipe, axes = for_slurm(recipe, {"account": "007", "gpus": "", "minutes": "5", "sweep": "guidance=1, 2 seed=0,1"})
    assert recipe.slurm.model_dump(exclude_none=True) == {"qos": "low", "account": "007", "minutes": 5}
    assert axes == ["guidance=1, 2", "seed=0,1"]
