"""The known models, to pick from."""

import asyncio
import os

from textual.content import Content

from engine.jobs.devices import card_memory
from engine.models import BUILT_IN, GIB, KNOWN_MODELS, MILLION, PLAIN, ModelChoice, list_choices
from workbench.app.dialogs import Entry, Picker

FITS = {PLAIN: Content.styled("fits", "$text-success"), None: Content.styled("too large", "$text-error")}


class ModelPicker(Picker[str]):
    """Gives a model's id: a known one, or the folder or hub id that was typed."""

    NAME, REMARK = 44, 11

    def __init__(self) -> None:
        names = (*BUILT_IN, *(checkpoint.id for checkpoint in KNOWN_MODELS))
        entries = [Entry(name, name.rpartition("/")[2], "", Content("…")) for name in names]
        super().__init__("Choose a model", entries, "Type to search, or type a folder or a hub id")

    def on_mount(self) -> None:
        self.run_worker(self._fill())

    def submit(self) -> None:
        typed = self.typed.value.strip()
        if typed and (not self.highlighted or ("/" in typed and os.path.isdir(typed))):  # noqa: PTH112 (never raises)
            self.dismiss(typed)
        else:
            super().submit()

    async def _fill(self) -> None:
        for entry, choice in zip(
            self.entries, await asyncio.to_thread(lambda: list_choices(card_memory(None))), strict=True
        ):
            entry.text = _needs(choice)
            entry.remark = FITS.get(choice.fits) or Content.styled(f"needs {choice.fits}", "$text-warning")
            self.redraw(entry)


def _needs(choice: ModelChoice) -> str:
    if model := BUILT_IN.get(choice.id):
        return f"{model.about}, " + ("built in" if choice.on_disk else f"{choice.download // MILLION} MB to get")
    files = "on disk" if choice.on_disk else f"{choice.download / GIB:.0f} GiB to get"
    return f"{choice.memory[PLAIN] / GIB:2.0f} GiB card, {files}"
