"""The questions that the app asks. Escape answers each with None."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from rich.cells import cell_len
from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Button, Label, OptionList, Static

from workbench.app.widgets import PlainInput
from workbench.app.wrapped_text import MUTED
from workbench.text import one_line, plain

Answer = TypeVar("Answer")


class Dialog(ModalScreen[Answer | None]):
    AUTO_FOCUS = "Input, Button"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Cancel")]

    def __init__(self, title: str, *body: Widget, keys: str = "") -> None:
        super().__init__()
        self._box = VerticalGroup(*body, classes="dialog")
        self._box.border_title, self._box.border_subtitle = title, Content(f"{keys}Esc cancels")

    def compose(self) -> ComposeResult:
        yield self._box


def captioned(boxes: Mapping[str, Widget]) -> list[Widget]:
    """A row for each box, after its name."""
    width = max(map(len, boxes))
    return [HorizontalGroup(Label(name.rjust(width), classes="caption"), box) for name, box in boxes.items()]


class Choice(Dialog[str]):
    """Gives the answer that was pressed."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("left", "app.focus_previous"), Binding("right", "app.focus_next")]

    def __init__(self, title: str, question: str, *answers: str) -> None:
        buttons = (Button(answer, name=answer, compact=True) for answer in answers)
        super().__init__(title, Static(Content(plain(question))), HorizontalGroup(*buttons))

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.name)


class Blanks(Dialog[list[str]]):
    """Gives an answer to each question. Typing replaces the one that is offered."""

    # With priority, or what is typed straight after Enter could reach the box being left.
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "go_on", priority=True)]

    def __init__(self, title: str, offers: Mapping[str, str]) -> None:
        boxes = {question: PlainInput(offer, compact=True) for question, offer in offers.items()}
        self._inputs = list(boxes.values())
        super().__init__(title, *captioned(boxes), keys="Enter goes on · " * (len(offers) > 1))

    def action_go_on(self) -> None:
        if self.focused is self._inputs[-1]:
            raise SkipAction  # the box submits, once it has taken the keys that came before
        self.focus_next()

    def on_input_submitted(self) -> None:
        if blank := next((each for each in self._inputs if not each.value.strip()), None):
            blank.focus()
        else:
            self.dismiss([each.value.strip() for each in self._inputs])


@dataclass
class Entry(Generic[Answer]):
    """A row of a `Picker`."""

    answer: Answer
    name: str
    text: str
    remark: Content = Content()  # noqa: RUF009


class Picker(Dialog[Answer]):
    """A list that typing narrows. Gives the answer of the entry that was picked."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key, f"move('{action}')", priority=True)
        for key, action in {
            "up": "cursor_up",
            "down": "cursor_down",
            "pageup": "page_up",
            "pagedown": "page_down",
        }.items()
    ]
    NAME, REMARK = 32, 14  # the most cells for a name, and the cells for a remark

    def __init__(self, title: str, entries: Sequence[Entry[Answer]], hint: str, keys: str = "") -> None:
        self.entries, self._listed = entries, list(entries)
        self.typed, self._list = PlainInput(placeholder=hint, compact=True), OptionList(compact=True)
        self._list.can_focus = False
        self._longest_name = max((cell_len(entry.name) for entry in entries), default=0)
        super().__init__(title, self.typed, self._list, keys=keys)

    @property
    def highlighted(self) -> Entry[Answer] | None:
        return None if self._list.highlighted is None else self._listed[self._list.highlighted]

    def redraw(self, entry: Entry[Answer]) -> None:
        for index, listed in enumerate(self._listed):
            if listed is entry and index < self._list.option_count:
                self._list.replace_option_prompt_at_index(index, self._row(entry))

    def on_screen_resume(self) -> None:
        self._narrow()

    def on_input_changed(self) -> None:
        self._narrow()

    async def action_move(self, action: str) -> None:
        await self._list.run_action(action)

    def on_input_submitted(self) -> None:
        self.submit()

    def submit(self) -> None:
        if entry := self.highlighted:
            self.dismiss(entry.answer)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self._listed[event.option_index].answer)

    def _narrow(self) -> None:
        words = self.typed.value.lower().split()
        self._listed = [each for each in self.entries if all(w in f"{each.name} {each.text}".lower() for w in words)]
        self._list.set_options(map(self._row, self._listed)).action_first()

    def _row(self, entry: Entry[Answer]) -> Content:
        width = min(self.app.size.width, 100) - 5  # less the border, the padding and the scrollbar
        name = min(self._longest_name, self.NAME, width // 2 - 2)
        text = width - name - 2 - (self.REMARK if entry.remark else 0)
        return Content.assemble(
            Content.styled(one_line(entry.name, name), "bold").truncate(name + 2, pad=True),
            Content(one_line(entry.text, text - 1)).truncate(text, pad=True),
            entry.remark.stylize_before(MUTED),
        )
