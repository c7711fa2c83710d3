"""Guesses at what a faulty rule was meant to be. The reader tries each, and offers the first that parses."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from engine.language.diagnostics import Edit
from engine.language.numerals import is_number
from engine.language.scanner import Clause, Operator, Option, Words
from engine.language.source import Source, Span
from engine.language.syntax import operators_in, spell

OPTION_NAMES = ("alpha", "guidance", "mode", "keep", "anchor", "eta")

# Of several operators the earliest here is the likeliest to be meant: `#` and `%` are common in text.
_LIKELIHOOD = ("++", "--", ";", "=", "~", "^", "%", "#")
_NEAR_OPERATORS = [
    (re.compile(pattern), fixed)
    for pattern, fixed in (
        (r'\A["«\'](.+)["«\']\Z', r"\1"),  # "cat++"
        (r"\A(\+\+|--|—) *+(.+)", r"\2\1"),  # ++cat
        (r"(?:\+ )?\+\Z", "++"),  # cat+
        (r"(?:- |—)?-\Z", "--"),  # cat-
        (r"(\+\+|--|—) *+([\d.]++)\Z", r"\1:\2"),  # cat++0.5
        (r"(\+\+|--|—)[.,;]\Z", r"\1"),  # cat++,
        (r"->|—>|→", "="),  # cat->dog
        (r"(?<=\d)%(?=\w)", " %"),  # apollo 11%moon
    )
]
_WEIGHT_THEN_WORDS = re.compile(r"(-*+[\d.]++)[,;]? ++")
_WEIGHT_THEN_OPERATOR = re.compile(r"(-*+[\d.]++) *+(\+\+|--|—)")
_NAME_THEN_VALUE = re.compile(rf"({'|'.join(OPTION_NAMES)}) *+(.+)", re.IGNORECASE)


def closest(word: str, choices: Iterable[str]) -> list[str]:
    """The choice that `word` is a typo or a short form of, as a list of none or one."""
    known = list(choices)
    return get_close_matches(word[:20], known, n=1) or [name for name in known if word and name.startswith(word)][:1]


def is_recognized(option: Option) -> bool:
    return is_number(option.value) if option.name is None else option.name in OPTION_NAMES


def add_operator(source: Source, clause: Clause) -> Iterator[Edit]:
    """Fixes an operator that was nearly typed."""
    head = source[clause.head]
    for pattern, fixed in _NEAR_OPERATORS:
        if (guess := pattern.sub(fixed, head, count=1)) != head:
            yield Edit(clause.head, guess)


def keep_one_operator(source: Source, clause: Clause) -> Iterator[Edit]:
    """Undoubles `a==b`, splits the chain `a=b=c`, or makes text of the operators that look like text."""
    first, second = clause.operators[:2]
    middle = clause.sides[1]
    if not middle.text and first.symbol == second.symbol:
        yield Edit(second.span)
    if middle.text and first.symbol in ("=", "~"):
        yield Edit(middle.span, f"{source[middle.span]}|{source[middle.span]}")
    yield from quote_sides(source, clause, clause.head[1])


def fix_colon(source: Source, clause: Clause) -> Iterator[Edit]:
    """Moves the weight in `cat:0.5++`, or makes text of every colon up to the last that starts no known option."""
    last = next(option for option in reversed(clause.options) if not is_recognized(option))
    match = _WEIGHT_THEN_OPERATOR.fullmatch(last.value.text)
    if match and not clause.operators and not clause.sides[0].text[-1:].isdecimal():
        yield Edit(last.span, f"{match[2]}:{match[1]}")
    yield from quote_sides(source, clause, last.span[1])


def fix_bare_option(option: Option) -> Iterator[Edit]:
    """Adds the `=` that `:guidance 2` lacks, or the `|` that `:0.5 dog--` does."""
    text, span = option.value.text, option.value.span
    if match := _NAME_THEN_VALUE.fullmatch(text):
        yield Edit(span, f"{match[1]}={match[2]}")
    if match := _WEIGHT_THEN_WORDS.match(text):
        yield Edit(span, f"{match[1]}|{text[match.end() :]}")


def quote_sides(source: Source, clause: Clause, end: int) -> Iterator[Edit]:
    """Reads the clause up to `end` as one operator between two quoted sides."""
    start, head_end = clause.head
    found = [*clause.operators, *map(Operator.of, operators_in(source.shape, head_end, end))]
    usable = [operator for operator in found if operator.symbol not in ("++", "--") or operator.span[1] == end]
    if usable:
        symbol, (left_end, right_start) = min(usable, key=lambda operator: _LIKELIHOOD.index(operator.symbol))
        left = _as_side(source, clause.sides, (start, left_end), before="" if symbol == ";" else symbol)
        yield Edit((start, end), left + symbol + _as_side(source, clause.sides, (right_start, end)))


def remove_rule(source: Source, clause: Clause) -> Edit:
    """Takes out a rule and one separator beside it."""
    start, end = clause.span
    if following := re.compile(r" *+[|\n][ \n]*+").match(source.shape, end):
        return Edit((start, following.end()))
    while start and source.shape[start - 1] in " |\n":
        start -= 1
    return Edit((start, end))


def _as_side(source: Source, sides: list[Words], span: Span, before: str = "") -> str:
    text = source[span].strip()
    already_quoted = any(side.quoted and source[side.span] == text for side in sides)
    return text if already_quoted else spell(text, before=before)
