"""Every command of the app. The footer, the palette, the help and the user's keymap are all made from these tables.

All of these keys get through tmux, and none is taken by a text box. An action such as `editor('fix')` is the
editor's `action_fix`. Keys that move the focus have priority, or the next key could reach the box being left.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from textual.binding import Binding
from textual.keys import Keys, format_key
from textual.widgets import Input, TextArea

from engine.errors import InputError

NO_KEY = "unbound"  # for a command that is only in the palette, until the user gives it a key
# A narrow screen loses the last ones.
FOOTER = ("quit", "help", "insert", "train", "save", "open", "field", "pin", "history", "maximise", "palette")
JOB_FOOTER = ("actions", "view", "try", "sweep", "compare")


def _key(id: str, keys: str, action: str, title: str, use: str, priority: bool = False) -> Binding:
    return Binding(keys, action, title, id in (*FOOTER, *JOB_FOOTER), priority=priority, tooltip=use, id=id)


TOPICS = {
    "Phrase": (
        _key("insert", "ctrl+f", "editor('insert')", "Find an edit", "Pick an edit in plain words: erase, mix…"),
        _key("complete", "ctrl+@,ctrl+space", "editor('complete')", "Complete", "Offer a completion; → takes it"),
        _key("fix", "ctrl+g", "editor('fix')", "Fix", "Take the fix at the cursor, or else the first"),
        _key("up", "alt+up,ctrl+up", "editor('nudge(1)')", "Nudge up", "Raise the number at the cursor"),
        _key("down", "alt+down,ctrl+down", "editor('nudge(-1)')", "Nudge down", "Lower it"),
        _key("far_up", "alt+shift+up,ctrl+shift+up", "editor('nudge(10)')", "Nudge far up", "Raise it ten steps"),
        _key("far_down", "alt+shift+down,ctrl+shift+down", "editor('nudge(-10)')", "Nudge far down", "Lower it ten"),
        _key("mute", "ctrl+underscore,ctrl+slash", "editor('mute')", "Mute", "Leave out the rule, or bring it back"),
        _key("expand", "ctrl+right_square_bracket", "editor('expand')", "Expand", "Write out a ~ as its three rules"),
        _key("phrase", "f2", "screen.go_to('phrase')", "Phrase", "Go to the phrase", priority=True),
    ),
    "Field": (
        _key("suggest", "ctrl+n", "suggest", "Suggestion", "Take the suggested phrase or model"),
        _key("field", "ctrl+l", "field('switch')", "Field", "Switch the field: auto, fixture, words, measured"),
        _key("traces", "f5", "field('traces')", "Traces", "Show the probe traces, or the arrows again"),
        _key("history", "f8", "history", "History", "List the phrases that were tried, with their verdicts"),
        _key("pin", "f9", "field('pin')", "Pin", "Keep this phrase's arrows behind the next ones, or unpin"),
    ),
    "Jobs": (
        _key("train", "ctrl+r", "train", "Train", "Start a job that trains this recipe's LoRA"),
        _key("stop", "ctrl+t", "job('stop')", "Stop", "Stop the selected job, which keeps what it has learnt"),
        _key("jobs", "f3", "screen.go_to('jobs')", "Jobs", "Go to the list of jobs", priority=True),
    ),
    "Recipe": (
        _key("save", "ctrl+s", "file('save')", "Save", "Save the recipe"),
        _key("save_as", "f4", "file('save_as')", "Save as", "Save the recipe under another name"),
        _key("open", "ctrl+o", "file('open')", "Open", "Open a recipe, an example or unsaved work"),
        _key("edit", "f12", "file('edit')", "Edit outside", "Edit the recipe's file in $EDITOR"),
        _key("new", NO_KEY, "file('new')", "New", "Start an empty recipe"),
        _key("reload", NO_KEY, "file('reload')", "Reload", "Read the recipe's file again"),
    ),
    "App": (
        _key("maximise", "f10", "screen.zoom", "Zoom", "Maximise the field, then the phrase; or the jobs"),
        _key("back", "escape", "step_back", "Back", "Drop the completion, or the selected row, or the zoom"),
        _key("next", "tab", "focus_next", "Next", "Go to the next box", priority=True),
        _key("previous", "shift+tab", "focus_previous", "Previous", "Go to the box before", priority=True),
        _key("light", NO_KEY, "light_or_dark", "Light or dark", "Switch between a light and a dark theme"),
        _key("theme", NO_KEY, "change_theme", "Theme", "Choose from all the themes"),
        _key("palette", "ctrl+p", "command_palette", "Commands", "Search all the commands", priority=True),
        _key("help", "f1", "help", "Help", "Explain the pane in use, and list its keys"),
        _key("quit", "ctrl+q", "quit", "Quit", "Leave; jobs keep running", priority=True),
    ),
}
# Those of the jobs pane. They may be plain letters, and work wherever no text box takes them.
JOB_KEYS = (
    _key("actions", "enter", "job('actions')", "Actions", "List what can be done with the selected job"),
    _key("view", "v,right", "turn(1)", "View", "Show the next view: loss, pictures, arrows, sweep"),
    _key("last_view", "left", "turn(-1)", "Last view", "Show the view before"),
    _key("try", "t", "job('try')", "Try", "Draw any prompt with the job's LoRA, at any strength"),
    _key("sweep", "w", "job('sweep')", "Sweep", "Train the phrase over several values, and rank the results"),
    _key("compare", "c", "job('compare')", "Compare", "Keep this job beside those selected next, or let it go"),
    _key("log", "l", "job('log')", "Log", "Show the job's log"),
    _key("resume", "r", "job('resume')", "Resume", "Go on with a stopped, failed or lost job"),
    _key("remove", "d,delete", "job('remove')", "Remove", "Forget the job, and delete its files"),
    _key("load", "e", "job('load')", "Edit recipe", "Load the job's recipe into the editor"),
    _key("build", "b", "job('build')", "Build on", "Start the next runs from this job's LoRA"),
    _key("use", "u", "job('use')", "Use", "Show the lines that use the job's LoRA"),
    _key("export", "x", "job('export')", "Export", "Write the job's LoRA for ComfyUI"),
    _key("slurm", "s", "job('slurm')", "Slurm", "Send the recipe on the screen to Slurm"),
    _key("model", "m", "job('model')", "Model", "Choose a model from a list; ↓ does it in the model box"),
)
_BY_ID = {binding.id: binding for bindings in TOPICS.values() for binding in bindings}
KEYS = [_BY_ID[id] for id in dict.fromkeys([*FOOTER, *_BY_ID])]

_MODIFIERS = {"alt", "ctrl", "meta", "shift", "super"}
_BASES = {key.value.rpartition("+")[2] for key in Keys} | {"slash"}
_SPELLINGS = {"@": "Space", "underscore": "/", "escape": "Esc", "up": "↑", "down": "↓"}


class Command(NamedTuple):
    topic: str
    binding: Binding
    is_local: bool = False  # it belongs to the jobs' pane, and its key works only there


def commands() -> Iterator[Command]:
    for topic, bindings in TOPICS.items():
        yield from (Command(topic, binding) for binding in bindings)
    yield from (Command("Jobs", binding, is_local=True) for binding in JOB_KEYS)


def key_names(keymap: Mapping[str, str]) -> dict[str, str]:
    """Each command's first key, as the screen names it. Raises `InputError` for a `keymap` that would not work."""
    known = {str(command.binding.id): command for command in commands()}
    keys = {id: keymap.get(id, command.binding.key).replace(" ", "").split(",") for id, command in known.items()}
    for id in keymap:
        if id not in known:
            raise InputError(f"keys.{id}: no such command; they are {', '.join(known)}")
        others = {key: other for other in keys if other != id for key in keys[other]}
        for key in keys[id]:
            if key != NO_KEY and (fault := _fault(key, others, known[id].is_local)):
                raise InputError(f'keys.{id}: "{key}" {fault}')
    return {id: _name(first) for id, (first, *_) in keys.items()}


def _fault(key: str, others: Mapping[str, str], is_local: bool) -> str | None:
    *modifiers, base = key.split("+")
    if not _MODIFIERS.issuperset(modifiers) or modifiers != sorted(modifiers) or not (base in _BASES or len(base) == 1):
        return "is not a key; write one like f11, ctrl+b or alt+shift+up"
    if key in others:
        return f"is the key of {others[key]} too"
    boxes: Sequence[Binding] = [*Binding.make_bindings([*TextArea.BINDINGS, *Input.BINDINGS])]
    if not is_local and (len(key) == 1 or key == "space" or any(key == binding.key for binding in boxes)):
        return "is taken by the text boxes"
    return None


def _name(key: str) -> str:
    *modifiers, base = key.split("+")
    if key == NO_KEY or len(key) == 1:
        return key.replace(NO_KEY, "")
    return "+".join([*map(str.title, modifiers), _SPELLINGS.get(base) or format_key(base).title()])
