"""Text that the app and the command line show alike."""

import re
from collections.abc import Iterable
from pathlib import Path

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from engine.runs import Ending, Result
from engine.verdict import Verdict

_ESCAPE_CODE = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"  # colours and cursor moves
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # titles, links and the clipboard
    r"|\x1b[ -/]*[0-~]"
)
# Beside the controls proper: marks that reverse the text after them, and surrogates, which cannot be printed.
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

BULLET = "· "
MOST_AFFECTED = 3  # of each kind
_VERDICT_LOOKS = {
    "right": ("✔", "green"),
    "needs help": ("▲", "yellow"),
    "conflict": ("✘", "red"),
    "no-op": ("≡", "cyan"),
}


def plain(text: str) -> str:
    """`text` without escape codes and control characters. Line breaks stay, and a tab becomes a space."""
    return _CONTROL.sub("", _ESCAPE_CODE.sub("", text).replace("\t", " "))


def one_line(text: str, width: int) -> str:
    """`text` as a plain line of at most `width` cells. A line break becomes the bar that it means in a phrase."""
    line = plain(text).strip().replace("\n", " | ")
    return line if cell_len(line) <= width else set_cell_size(line, max(width - 1, 0)).rstrip() + "…"


def path_name(path: Path) -> str:
    """From the working folder, if it lies in there."""
    return plain(str(path.relative_to(here) if path.is_relative_to(here := Path.cwd()) else path))


def prompt_name(prompt: str) -> str:
    return prompt or "∅"


def affected_lines(result: Result) -> list[str]:
    """How many prompts a run checked, and the worst of each kind. Earlier versions' runs recorded neither."""
    if not (checked := result.get("checked")):
        return []
    kinds: dict[str, list[str]] = {}
    for each in result.get("affected", ()):
        name = f'"{one_line(each["prompt"], 40)}"' if each["prompt"] else prompt_name("")
        kinds.setdefault(plain(each["kind"]), []).append(f"{name} {each['moved']:.2f}")
    lines = [f"checked {checked:,} prompt{'s' * (checked > 1)}"]
    for kind, names in kinds.items():
        rest = f" and {len(names) - MOST_AFFECTED} more" if names[MOST_AFFECTED:] else ""
        lines.append(f"{kind}: {', '.join(names[:MOST_AFFECTED])}{rest}")
    return lines


def ending_text(result: Result) -> str:
    """Why training ended. That the edit was reached is not said beside a verdict that finds fault with it."""
    ending = result.get("ending") or ""
    return "" if ending == Ending.REACHED and result.get("verdict") != Verdict.RIGHT else plain(ending)


def verdict_text(report_verdict: str, notes: Iterable[str] = ()) -> Text:
    """The verdict after its glyph, and then a line for each note."""
    glyph, colour = _VERDICT_LOOKS.get(report_verdict, ("?", "default"))
    heading = (f"{glyph} {plain(report_verdict)}", f"bold {colour}")
    return Text.assemble(heading, *(f"\n{BULLET}{plain(note)}" for note in notes))
