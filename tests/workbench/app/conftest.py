import asyncio
import time
from contextlib import asynccontextmanager

import pytest
from textual import events

from engine.jobs.store import State, create_job, list_jobs
from engine.recipe import Recipe
from engine.runs.events import append_event
from workbench.app import Workbench

PATIENCE = 60


class User:
    """Works the app through its keys, and knows only what is on the screen."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def burst(self, *keys):
        """All at once, as a slow connection delivers them."""
        for key in keys:
            self.app.post_message(events.Key(key, key if len(key) == 1 else None))
        await self.pilot.pause()

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.pilot.pause()

    async def fill(self, box, text):
        self.app.screen.query_one(box).focus()
        await self.pilot.pause()
        await self.paste(text)

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.screen
            await asyncio.sleep(0.02)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts))

    async def no_longer_sees(self, text):
        await self.until(lambda: text not in self.screen)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, home):
    """The working folder, where ./sessions is. No job outlives its test."""
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    for job in list_jobs():
        if job.state() is State.RUNNING:
            job.stop()


@pytest.fixture
def workbench():
    @asynccontextmanager
    async def opened(recipe="", path=None, size=(120, 36)):
        recipe = Recipe(phrase=recipe) if isinstance(recipe, str) else recipe
        async with Workbench(recipe, path).run_test(size=size, notifications=True) as pilot:
            yield User(pilot)

    return opened


@pytest.fixture
def staged_job():
    """Makes a job whose worker the test plays: it runs until its lock is closed."""
    locks = []

    def stage(phrase, steps=0, variant="", sweep=None, **settings):
        job, lock = create_job(Recipe(phrase=phrase).changed(**settings), None, None, variant, sweep)
        locks.append(lock)
        append_event(job.folder / "events.jsonl", {"event": "phase", "phase": "training"})
        for step in range(1, steps + 1):
            numbers = {"step": step, "loss": 1 / step, "seconds": step, "done": step / 40}
            append_event(job.folder / "events.jsonl", {"event": "step", "losses": {phrase: 1 / step}, **numbers})
        return job, lock

    yield stage
    for lock in locks:
        lock.close()
