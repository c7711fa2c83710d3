"""The list of jobs. Only the rows in view are ever drawn."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import ClassVar

from rich.cells import set_cell_size
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.events import Click
from textual.geometry import Region, Size, Spacing
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from engine.jobs.store import State
from workbench.app.jobs.strips import strips
from workbench.app.jobs.text import COLOURS, activity_text
from workbench.app.jobs.watcher import JobRow
from workbench.text import one_line

BAR = 6
WIDTHS = {"id": 0, "phrase": 0, "model": 10, "state": 12, "done": 5, "step": 6, "left": 5}
ROOM_FOR_BAR, ROOM_FOR_MODEL = 64, 76
MARK = "◆"


class JobTable(ScrollView, can_focus=True):
    COMPONENT_CLASSES: ClassVar = {"job-table--heading", "job-table--cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "move(-1_000_000)", show=False),
        Binding("end", "move(1_000_000)", show=False),
    ]

    class Moved(Message):
        """Another job is selected."""

    def __init__(self, hint: str) -> None:
        super().__init__()
        self.hint = hint  # for when there is no job
        self.listed: Sequence[JobRow] = ()
        self.marked: int | None = None
        self._cursor = self._id_width = 0

    @property
    def selected(self) -> JobRow | None:
        return self.listed[self._cursor] if self.listed else None

    def show(self, rows: Sequence[JobRow], select: int | None = None) -> None:
        """The cursor stays on its job, unless another is to be selected."""
        before, was, self.listed = self.listed, self.selected, rows
        if len(before) != len(rows):
            self.virtual_size = Size(0, len(rows) + 1)
            self._id_width = len(f"{max((row.job.id for row in rows), default=0)}{MARK}")
            self.refresh()
        top = self.scroll_offset.y
        for index in range(top, min(top + self.size.height, len(before), len(rows))):
            if before[index] != rows[index]:
                self.refresh_line(index + 1)
        places = {row.job.id: index for index, row in enumerate(rows)}
        self.marked = self.marked if self.marked in places else None
        self._go_to(places.get(select or 0, places.get(was.job.id if was else 0, self._cursor)), was)

    def mark(self, job_id: int | None) -> None:
        self.marked = job_id
        self.refresh()

    def action_move(self, by: int) -> None:
        self._go_to(self._cursor + by, self.selected)

    def action_page(self, by: int) -> None:
        self.action_move(by * (self.size.height - 1))

    def on_click(self, event: Click) -> None:
        if (offset := event.get_content_offset(self)) and offset.y:
            self._go_to(offset.y - 1 + self.scroll_offset.y, self.selected)

    def on_resize(self) -> None:
        self._reveal()

    def render_line(self, y: int) -> Strip:
        index, width, style = y - 1 + self.scroll_offset.y, self.scrollable_content_region.width, self.rich_style
        if not self.listed and y == 0:
            return strips(Text(self.hint, "dim"), width, 1)[0].apply_style(style)
        if index >= len(self.listed):
            return Strip.blank(width, style)
        widths = self._widths(width)
        if y == 0:
            cells, style = {name: Text(name) for name in widths}, self.get_component_rich_style("job-table--heading")
        else:
            cells = self._cells(self.listed[index], widths)
            style = self.get_component_rich_style("job-table--cursor") if index == self._cursor else style
        for name, room in widths.items():
            cells[name].align("right" if name in ("done", "step", "left") else "left", room)
        return strips(Text(" ").join(cells[name] for name in widths), width, 1)[0].apply_style(style)

    def _go_to(self, index: int, was: JobRow | None) -> None:
        before, self._cursor = self._cursor, max(min(index, len(self.listed) - 1), 0)
        if before != self._cursor:
            self.refresh_line(before + 1)
            self.refresh_line(self._cursor + 1)
            self.call_after_refresh(self._reveal)
        if (was and was.job.id) != (self.selected and self.selected.job.id):
            self.post_message(self.Moved())

    def _reveal(self) -> None:
        under_heading = Spacing(1, 0, 0, 0)
        self.scroll_to_region(Region(0, self._cursor + 1, 1, 1), spacing=under_heading, animate=False, immediate=True)

    def _widths(self, width: int) -> dict[str, int]:
        """The phrase gets what the other columns leave."""
        widths = {name: each for name, each in WIDTHS.items() if name != "model" or width >= ROOM_FOR_MODEL}
        widths["id"] = self._id_width
        widths["done"] += BAR * (width >= ROOM_FOR_BAR)
        return widths | {"phrase": max(width - sum(widths.values()) - len(widths) + 1, 6)}

    def _cells(self, row: JobRow, widths: Mapping[str, int]) -> dict[str, Text]:
        job, room = row.job, widths["phrase"]
        variant = one_line(job.variant, room)
        phrase = set_cell_size(one_line(job.phrase, room - len(variant) - bool(variant)), room)
        return {
            "id": Text(f"{job.id}{MARK * (job.id == self.marked)}"),
            "phrase": Text.assemble(f"{variant} ", (phrase, "dim")) if variant else Text(phrase),
            "model": Text(one_line(PurePath(job.model).name, WIDTHS["model"])),
            "state": activity_text(row),
            "done": _progress(row, has_bar=widths["done"] > BAR),
            "step": Text(str(row.step or "")),
            "left": Text("" if row.seconds_left is None else _clock(row.seconds_left)),
        }


def _progress(row: JobRow, has_bar: bool) -> Text:
    if row.done is None:
        return Text("Slurm" if row.slurm else "100%" if row.state is State.DONE else "", "dim")
    filled = round(row.done * BAR)
    bar = [("━" * filled, COLOURS[row.state]), ("─" * (BAR - filled), "dim")] if has_bar else []
    return Text.assemble(*bar, f" {row.done:4.0%}")


def _clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes}:{seconds:02}" if minutes < 100 else f"{minutes / 60:.0f} h"
