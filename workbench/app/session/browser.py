"""The recipes that can be opened, each with its phrase and its verdict."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from textual.content import Content

from engine.errors import InputError
from engine.files import real_path
from engine.recipe import Recipe, load_recipe
from workbench.app.dialogs import Entry, Picker
from workbench.app.field.preview import verdict_of
from workbench.app.session.autosave import Draft
from workbench.app.session.names import EXAMPLES, SESSIONS, SUFFIX
from workbench.app.wrapped_text import verdict_label

Pick = Draft | Recipe | str  # unsaved work, an example, or a file's name
Listing = Sequence[tuple[Entry[Pick], Recipe | None]]


class Browser(Picker[Pick]):
    def __init__(self, listing: Listing) -> None:
        super().__init__("Open a recipe", [entry for entry, _ in listing], "Type to search, or type a path")
        self._listing = listing

    def on_mount(self) -> None:
        self.run_worker(self._judge())

    def submit(self) -> None:
        typed = self.typed.value.strip()
        if typed and (not self.highlighted or "/" in typed or typed.endswith(SUFFIX)):
            self.dismiss(typed)
        else:
            super().submit()

    async def _judge(self) -> None:
        for entry, recipe in self._listing:
            if recipe:
                entry.remark = verdict_label(await asyncio.to_thread(verdict_of, recipe))
                self.redraw(entry)


def list_entries(drafts: Sequence[Draft]) -> Listing:
    """Unsaved work, the recipes in ./sessions, and the examples."""
    listing: list[tuple[Entry[Pick], Recipe | None]] = []

    def add(pick: Pick, name: str, recipe: Recipe | None) -> None:
        listing.append(
            (Entry(pick, name, recipe.phrase if recipe else "(cannot be read)", Content("…" if recipe else "")), recipe)
        )

    for draft in drafts:
        add(draft, f"unsaved: {draft.work.path.name if draft.work.path else 'no name'}", draft.work.edited)
    for path in sorted(SESSIONS.glob(f"[!.]*{SUFFIX}")):
        add(str(path), path.name, _read(path))
    for path in sorted(EXAMPLES.glob(f"*{SUFFIX}")) if real_path(EXAMPLES) != real_path(SESSIONS) else ():
        if example := _read(path):
            add(example, f"example: {path.stem}", example)
    return listing


def _read(path: Path) -> Recipe | None:
    try:
        return load_recipe(path)
    except (InputError, OSError, RuntimeError):
        return None  # opening it says why
