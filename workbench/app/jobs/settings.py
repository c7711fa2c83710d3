"""The model and the settings of the next run."""

from contextlib import suppress
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, HorizontalGroup
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Button, Label

from engine.recipe import DEFAULT_MODEL, Recipe, TrainSettings
from workbench.app.widgets import PlainInput

# name → what a blank box means, and the box's tooltip
BOXES = {
    "model": (DEFAULT_MODEL, "pocket, emoji, a diffusers folder, or a hub id; ↓ lists the known ones"),
    "out": ("the job's folder", "The folder that the run is written to"),
    "steps": ("until done", "An exact number of steps"),
    "lr": ("default", "The learning rate"),
    "rank": ("auto", "The LoRA's rank"),
    "seed": (str(TrainSettings.model_fields["seed"].default), "The seed of the noise and of the LoRA"),
    "device": ("auto", "cuda, cuda:N, mps or cpu"),
    "start": ("afresh", "An earlier LoRA's file, to build on"),
}
NUMBERS = ("steps", "lr", "rank", "seed")


class ModelBox(PlainInput):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("down", "app.job('model')", "Models")]


class Settings(Container):
    class Edited(Message):
        """A box changed."""

    def __init__(self) -> None:
        super().__init__()
        self.boxes = {
            name: (ModelBox if name == "model" else PlainInput)(
                placeholder=blank, tooltip=tooltip, compact=True, id=name
            )
            for name, (blank, tooltip) in BOXES.items()
        }
        self.train = Button("Train", "primary", compact=True, action="app.train", id="train")
        self.stop = Button("Stop", "error", compact=True, action="app.job('stop')", id="stop", disabled=True)

    def compose(self) -> ComposeResult:
        yield HorizontalGroup(*self._captioned("model", "out"), self.train, self.stop)
        yield HorizontalGroup(*self._captioned(*NUMBERS, "device", "start"))

    def _captioned(self, *names: str) -> list[Widget]:
        return [widget for name in names for widget in (Label(name, classes="caption"), self.boxes[name])]

    @property
    def model(self) -> str:
        return self.typed("model") or DEFAULT_MODEL

    def typed(self, name: str) -> str | None:
        return self.boxes[name].value.strip() or None

    def fill(self, recipe: Recipe) -> None:
        self.boxes["model"].value = recipe.model.id
        self.boxes["start"].value = recipe.train.start or ""
        for name in NUMBERS:
            value = getattr(recipe.train, name)
            self.boxes[name].value = "" if value is None else str(value)

    def values(self) -> dict[str, Any]:
        """Those that are part of a recipe. The device and the folder belong to one run."""
        numbers = {
            name: number(text) if (text := self.typed(name)) else TrainSettings.model_fields[name].default
            for name in NUMBERS
        }
        return {"model": self.model, "start": self.typed("start"), **numbers}

    def on_input_changed(self) -> None:
        self.post_message(self.Edited())


def number(text: str) -> int | float | str:
    """What is not a number stays text, for the recipe to refuse by name."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text
