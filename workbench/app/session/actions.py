"""Saving, opening and leaving, with the questions that keep work from being lost."""

import asyncio
import os
import shlex
import subprocess
from collections.abc import Awaitable, Callable
from pathlib import Path

from textual.app import App

from engine.errors import InputError
from engine.files import real_path
from engine.recipe import Recipe, load_recipe, save_recipe
from workbench.app.dialogs import Blanks, Choice
from workbench.app.notices import complain, tell
from workbench.app.session.autosave import Draft
from workbench.app.session.browser import Browser, list_entries
from workbench.app.session.names import default_path, typed_path
from workbench.app.session.session import Session

FILE_ERRORS = (InputError, OSError, RuntimeError)  # the last is pathlib's, for an unknown ~user


class FileActions:
    def __init__(self, app: App[None], session: Session) -> None:
        self._app, self._session = app, session
        self.by_name: dict[str, Callable[[], Awaitable[object]]] = {
            "save": self.save,
            "save_as": self.save_as,
            "open": self.open,
            "edit": self.edit,
            "new": self.new,
            "reload": self.reload,
            "quit": self.quit,
        }

    def begin(self, action: Callable[[], Awaitable[object]]) -> None:
        """Run one of the methods below, unless another is waiting for an answer."""

        async def alone() -> None:
            if not self._session.asking.locked():
                async with self._session.asking:
                    await action()

        self._app.run_worker(alone())

    async def save(self) -> bool:
        return await self._save_to(self._session.path)

    async def save_as(self) -> bool:
        return await self._save_to(None)

    async def new(self) -> None:
        if await self._may_leave():
            self._session.show(Recipe(phrase=""), None)

    async def take(self, recipe: Recipe) -> None:
        """Open a copy, such as of a job's recipe."""
        if await self._may_leave():
            self._session.show(recipe, None)
            await self._app.run_action("screen.go_to('phrase')")

    async def open(self) -> None:
        entries = await asyncio.to_thread(lambda: list_entries(self._session.aside.drafts()))
        match await self._app.push_screen_wait(Browser(entries)):
            case Draft() as draft if await self._may_leave():
                self._session.restore(draft)
            case Recipe() as example if await self._may_leave():
                self._session.show(example, None)
            case str(typed):
                await self._open_file(typed)

    async def reload(self) -> None:
        if self._session.path:
            await self._open_file(str(self._session.path.absolute()))
        else:
            tell(self._app, "This recipe has no file yet.")

    async def edit(self) -> None:
        """Hands the terminal to the user's editor, and then reads the file again."""
        session = self._session
        is_filed = session.path and session.path.exists() and not session.edits
        if not (is_filed or await self.save()) or not session.path:
            return
        with self._app.suspend():
            failure = _run_editor(session.path)
        if failure:
            complain(self._app, "Cannot edit", failure)
        await self.reload()

    async def quit(self) -> None:
        if await self._may_leave():
            self._app.exit()

    async def _open_file(self, typed: str) -> None:
        try:
            path = typed_path(typed)
            load_recipe(path)  # refuse a bad file before asking to give anything up for it
            if await self._may_leave():
                self._session.show(load_recipe(path), path)  # again, as the answer may have saved over it
        except FILE_ERRORS as error:
            complain(self._app, "Cannot open", error)

    async def _may_leave(self) -> bool:
        aside = self._session.aside
        if not self._session.edits:
            return True
        answers = ["Save", "Discard", *([] if aside.has_failed else ["Keep for later"]), "Cancel"]
        match await self._app.push_screen_wait(Choice("Unsaved edits", "Save this recipe first?", *answers)):
            case "Save":
                return await self.save()
            case "Discard":
                aside.keep(None)
            case "Keep for later":
                aside.release()
            case _:
                return False
        return True

    async def _save_to(self, path: Path | None) -> bool:
        session = self._session
        try:
            recipe = session.recipe()
            if not (path := path or await self._choose_path(session.path or default_path(recipe.phrase))):
                return False
            if self._is_own(path) and (theirs := session.on_disk()):
                return await self._settle(path, theirs)
            self._write(recipe, path)
        except FILE_ERRORS as error:
            complain(self._app, "Cannot save", error)
            return False
        return True

    async def _settle(self, path: Path, theirs: Recipe | InputError) -> bool:
        """Save over a file that has changed since it was read."""
        session = self._session
        merged = session.merged_with(theirs) if isinstance(theirs, Recipe) else None
        news = f"{path.name} has changed since it was opened"
        if isinstance(theirs, InputError):
            question, answers = f"{news}, and cannot be read: {theirs}", ["Save as", "Overwrite"]
        elif merged:
            question, answers = f"{news}, but not where you edited it.", ["Merge", "Save as", "Overwrite", "Reload"]
        else:
            question, answers = f"{news}, also where you edited it.", ["Save as", "Overwrite", "Reload"]
        answer = await self._app.push_screen_wait(Choice("Changed on disk", question, *answers, "Cancel"))
        if answer in (None, "Cancel"):
            return False
        if answer == "Save as":
            return await self.save_as()
        if str(session.on_disk()) != str(theirs):  # it changed again while the question was open
            return await self.save()
        if answer == "Reload":
            session.show(load_recipe(path), path)
        elif answer == "Merge" and merged:
            self._write(merged, path)
            session.show(merged, path)
        else:
            self._write(session.recipe(), path)
        return True

    def _write(self, recipe: Recipe, path: Path) -> None:
        save_recipe(recipe, path)
        self._session.mark_saved(recipe, path)
        tell(self._app, f"Saved {path}")

    async def _choose_path(self, path: Path) -> Path | None:
        while typed := await self._app.push_screen_wait(Blanks("Save the recipe as", {"file": str(path)})):
            path = typed_path(typed[0])
            if not path.exists() or self._is_own(path):
                return path
            question = Choice("Replace the file?", f"{path} already exists.", "Choose another name", "Replace")
            if await self._app.push_screen_wait(question) == "Replace":
                return path
        return None

    def _is_own(self, path: Path) -> bool:
        return self._session.path is not None and real_path(path) == real_path(self._session.path)


def _run_editor(path: Path) -> InputError | None:
    """Returns its failure: raised, it would leave the app suspended."""
    editor = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip() or "vi"
    try:
        subprocess.run([*shlex.split(editor), path.absolute()], check=True)
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        return InputError(f"`{editor}` failed; set $EDITOR to your editor. {error}")
    return None
