"""Reads a whole phrase: the entry points of the language."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from engine.language.description import sentence, weight_remarks, weighted_sentence
from engine.language.diagnostics import Diagnostic, Edit, Fault, Finding, OpenQuote, PhraseError
from engine.language.parser import Statement, parse_clause
from engine.language.rule import RANDOM_PROMPT, Rule
from engine.language.scanner import MAX_RULES, Clause, Scanner, scan
from engine.language.source import UNREADABLE, Source, Span
from engine.language.tokens import Token, tokenize
from engine.language.warnings import find_at_signs, find_warnings
from engine.language.weights import check_weights

MAX_CHARACTERS = 50_000
MAX_DIAGNOSTICS = 100  # each carries a copy of the phrase, so their number must not grow with it


@dataclass(frozen=True, slots=True)
class Line:
    """One typed rule in plain words. A swap is one line, and its weight is λ."""

    text: str
    weight: float
    span: Span


@dataclass(frozen=True, slots=True)
class Reading:
    """All that a phrase says. An error empties `rules`, `remarks` and `description`; `tokens` and `lines` stay."""

    text: str
    rules: tuple[Rule, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    tokens: tuple[Token, ...] = ()
    lines: tuple[Line, ...] = ()
    remarks: tuple[str, ...] = ()
    description: str = ""

    @property
    def muted(self) -> list[Span]:
        """The rules that are left out, as typed."""
        return [(token.start, token.end) for token in self.tokens if token.kind == "muted"]

    @property
    def ok(self) -> bool:
        return all(diagnostic.severity != "error" for diagnostic in self.diagnostics)

    def to_json(self) -> dict[str, Any]:
        return {
            "phrase": self.text,
            "rules": [rule.to_json() for rule in self.rules],
            "description": self.description,
            "diagnostics": [asdict(diagnostic) for diagnostic in self.diagnostics],
        }


def read_phrase(text: str) -> Reading:
    """Reads any text at all. Whatever is wrong with it comes back as diagnostics."""
    if len(text) > MAX_CHARACTERS:
        return _refusal(text, MAX_CHARACTERS, f"A phrase may not have more than {MAX_CHARACTERS:,} characters.")
    source, wrapping, clauses = scan(text)
    if len(clauses) > MAX_RULES:
        start, _ = source.locate(clauses[-1].span)
        return _refusal(text, start, f"A phrase may not have more than {MAX_RULES} rules.")

    statements, findings = _parse(source, clauses)
    findings.sort(key=lambda finding: finding.severity != "error")
    diagnostics = [*_unreadable(text), *(each.diagnostic(source, wrapping) for each in findings[:MAX_DIAGNOSTICS])]
    diagnostics.sort(key=lambda diagnostic: diagnostic.start)
    tokens = tokenize(source, clauses, wrapping)
    lines = tuple(Line(sentence(each), each.weight, each.rules[0].span) for each in statements)
    if any(diagnostic.severity == "error" for diagnostic in diagnostics):
        return Reading(text, (), tuple(diagnostics), tokens, lines)
    rules = tuple(rule for statement in statements for rule in statement.rules)
    remarks = weight_remarks(statements)
    description = "\n".join([*map(weighted_sentence, statements), *remarks])
    return Reading(text, rules, tuple(diagnostics), tokens, lines, remarks, description)


def parse_phrase(text: str) -> list[Rule]:
    """The rules of a phrase, with `~` expanded. Raises `PhraseError`."""
    return list(_read_or_raise(text).rules)


def describe_phrase(text: str) -> str:
    """A phrase in plain words, a line for each typed rule. Raises `PhraseError`."""
    return _read_or_raise(text).description


def materialize(rules: Iterable[Rule] | str, prompt: str) -> list[Rule]:
    """`rules` with `prompt` for every `{random_prompt}`. The prompt is only ever text, whatever it holds."""
    parsed = parse_phrase(rules) if isinstance(rules, str) else rules
    return [rule.reworded(lambda words: words.replace(RANDOM_PROMPT, prompt)) for rule in parsed]


def _read_or_raise(text: str) -> Reading:
    reading = read_phrase(text)
    if not reading.ok:
        raise PhraseError(text, reading.diagnostics)
    return reading


def _refusal(text: str, start: int, message: str) -> Reading:
    return Reading(text, diagnostics=(Diagnostic("error", start, len(text), message),))


def _unreadable(text: str) -> Iterator[Diagnostic]:
    if match := UNREADABLE.search(text):
        message = f"U+{ord(match[0]):04X} is a control character or an undecodable byte, not text."
        yield Diagnostic("error", *match.span(), message, UNREADABLE.sub("", text))


def _parse(source: Source, clauses: Sequence[Clause]) -> tuple[list[Statement], list[Finding]]:
    statements: list[Statement] = []
    findings: list[Finding] = []
    quote_is_open = False
    active = [clause for clause in clauses if not clause.mute]
    for clause in active:
        findings += find_at_signs(source, clause)
        if clause.is_blank:
            continue
        try:
            statements.append(parse_clause(source, clause))
        except Fault as fault:
            guesses = (guess for guess in fault.guesses if not (quote_is_open and '"' in guess.text))
            edit = next((guess for guess in guesses if _fixes(source, clause, guess)), None)
            quote_is_open |= isinstance(fault, OpenQuote)
            findings.append(Finding("error", fault.span, fault.message, edit))
        else:
            findings += find_warnings(source, statements[-1])
    if all(clause.is_blank for clause in active):
        findings.append(_no_rules(source, [clause for clause in clauses if clause.mute and not clause.is_blank]))
    return statements, [*findings, *check_weights(source, statements)]


def _no_rules(source: Source, muted: Sequence[Clause]) -> Finding:
    if not muted:
        return Finding("error", (0, len(source.text)), "The phrase has no rules. One looks like cat=dog.")
    unmutings = ((clause, Edit(clause.mute)) for clause in muted if clause.mute)
    edit = next((edit for clause, edit in unmutings if _fixes(source, clause, edit)), None)
    return Finding("error", muted[0].span, "Every rule is muted by the // before it.", edit)


def _fixes(source: Source, clause: Clause, edit: Edit) -> bool:
    """Whether the clause parses after the edit. Only the clause is read again, so the time stays linear."""
    fixed = Source(source[clause.span[0], edit.span[0]] + edit.text + source[edit.span[1], clause.span[1]])
    parts = list(Scanner(fixed, (0, len(fixed.text))))
    try:
        return bool([parse_clause(fixed, part) for part in parts]) and not any(part.mute for part in parts)
    except Fault:
        return False
