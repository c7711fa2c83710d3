"""The help: it opens on the page of the pane in use."""

from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Tab, Tabs

from workbench.app.help.pages import PAGES
from workbench.app.keys import commands
from workbench.app.preferences import preferences_file
from workbench.app.wrapped_text import MUTED, WrappedText, hanging
from workbench.text import plain

COLUMN = 14


class Help(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "dismiss"),
        Binding("f1", "dismiss", id="help"),
        Binding("left", "turn('previous')", priority=True),
        Binding("right", "turn('next')", priority=True),
    ]

    def __init__(self, topic: str, keys: Mapping[str, str]) -> None:
        super().__init__()
        self._keys = keys
        self._tabs, self._page = Tabs(*(Tab(each, id=each) for each in PAGES), active=topic), WrappedText("page")
        self._tabs.can_focus = False

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title, box.border_subtitle = "Help", "← → pages · ↑ ↓ scroll · Esc closes"
            yield from (self._tabs, self._page)

    async def action_turn(self, direction: str) -> None:
        await self._tabs.run_action(f"{direction}_tab")

    def on_tabs_tab_activated(self, event: Tabs.TabActivated) -> None:
        event.stop()
        self._page.show_rows(lambda width: self._rows(str(event.tab.id), width))
        self._page.scroll_home(animate=False)
        self._page.focus()

    def _rows(self, topic: str, width: int) -> Iterator[Content]:
        for part in PAGES[topic]:
            if isinstance(part, str):
                yield from Content(plain(part.format(**self._keys, config=preferences_file()))).wrap(width)
            else:
                yield from _table(((name, Content(use)) for name, use in part.items()), width)
            yield Content()
        bindings = (command.binding for command in commands() if command.topic == topic)
        uses = ((str(each.id), each.tooltip or each.description) for each in bindings)
        yield from _table(
            ((self._keys[id] or "–", Content.assemble(use, (f" [{id}]", MUTED))) for id, use in uses), width
        )


def _table(rows: Iterable[tuple[str, Content]], width: int) -> Iterator[Content]:
    for name, use in rows:
        first, *rest = hanging(use, width, before=f"{name} ".ljust(COLUMN))
        yield from (first.stylize("bold $text-accent", 0, len(name)), *rest)
