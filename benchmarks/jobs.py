"""The queue, and what it costs to watch it."""

import asyncio
import json
import os
import signal
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.commands import timed
from engine.jobs.events import Status
from engine.jobs.runner import launch
from engine.jobs.store import Job, State, create_job
from engine.jobs.tickets import dismiss_idle_runners
from engine.recipe import Recipe, as_recipe
from engine.runs.events import StepEvent, append_event
from engine.runs.folder import EVENTS
from workbench.app import Workbench
from workbench.app.jobs.detail import layout
from workbench.app.jobs.monitor import Monitor, PollRequest
from workbench.app.jobs.watcher import BATCH, SETTLE_SECONDS
from workbench.app.keys import key_names
from workbench.plots.pictures import ColourMode

VIEWPORT = layout.Viewport(layout.View.LOSS, 60, 10, ColourMode.TRUE, {})


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def until(condition: Callable[[], object]) -> None:
    while not condition():
        time.sleep(0.005)


def first_step(steps: int) -> tuple[Job, float]:
    """A new job, and the time from asking for it to its first step."""
    started, status = time.perf_counter(), Status()
    job = launch(as_recipe("red=blue | #", steps=steps))
    until(lambda: (job.follow(status) and status.step) or not job.state().is_live)
    assert status.step, job.log()
    return job, time.perf_counter() - started


def queue() -> None:
    waits = []
    for _ in range(6):
        job, wait = first_step(3)
        waits.append(wait)
        while job.state().is_live:
            time.sleep(0.01)
    print(
        f"first step: cold {waits[0]:.2f} s; warm {median(waits[1:]):.2f} s (median of 5, worst {max(waits[1:]):.2f})"
    )
    job, _ = first_step(100_000)
    os.kill(job.to_json()["pid"], signal.SIGKILL)
    print(f"from a kill to lost: {seconds(lambda: until(lambda: job.state() is State.LOST)):.3f} s")
    dismiss_idle_runners(job.home)


def step(number: int) -> StepEvent:
    losses = {"red=blue": 1 / number, "#": 0.1 / number}
    return {"event": "step", "step": number, "loss": 1.1 / number, "losses": losses, "seconds": number, "done": 0.5}


def following(steps: int) -> None:
    job, lock = create_job(Recipe(phrase="red=blue | #"), None)
    with lock:
        append_event(job.folder / EVENTS, {"event": "phase", "phase": "training"})
        with (job.folder / EVENTS).open("a") as events:
            events.writelines(json.dumps(step(number)) + "\n" for number in range(1, steps + 1))
        request = PollRequest(job.id, None, VIEWPORT)
        layout.BYTES_A_SECOND = 10**12  # so that every poll draws
        Monitor(key_names({})).answer(request)  # which imports what draws
        poll = partial(Monitor(key_names({})).answer, request)
        opening, polls = seconds(poll), []
        for number in range(steps + 1, steps + 51):
            append_event(job.folder / EVENTS, step(number))
            polls.append(seconds(poll))
    print(f"at step {steps:7,}: opening {opening * 1000:.1f} ms; a poll with its plot {median(polls) * 1000:.1f} ms")


async def open_app(count: int) -> float:
    started = time.perf_counter()
    async with (app := Workbench()).run_test(size=(120, 36)):
        while len(app.jobs.table.listed) < count:
            await asyncio.sleep(0.005)
        return time.perf_counter() - started


def listing(count: int = 1000) -> None:
    for number in range(count):
        job, lock = create_job(Recipe(phrase=f"red=blue:guidance={number}"), None)
        with lock:
            job.finish(State.DONE, Status(step=30, verdict={"verdict": "right"}))
    for arguments in (["jobs"], ["jobs", "--json"]):
        wait, _ = timed("-m", "workbench", *arguments, home=os.environ["PHRASEBENCH_HOME"])
        print(f"{count:,} jobs: phrasebench {' '.join(arguments)} {wait:.2f} s")
    poll = partial(Monitor(key_names({})).answer, PollRequest(None, None, VIEWPORT))
    first, rest = seconds(poll), 0.0
    for _ in range(count // BATCH - 1):
        rest += seconds(poll)
    time.sleep(SETTLE_SECONDS)
    print(f"{count:,} jobs: the pane reads the newest in {first:.2f} s, and all in {first + rest:.2f} s")
    print(f"{count:,} jobs: an idle poll takes {median(seconds(poll) for _ in range(50)) * 1000:.2f} ms")
    print(f"{count:,} jobs: from making the app to a full list {asyncio.run(open_app(count)):.2f} s")


def main() -> None:
    parts: list[Callable[[], None]] = [queue, partial(following, 100), partial(following, 100_000), listing]
    for part in parts:
        with TemporaryDirectory(ignore_cleanup_errors=True) as home:
            os.environ["PHRASEBENCH_HOME"] = home
            part()


if __name__ == "__main__":
    main()
