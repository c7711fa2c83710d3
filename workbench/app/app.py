"""Wires the panes together."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual import on, work
from textual.app import App, SystemCommand
from textual.binding import BindingType
from textual.screen import Screen
from textual.theme import Theme
from textual.widgets import TextArea

from engine.errors import InputError
from engine.recipe import Recipe
from engine.verdict import Suggestion
from workbench.app.editor.pane import EditorPane
from workbench.app.field.findings import Findings, ModelSwitch
from workbench.app.field.history import Tried
from workbench.app.field.pane import FieldPane
from workbench.app.field.table import ProgressTable
from workbench.app.help.screen import Help
from workbench.app.jobs.actions import RecipeChosen
from workbench.app.jobs.pane import JobsPane
from workbench.app.jobs.settings import Settings
from workbench.app.keys import KEYS, commands, key_names
from workbench.app.notices import complain, tell
from workbench.app.preferences import DARK, LIGHT, load_preferences, remember_theme
from workbench.app.screen import BenchScreen
from workbench.app.session.actions import FileActions
from workbench.app.session.session import Session
from workbench.app.terminal import tolerate_stray_bytes


class Workbench(App[None]):
    """Opens on `recipe`, or the last unsaved work, or an example. Saves to `path`, or asks for one."""

    TITLE = "Phrasebench"
    CSS_PATH: ClassVar = ["app.tcss", "dialogs.tcss", *(f"{part}/{part}.tcss" for part in ("editor", "field", "jobs"))]
    BINDINGS: ClassVar[list[BindingType]] = [*KEYS]
    # A screen that is narrow or short has tabs.
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (30, "-tall")]  # noqa: RUF012

    def __init__(self, recipe: Recipe | None = None, path: Path | None = None) -> None:
        preferences = load_preferences()
        tolerate_stray_bytes()
        super().__init__()
        self.theme = self._remembered_theme = preferences.theme
        self.add_class("-on-phrase")
        self.keys = key_names(preferences.keys)  # each command's key, as the screen names it
        self.field, self.jobs = FieldPane(self.keys), JobsPane(self.keys, lambda: self.session.recipe())
        self.editor = EditorPane(self.keys, below=self.field.table)
        self.bench = BenchScreen(self.editor, self.field, self.jobs, self.keys)
        self.session = Session(self, [self.editor, self.jobs.settings])
        self._files, self._given, self._given_keys = FileActions(self, self.session), (recipe, path), preferences.keys

    def get_default_screen(self) -> BenchScreen:
        return self.bench

    def on_mount(self) -> None:
        self.set_keymap(self._given_keys)
        if not self.session.start(*self._given):
            self.editor.welcome()
        self.theme_changed_signal.subscribe(self, self._remember_theme)

    def on_unmount(self) -> None:
        self.session.close()

    def get_system_commands(self, screen: Screen[object]) -> Iterator[SystemCommand]:
        for topic, binding, is_local in commands() if screen is self.bench else ():
            key = self.keys[str(binding.id)]
            run = partial(self.run_action, binding.action, self.jobs if is_local else self)
            yield SystemCommand(binding.description, " · ".join(filter(None, [topic, key, binding.tooltip])), run)

    @on(EditorPane.Edited)
    @on(Settings.Edited)
    @on(Session.Filed)
    def follow_edit(self) -> None:
        # Without the run's numbers, so that a half-typed one does not hold up the preview.
        draft = self.session.saved.changed(**self.editor.values(), model=self.jobs.settings.model)
        self.field.preview(draft, self.editor.reading)
        self.jobs.check_vocabulary(draft)
        self.session.autosave()
        self.editor.name_file(self.session.path, self.session.state)

    @on(TextArea.SelectionChanged, "PhraseArea")
    def follow_cursor(self) -> None:
        self.field.point_at(self.editor.phrase.text, self.editor.phrase.cursor_index)

    @on(ProgressTable.Lit)
    def follow_table(self) -> None:
        self.field.picture.light(self.field.table.lit)

    @on(Tried)
    def learn_words(self, event: Tried) -> None:
        self.editor.learn_words(event.phrases)

    async def action_editor(self, action: str) -> None:
        self.bench.action_go_to("phrase")
        await self.run_action(action, self.editor)

    async def action_field(self, action: str) -> None:
        await self.run_action(action, self.field)

    def action_file(self, action: str) -> None:
        self._files.begin(self._files.by_name[action])

    def action_train(self) -> None:
        try:
            self.jobs.launch(self.session.recipe())
        except InputError as error:
            complain(self, "Cannot train", error)
        is_hidden = self.bench.tabs.display or self.bench.zoomed
        if is_hidden and self.editor.reading.ok and not self.jobs.has_focus_within:
            self.bench.action_go_to("jobs")

    def action_job(self, command: str) -> None:
        self.jobs.action_job(command)

    @on(RecipeChosen)
    def load_recipe_of_job(self, event: RecipeChosen) -> None:
        self._files.begin(partial(self._files.take, event.recipe))

    @on(Findings.Chosen)
    def action_suggest(self) -> None:
        match self.field.suggestion_for(self.editor.phrase.text):
            case Suggestion(phrase):
                self._rewrite(phrase)
            case ModelSwitch(model):
                self.jobs.settings.boxes["model"].value = model
                tell(self, f"The model is now {model}.")  # a small screen does not show its box
            case None:
                tell(self, "There is no suggestion for this phrase.")

    @work(exclusive=True, group="history")
    async def action_history(self) -> None:
        if phrase := await self.field.pick_from_history():
            self._rewrite(phrase)

    def _rewrite(self, phrase: str) -> None:
        self.bench.action_go_to("phrase")
        self.editor.phrase.rewrite(phrase)

    def action_step_back(self) -> None:
        if self.editor.phrase.suggestion:
            self.editor.phrase.drop_completions()
        elif self.field.table.selected is not None:
            self.field.table.select(None)
        else:
            self.bench.zoom(None)

    def action_help(self) -> None:
        self.push_screen(Help(self.bench.pane_in_use.title(), self.keys))

    def action_light_or_dark(self) -> None:
        self.theme = LIGHT if self.current_theme.dark else DARK

    def _remember_theme(self, theme: Theme) -> None:
        try:
            if theme.name != self._remembered_theme:
                remember_theme(theme.name)
                self._remembered_theme = theme.name
        except (OSError, ValueError) as error:
            complain(self, "Cannot remember the theme", error)

    async def action_quit(self) -> None:
        if self.session.must_ask_to_quit:
            self.action_file("quit")
        else:
            self.exit()
