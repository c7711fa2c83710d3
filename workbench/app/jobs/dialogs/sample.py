"""Draws any prompts with a job's LoRA, at any strengths."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, Vertical
from textual.content import Content
from textual.message import Message
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widgets import Input, Label, Static

from engine.files import replacing
from engine.jobs.store import Job
from engine.recipe import Recipe
from workbench.app.editor.prompts import spell_prompt, split_prompts
from workbench.app.jobs.dialogs.sampling import Sampled, SampleRequest, sample
from workbench.app.jobs.strips import StripView, colour_mode_of, strips
from workbench.app.notices import complain, tell
from workbench.app.widgets import PlainInput
from workbench.app.worker import LatestWorker
from workbench.plots.pictures import ColourMode, Pair, picture_plot, sheet_of
from workbench.text import one_line, plain

NUDGE = 0.25


@dataclass
class Plotted(Message):
    lines: list[Strip]


class SampleDialog(ModalScreen[None]):
    AUTO_FOCUS = "#prompts"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss"),
        Binding("up", f"nudge({NUDGE})"),
        Binding("down", f"nudge({-NUDGE})"),
        Binding("ctrl+s", "save"),
    ]

    def __init__(self, job: Job, recipe: Recipe, prompt: str) -> None:
        super().__init__()
        self._job = job
        offers = {"prompts": spell_prompt(prompt), "strength": "1", "seed": str(recipe.train.seed)}
        self._boxes = {name: PlainInput(offer, compact=True, id=name) for name, offer in offers.items()}
        self._news, self._sheet = Static(id="news"), StripView()
        self._sampler = LatestWorker(self, partial(sample, job, recipe, self.post_message))
        self._plotter = LatestWorker(self, _plot)
        self._order = SampleRequest((), (), 0)
        self._pairs: Sequence[Pair] = ()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = Content(f"Try job {self._job.id} · {one_line(self._job.phrase, 50)}")
            box.border_subtitle = "Enter draws · ↑ ↓ strength · Ctrl+S saves a PNG · Esc closes"
            with HorizontalGroup():
                for name, each in self._boxes.items():
                    yield from (Label(name, classes="caption"), each)
            yield from (self._news, self._sheet)

    def on_mount(self) -> None:
        self._sampler.start()
        self._plotter.start()
        self._draw()

    def on_unmount(self) -> None:
        self._order.cancel.set()

    def action_nudge(self, by: float) -> None:
        if request := self._read_order():
            self._boxes["strength"].value = ", ".join(f"{strength + by:zg}" for strength in request.strengths)
            self._draw()

    def action_save(self) -> None:
        if not self._pairs:
            return tell(self, "There is no picture yet.")
        path = Path(next(name for n in count(1) if not os.path.lexists(name := f"sample-{n}.png"))).absolute()
        try:
            with replacing(path) as draft:
                sheet_of(self._pairs).save(draft)
        except OSError as error:
            return complain(self, "Cannot save", error)
        return tell(self, f"Saved {path}")

    @on(Input.Submitted)
    def _draw(self) -> None:
        if request := self._read_order():
            self._order.cancel.set()
            self._order = request
            self._say("Drawing…")
            self._sampler.ask(request)

    def _read_order(self) -> SampleRequest | None:
        prompts, strengths, seed = (box.value for box in self._boxes.values())
        try:
            numbers = [float(each) for each in strengths.replace(",", " ").split()] or [1.0]
            return SampleRequest(split_prompts(prompts) or [""], numbers, int(seed or 0))
        except ValueError:
            self._say("✘ The strength takes numbers, such as -1, 0.5, 1, and the seed a whole number.")
            return None

    @on(Sampled)
    def _take(self, event: Sampled) -> None:
        if event.request is self._order:
            self._say(event.news)
            self._pairs = self._pairs if event.pairs is None else event.pairs
            self._replot()

    @on(StripView.Resized)
    def _replot(self) -> None:
        self._plotter.ask((self._pairs, self._sheet.size.width, self._sheet.size.height, colour_mode_of(self.app)))

    @on(Plotted)
    def _show(self, event: Plotted) -> None:
        self._sheet.show(event.lines)

    def _say(self, news: str) -> None:
        self._news.update(Text(plain(news), {"✘": "red", "▲": "yellow"}.get(news[0], "")), layout=False)


def _plot(request: tuple[Sequence[Pair], int, int, ColourMode]) -> Plotted:
    return Plotted(strips(picture_plot(*request), *request[1:3]))
