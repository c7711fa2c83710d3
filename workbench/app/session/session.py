"""The recipe on the screen: how it stands to its file, and its autosave."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from textual.app import App
from textual.message import Message

from engine.errors import InputError
from engine.files import real_path
from engine.recipe import LORA_SUFFIX, Recipe, load_recipe, missing_files
from workbench.app.notices import complain, tell
from workbench.app.session.autosave import Autosave, Draft, Work

EXAMPLE = "red=blue | stripe#stripe"
DISK_SECONDS = 1.0


class Form(Protocol):
    """A part of the screen that edits a part of the recipe."""

    def fill(self, recipe: Recipe) -> None: ...

    def values(self) -> dict[str, Any]:
        """Arguments for `Recipe.changed`."""


class Session:
    """`saved` is the recipe as last opened or saved. What no form edits, such as [pipeline], comes from it."""

    class Filed(Message):
        """The recipe was opened or saved, or its file changed."""

    def __init__(self, app: App[None], forms: Sequence[Form]) -> None:
        self._app, self._forms = app, forms
        self.saved = Recipe(phrase="")
        self.path: Path | None = None
        self.aside = Autosave(partial(complain, app, "Cannot autosave"))
        self.asking = asyncio.Lock()  # held while a question about the file is open
        self._saved_values: dict[str, Any] | None = None
        self._autosaved: Work | None = None
        self._stamp: object = None
        self._is_outdated = False

    @property
    def edits(self) -> dict[str, Any]:
        saved = self._saved_values
        return {key: value for key, value in self._values().items() if value != saved.get(key)} if saved else {}

    @property
    def state(self) -> str:
        return "changed on disk" if self._is_outdated else "unsaved" if self.edits else ""

    @property
    def must_ask_to_quit(self) -> bool:
        """Work that has no file simply comes back at the next start."""
        return bool(self.edits) and (self.path is not None or self.aside.has_failed)

    def recipe(self) -> Recipe:
        """The recipe on the screen. Raises `InputError` for a bad setting."""
        return self.saved.changed(**self._values(), found=None if self.edits else self.saved.found)

    def start(self, recipe: Recipe | None, path: Path | None) -> bool:
        """Fill the forms. False if there was nothing to fill them with but the example."""
        self._app.set_interval(DISK_SECONDS, self._watch_disk)
        drafts = self.aside.drafts() if path or not recipe else []
        if recipe and path:
            drafts = [draft for draft in drafts if _goes_on_from(draft.work, recipe, path)]
        if drafts:
            self.restore(drafts[0])
            more = f" Open lists {len(drafts) - 1} more." if drafts[1:] else ""
            tell(self._app, f"Restored unsaved work{', which is open elsewhere too' * drafts[0].is_held}.{more}")
        else:
            self.show(recipe or Recipe(phrase=EXAMPLE), path)
        return bool(drafts or recipe)

    def show(self, recipe: Recipe, path: Path | None, edited: Recipe | None = None) -> None:
        """The recipe inside a LoRA opens as a copy, since it cannot be saved there."""
        self._fill(recipe)
        self.mark_saved(recipe, None if path and path.suffix == LORA_SUFFIX else path)
        if edited:
            self._fill(edited)
        with suppress(InputError):
            for warning in missing_files(path) if path else ():
                tell(self._app, f"{warning}.")

    def restore(self, draft: Draft) -> None:
        self.show(draft.work.saved, draft.work.path, draft.work.edited)
        self.aside.adopt(draft)
        self._autosaved = self._work()

    def mark_saved(self, recipe: Recipe, path: Path | None) -> None:
        self.saved, self.path, self._saved_values = recipe, path, self._values()
        self._stamp, self._is_outdated = None, False
        self._app.post_message(self.Filed())

    def autosave(self) -> None:
        if (work := self._work()) != self._autosaved:
            self._autosaved = work
            self.aside.keep(work)

    def close(self) -> None:
        self.autosave()
        self.aside.close()

    def on_disk(self) -> Recipe | InputError | None:
        """What the file holds, if that is no longer what was opened or saved."""
        if not self.path or not self.path.exists():
            return None
        try:
            recipe = load_recipe(self.path)
        except InputError as error:
            return error
        return None if recipe == self.saved.anchored(Path.cwd()) else recipe

    def merged_with(self, theirs: Recipe) -> Recipe | None:
        """The edits made to `theirs` instead, unless both changed one value."""
        edits, saved = self.edits, self._saved_values or {}
        is_apart = theirs.changed(**{key: saved[key] for key in edits}).anchored(Path.cwd()) == theirs
        return theirs.changed(**edits) if is_apart else None

    async def _watch_disk(self) -> None:
        with suppress(OSError):
            if not (path := self.path) or (stamp := await asyncio.to_thread(_stamp, path)) == self._stamp:
                return
            saved, theirs = self.saved, await asyncio.to_thread(self.on_disk)
            if self.asking.locked() or self.saved is not saved:
                return
            if isinstance(theirs, Recipe) and not self.edits:
                self.show(theirs, path)
                tell(self._app, f"Reloaded {path.name}, which changed on disk.")
            elif self._is_outdated != (theirs is not None):
                self._is_outdated = theirs is not None
                self._app.post_message(self.Filed())
            self._stamp = stamp

    def _work(self) -> Work | None:
        edits = self.edits
        edited = _with_edits(self.saved, edits)
        is_blank = not self.path and not (edited.phrase.strip() or edited.notes or edited.watch or edited.follow)
        return Work(edited, self.saved, self.path) if edits and not is_blank else None

    def _fill(self, recipe: Recipe) -> None:
        for form in self._forms:
            form.fill(recipe)

    def _values(self) -> dict[str, Any]:
        return {key: value for form in self._forms for key, value in form.values().items()}


def _with_edits(recipe: Recipe, edits: Mapping[str, Any]) -> Recipe:
    for key, value in edits.items():
        with suppress(InputError):  # a half-typed number must not cost the rest
            recipe = recipe.changed(**{key: value})
    return recipe


def _goes_on_from(work: Work, recipe: Recipe, path: Path) -> bool:
    return work.path is not None and real_path(work.path) == real_path(path) and work.saved == recipe


def _stamp(path: Path) -> object:
    status = path.stat()
    return status.st_mtime_ns, status.st_size, status.st_ino
