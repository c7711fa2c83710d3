"""The names of the detail area's views."""

from collections.abc import Sequence
from itertools import accumulate

from textual.content import Content
from textual.events import Click
from textual.message import Message
from textual.widgets import Static

from workbench.app.jobs.detail.layout import View
from workbench.app.wrapped_text import MUTED


class ViewTabs(Static):
    """One line, where Textual's own tabs are a dozen widgets that would delay the first paint."""

    class Turned(Message):
        """`view` changed."""

    views: Sequence[View] = ()
    wanted = View.OVERVIEW  # it comes back once it is offered again

    @property
    def view(self) -> View:
        return self.wanted if self.wanted in self.views else View.OVERVIEW

    def offer(self, views: Sequence[View]) -> None:
        if views != self.views:
            self.views = views
            self.choose(self.wanted)

    def choose(self, view: View) -> None:
        self.wanted = view
        active = "bold reverse" if self.app.no_color else "bold on $primary 30%"
        tabs = ((f" {each} ", active if each is self.view else MUTED) for each in self.views)
        self.update(Content.assemble(*tabs), layout=False)
        self.post_message(self.Turned())

    def turn(self, by: int) -> None:
        if self.views:
            self.choose(self.views[(self.views.index(self.view) + by) % len(self.views)])

    def on_click(self, event: Click) -> None:
        ends = accumulate(len(view) + 2 for view in self.views)
        if view := next((view for view, end in zip(self.views, ends, strict=True) if event.x < end), None):
            self.choose(view)
