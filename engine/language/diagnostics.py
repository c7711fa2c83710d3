"""What the reader has to say about a phrase."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from engine.errors import InputError
from engine.language.source import Source, Span

Severity = Literal["error", "warning"]


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """`start` and `end` index the text as typed. `fix` is the whole phrase with this one matter fixed."""

    severity: Severity
    start: int
    end: int
    message: str
    fix: str | None = None


class Edit(NamedTuple):
    """Put `text` in the place of `span`."""

    span: Span
    text: str = ""


class Finding(NamedTuple):
    """A diagnostic in the making: its spans index the cleaned text, and its fix is still a small edit."""

    severity: Severity
    span: Span
    message: str
    edit: Edit | None = None

    def diagnostic(self, source: Source, wrapping: Span | None) -> Diagnostic:
        """`wrapping` is the span of a phrase that is wholly in quotes."""
        fix = None
        if self.edit:
            start, end = source.locate(self.edit.span)
            first, last = 0, len(source.typed)
            if wrapping and '"' in self.edit.text:  # new quotes could pair up with the outer ones, so those go
                first, last = source.locate((wrapping[0] + 1, wrapping[1] - 1))
            fix = source.typed[first:start] + self.edit.text + source.typed[end:last]
        return Diagnostic(self.severity, *source.locate(self.span), self.message, fix)


class Fault(Exception):
    """Ends the reading of one rule. `guesses` are edits that might fix it, likeliest first."""

    def __init__(self, span: Span, message: str, *guesses: Edit) -> None:
        super().__init__(message)
        self.span, self.message, self.guesses = span, message, guesses


class OpenQuote(Fault):
    """A fault that reaches past its own rule: any quote added further on may pair up with this one."""


class PhraseError(InputError):
    """A phrase has errors. The message tells of the first; `diagnostics` has them all, and the warnings."""

    def __init__(self, phrase: str, diagnostics: Iterable[Diagnostic]) -> None:
        self.phrase, self.diagnostics = phrase, tuple(diagnostics)
        first = next(diagnostic for diagnostic in self.diagnostics if diagnostic.severity == "error")
        message = first.message
        if offending := phrase[first.start : first.end].strip():
            message = f"In `{excerpt(offending)}`: {message}"
        if first.fix:
            message += f" Try: {excerpt(first.fix, around=first.start, width=80)}"
        super().__init__(message)

    def __reduce__(self) -> tuple[type["PhraseError"], tuple[str, tuple[Diagnostic, ...]]]:
        return type(self), (self.phrase, self.diagnostics)


def excerpt(text: str, *, around: int = 0, width: int = 40) -> str:
    """At most `width` characters of `text` near the position `around`, safe to print on one line."""
    start = max(0, min(around - width // 2, len(text) - width))
    part = text[start : start + width].replace("\r\n", "|").replace("\n", "|")
    shown = "".join(character if character.isprintable() else ascii(character)[1:-1] for character in part)
    return ("…" if start else "") + shown + ("…" if start + width < len(text) else "")
