"""The editor: the phrase, its description, and the recipe's other prompts and notes."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from textual import on, work
from textual.app import ComposeResult
from textual.containers import HorizontalGroup, Vertical
from textual.content import Content
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input, Label, Static, TextArea

from engine.language import Reading
from engine.language.completion import prompts_in
from engine.language.editing import Change, expand_swap, nudge, separator_of, toggle_mute
from engine.language.starters import STARTERS
from engine.recipe import Recipe
from workbench.app.dialogs import Blanks, Entry, Picker
from workbench.app.editor.description import WELCOME, describe, list_completions, list_diagnostics
from workbench.app.editor.phrase import PhraseArea
from workbench.app.editor.prompts import PromptsInput
from workbench.app.notices import tell
from workbench.app.widgets import PlainArea
from workbench.app.wrapped_text import WrappedText
from workbench.text import one_line

MOST_KNOWN = 200  # prompts of earlier phrases; each keystroke searches them


class EditorPane(Vertical):
    class Edited(Message):
        """The phrase, a list of prompts or the notes changed."""

    def __init__(self, keys: Mapping[str, str], below: Widget) -> None:
        super().__init__(classes="pane")
        self._keys, self._below = keys, below
        self.phrase = PhraseArea()
        self.completions, self.description = Static(id="completions"), WrappedText("description")
        self.diagnostics = Static(id="diagnostics")
        self.watched = PromptsInput("watch", "what should stay, split by |")
        self.following = PromptsInput("follow", "what should change too")
        self.notes = PlainArea(
            placeholder="saved with the recipe", compact=True, highlight_cursor_line=False, id="notes"
        )
        self._earlier_prompts: list[str] = []
        self._example: str | None = None

    def compose(self) -> ComposeResult:
        yield from (self.phrase, self.completions, self.description, self.diagnostics)
        yield HorizontalGroup(Label("watch", classes="caption"), self.watched)
        yield HorizontalGroup(Label("follow", classes="caption"), self.following)
        yield HorizontalGroup(Label("notes", classes="caption"), self.notes)
        yield self._below

    @property
    def reading(self) -> Reading:
        return self.phrase.reading

    def fill(self, recipe: Recipe) -> None:
        self.phrase.text, self.notes.text = recipe.phrase, recipe.notes
        self.phrase.move_cursor(self.phrase.document.end)
        self.phrase.drop_completions()
        self.watched.fill(recipe.watch)
        self.following.fill(recipe.follow)

    def values(self) -> dict[str, Any]:
        prompts = {"watch": self.watched.prompts, "follow": self.following.prompts}
        return {"phrase": self.phrase.text, **prompts, "notes": self.notes.text}

    def welcome(self) -> None:
        """The phrase is only an example: typing replaces it, and until then a note says what to try."""
        self._example = self.phrase.text
        self.phrase.select_all()

    def learn_words(self, phrases: Iterable[str]) -> None:
        prompts = [prompt for phrase in phrases for prompt in prompts_in(phrase)]
        self._earlier_prompts = list(dict.fromkeys([*prompts, *self._earlier_prompts]))[:MOST_KNOWN]

    def name_file(self, path: Path | None, state: str) -> None:
        title = Content(" · ".join(filter(None, ["Phrase", state, one_line(path.name, 24) if path else ""])))
        if title.markup != self.border_title:  # setting it repaints the whole pane
            self.border_title = title

    @on(TextArea.Changed)
    @on(Input.Changed)
    def follow_edit(self) -> None:
        self.post_message(self.Edited())
        self.phrase.known = [*self.watched.prompts, *self.following.prompts, *self._earlier_prompts]
        self.description.show_rows(partial(describe, self.reading, self._keys))
        if self.phrase.text == self._example:
            diagnostics = Content.styled(WELCOME.format_map(self._keys), "$text-accent")
        else:
            diagnostics, self._example = list_diagnostics(self.reading, self._keys["fix"]), None
        if diagnostics != self.diagnostics.content:
            self.diagnostics.display = bool(diagnostics)
            self.diagnostics.update(diagnostics)

    @on(PhraseArea.Completing)
    def _show_completions(self) -> None:
        phrase, width = self.phrase, self.completions.size.width
        line = list_completions(phrase.completions, phrase.offered, self._keys["complete"], width)
        self.completions.update(line, layout=False)

    def action_complete(self) -> None:
        self.phrase.offer_next()

    def action_fix(self) -> None:
        fixable, cursor = [each for each in self.reading.diagnostics if each.fix], self.phrase.cursor_index
        fixable.sort(key=lambda each: (not each.start <= cursor <= each.end, each.severity != "error"))
        if fixable and (fix := fixable[0].fix):
            self.phrase.rewrite(fix)
        else:
            tell(self, "There is no fix to take.")

    def action_nudge(self, steps: int) -> None:
        self._apply(nudge(self.phrase.text, self.phrase.cursor_index, steps), "No number here can go that way.")

    def action_mute(self) -> None:
        self._apply(toggle_mute(self.phrase.text, self.phrase.cursor_index), "There is no rule on this line.")

    def action_expand(self) -> None:
        self._apply(expand_swap(self.phrase.text, self.phrase.cursor_index), "Put the cursor in a swap, like a~b.")

    @work(exclusive=True)
    async def action_insert(self) -> None:
        entries = [Entry(each, each.name, " | ".join(each.rules())) for each in STARTERS]
        if not (starter := await self.app.push_screen_wait(Picker("Find an edit", entries, "Type to search"))):
            return
        if answers := await self.app.push_screen_wait(Blanks(starter.name, starter.blanks)):
            text = self.phrase.text
            kept = "" if self.phrase.selected_text == text else text.rstrip("| \r\n")
            separator = separator_of(kept) if "|" in kept or "\n" in kept else " | "
            phrase = separator.join(filter(None, [kept, *starter.rules(answers)]))
            self.phrase.apply(Change((0, len(text)), phrase), cursor=len(phrase))

    def _apply(self, change: Change | None, otherwise: str) -> None:
        if change:
            self.phrase.apply(change)
        else:
            self.app.clear_notifications()  # the key may be held down
            tell(self, otherwise)
