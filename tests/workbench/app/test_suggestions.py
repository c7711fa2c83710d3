import threading
import time
from dataclasses import replace

import torch

from engine.preview.check import Preview
from engine.recipe import as_recipe
from engine.verdict.report import Suggestion


async def test_a_key_takes_a_suggestion_and_one_undo_takes_it_back(workbench):
    async with workbench() as user:
        await user.press(*"red~blue")
        await user.sees("Ctrl+N red=blue", "whose parts fight")
        await user.press("ctrl+n")
        await user.sees("✔ right")
        await user.press("ctrl+z")
        assert user.app.editor.phrase.text == "red~blue"


async def test_another_suggestion_is_clicked_or_selected_and_long_notes_do_not_hide_the_first(workbench, monkeypatch):
    offers = [Suggestion("[b]cat++", "[/]one"), Suggestion("dog++", "two")]
    monkeypatch.setattr(Preview, "with_advice", lambda _, report: replace(report, notes=["x"] * 9, suggestions=offers))
    async with workbench(as_recipe("red=blue", model="emoji")) as user:
        await user.sees("Ctrl+N [b]cat++", "[/]one")
        await user.pilot.click("#verdict", offset=(9, user.app.field.verdict.size.height - 1))
        await user.sees("x → [b]cat", "[/]one")
        user.app.field.verdict.focus()
        await user.press("down", "down", "enter")
        await user.sees('Exaggerate "dog"')


async def test_advice_delays_no_verdict_and_is_never_applied_to_a_newer_phrase(workbench, monkeypatch):
    with_advice, started, gate = Preview.with_advice, threading.Event(), threading.Event()

    def slow_advice(preview, report):
        started.set()
        gate.wait(60)
        return with_advice(preview, report)

    monkeypatch.setattr(Preview, "with_advice", slow_advice)
    async with workbench("red~blue") as user:
        await user.until(started.is_set)
        await user.press("ctrl+u", *"red--|red#red")
        await user.sees("`red--` reaches its target alone")
        gate.set()
        await user.sees("drop `")
        assert "Ctrl+N red=blue" not in user.screen
        await user.press(*"|dot", "ctrl+n")
        await user.sees("There is no suggestion")
        assert user.app.editor.phrase.text == "red--|red#red|dot"


async def test_a_keystroke_ends_the_advice_that_is_under_way(workbench, monkeypatch):
    started, ended = threading.Event(), threading.Event()

    def endless_advice(preview, report):
        started.set()
        try:
            while True:
                torch.zeros(1)
                time.sleep(0.01)
        finally:
            ended.set()

    monkeypatch.setattr(Preview, "with_advice", endless_advice)
    async with workbench("red~blue") as user:
        await user.until(started.is_set)
        await user.paste("|#")
        await user.until(ended.is_set)
        assert "no suggestions" not in user.screen
