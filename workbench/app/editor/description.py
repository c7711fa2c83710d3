"""The phrase in plain words, and what is wrong with it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from textual.content import Content

from engine.language import Diagnostic, Reading
from engine.language.completion import Completion
from engine.language.diagnostics import excerpt
from workbench.app.wrapped_text import MUTED, hanging
from workbench.text import BULLET, one_line, plain

HINT = (
    "A phrase says how the model should change.",
    'red=blue   make "red" draw "blue"',
    'red--      erase "red"',
    "{insert} finds an edit; {help} explains all.",
)
WELCOME = "Try red=blue, or your own words: typing replaces this example. {insert} finds an edit, and {train} trains."
GLYPHS = {"error": "✘", "warning": "▲"}
MAX_DIAGNOSTICS = 3


def describe(reading: Reading, keys: Mapping[str, str], width: int) -> Iterator[Content]:
    """A numbered paragraph for each rule, with its weight, and then the muted ones and the remarks."""
    if not reading.text.strip():
        for hint in HINT:
            yield from _paragraph(hint.format_map(keys), width, style=MUTED)
    digits = len(str(len(reading.lines)))
    for number, line in enumerate(reading.lines, start=1):
        yield from _paragraph(line.text, width, before=f"{number:{digits}} ", after=f" {line.weight:4g}")
    for start, end in reading.muted:
        rule = reading.text[start:end].lstrip("/ ")
        yield from _paragraph(rule, width, before="–".ljust(digits + 1), after=" muted", style=MUTED)
    for remark in reading.remarks:
        yield from _paragraph(remark, width, before=BULLET, style=MUTED)


def list_completions(completions: Sequence[Completion], offered: int | None, key: str, width: int) -> Content:
    """One line, which starts with the one that is offered."""
    if not completions:
        return Content()
    turned = [*completions[offered or 0 :], *completions[: offered or 0]]
    first, *rest = (
        Content.assemble((one_line(each.whole, 24), "bold"), each.meaning and f" {each.meaning}") for each in turned
    )
    if offered is not None:
        first = Content.assemble("→ ", first).stylize("$text-accent")
    hint = Content.styled(f" {key.replace('Ctrl+', '^')}" if rest or offered is None else "", "italic")
    return Content("  ").join([first, *rest]).truncate(max(width - len(hint), 1), ellipsis=True, pad=True) + hint


def list_diagnostics(reading: Reading, fix_key: str) -> Content:
    """The first few that differ, errors first, each with its fix."""
    found = sorted(reading.diagnostics, key=lambda each: each.severity != "error") if reading.text.strip() else []
    distinct: dict[str, Diagnostic] = {}
    for diagnostic in found:
        distinct.setdefault(diagnostic.message, diagnostic)
    entries = [_entry(diagnostic, fix_key) for diagnostic in list(distinct.values())[:MAX_DIAGNOSTICS]]
    if more := len(found) - len(entries):
        entries.append(Content.styled(f"and {more} more", MUTED))
    return Content("\n").join(entries)


def _entry(diagnostic: Diagnostic, fix_key: str) -> Content:
    entry = Content.styled(f"{GLYPHS[diagnostic.severity]} {plain(diagnostic.message)}", f"$text-{diagnostic.severity}")
    if not diagnostic.fix:
        return entry
    return Content.assemble(entry, (f"\nFix ({fix_key}): ", MUTED), excerpt(diagnostic.fix, around=diagnostic.start))


@lru_cache(maxsize=2048)  # a keystroke changes one rule of up to 500
def _paragraph(text: str, width: int, *, before: str = "", after: str = "", style: str = "") -> Sequence[Content]:
    return hanging(Content.styled(plain(text), style), width, before, after)
