"""A page of text over the screen: a job's log, or the lines that use its LoRA."""

import asyncio
from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Log

from workbench.app.notices import tell
from workbench.text import plain

MOST_LINES = 2000
READ_SECONDS = 1.0


class TextViewer(ModalScreen[None]):
    """Shows the end of what `read` gives, and keeps up with it. Lines are not wrapped, so that they can be copied."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss"), Binding("c", "copy")]

    def __init__(self, title: str, read: Callable[[], str]) -> None:
        super().__init__()
        self._read, self._text, self._page = read, "", Log(classes="dialog", max_lines=MOST_LINES)
        self._page.border_title, self._page.border_subtitle = Content(title), "c copies · arrows scroll · Esc closes"

    def compose(self) -> ComposeResult:
        yield self._page

    def on_mount(self) -> None:
        self.set_interval(READ_SECONDS, self._catch_up)
        self.call_after_refresh(self._catch_up)

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self._text)
        tell(self, "Sent to the terminal's clipboard.")

    async def _catch_up(self) -> None:
        text = await asyncio.to_thread(lambda: plain(self._read().replace("\r", "\n")))
        if not text.startswith(self._text):
            self._page.clear()
            self._text = ""
        if news := text[len(self._text) :]:
            self._page.write("".join(news.splitlines(keepends=True)[-MOST_LINES:]))
        self._text = text
