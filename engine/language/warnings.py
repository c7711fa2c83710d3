"""Warnings for rules that parse, but probably do not say what was meant."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from engine.language.diagnostics import Edit, Finding, excerpt
from engine.language.fixes import remove_rule
from engine.language.options import find_option
from engine.language.parser import Statement
from engine.language.rule import PROMPT_OPTIONS, RANDOM_PROMPT, Op
from engine.language.scanner import Clause, Words
from engine.language.source import Source, shape_of
from engine.language.syntax import spell

_PLACEHOLDER_LIKE = re.compile(
    r"\A(?i:random[ -]?prompt)\Z"
    r"|(?<![$])\$?[{｛]{1,3}(?P<braced>[^{}｛｝]{6,20})[}｝]{1,3}"
    r"|[{｛(\[<]?(?i:random_prompt)[}｝)\]>]?"
    r"|[{｛(\[<](?i:random[ -]?prompt)[}｝)\]>]?"
)


def find_at_signs(source: Source, clause: Clause) -> Iterator[Finding]:
    if clause.at_signs:
        edit = remove_rule(source, clause) if clause.is_blank else Edit(clause.at_signs)
        yield Finding("warning", clause.at_signs, "@ has no effect, and is dropped.", edit)


def find_warnings(source: Source, statement: Statement) -> Iterator[Finding]:
    clause, rule = statement.clause, statement.rules[0]
    yield from _one_sided(source, clause)
    yield from _overlong_operator(source, clause)
    for words in (*clause.sides, *(option.value for option in clause.options if option.name in PROMPT_OPTIONS)):
        yield from _near_placeholder(source, words)
    if rule.op == Op.ERASE and rule.anchor and "guidance" in rule.options:
        span = find_option(clause, "guidance").span
        yield Finding("warning", span, "guidance has no effect here, as the anchor is the target.", Edit(span))


def _one_sided(source: Source, clause: Clause) -> Iterator[Finding]:
    symbol, (left, right) = clause.operators[0].symbol, clause.sides
    if symbol not in ("=", "#") or bool(left.text) == bool(right.text):
        return
    prompt = left.text or right.text
    shown, side = excerpt(prompt), spell(prompt)
    if side[-1].isdecimal() and clause.options:
        side = f'"{side}"' if '"' not in side else side  # it may come to stand before a whole-number weight
    if symbol == "#":
        effect = (
            f'pins "{shown}" to the empty prompt, which erases it'
            if left.text
            else f'makes the empty prompt draw "{shown}"'
        )
        message = f"This {effect}. To hold a prompt still, put it on both sides of #."
        yield Finding("warning", clause.head, message, Edit(clause.head, f"{spell(prompt)}#{side}"))
    elif left.text:
        message = f'With nothing after it, = is read the other way round: the empty prompt learns "{shown}".'
        yield Finding("warning", clause.head, message, Edit(clause.head, f"={side}"))


def _overlong_operator(source: Source, clause: Clause) -> Iterator[Finding]:
    """`cat+++` and `cat=>dog` leave a stray sign in the prompt. `C++++` is left in peace."""
    (symbol, (start, end)), (left, right) = clause.operators[0], clause.sides
    shape = shape_of(left.text)
    stray_before = symbol in ("++", "--") and shape[-1:] == symbol[0] and shape[-2:-1].isalnum()
    if stray_before and left.span[1] == start and not left.quoted:
        stray = (start - 1, start)
    elif symbol == "=" and source.shape[end : end + 1] == ">" and len(right.text) > 1:
        stray = (end, end + 1)
    else:
        return
    message = f"This {source[stray]} is read as part of the prompt. Quote the prompt if that is meant."
    yield Finding("warning", stray, message, Edit(stray))


def _near_placeholder(source: Source, words: Words) -> Iterator[Finding]:
    start, end = words.span
    span = (start + 1, end - 1) if words.quoted else words.span
    if (fixed := _PLACEHOLDER_LIKE.sub(_as_placeholder, source[span])) != source[span]:
        message = f"This is nearly {RANDOM_PROMPT}, but only that exact spelling is replaced by a prompt."
        yield Finding("warning", span, message, Edit(span, fixed))


def _as_placeholder(match: re.Match[str]) -> str:
    if match["braced"] is None:
        return RANDOM_PROMPT
    name = match["braced"].strip().lower()
    likeness = SequenceMatcher(None, name, RANDOM_PROMPT[1:-1])
    is_near = name in ("random", "prompt") or (likeness.quick_ratio() >= 0.8 and likeness.ratio() >= 0.8)
    return RANDOM_PROMPT if is_near else match[0]
