"""Reads what follows a rule's first colon: the weight and the named options."""

import re
from typing import get_args

from engine.language import fixes
from engine.language.diagnostics import Edit, Fault, OpenQuote, excerpt
from engine.language.numerals import is_number, read_number
from engine.language.rule import PROMPT_OPTIONS, Mode
from engine.language.scanner import Clause, Option, Words
from engine.language.source import Source, shape_of
from engine.language.syntax import operators_in, spell, unpaired_quote

COLON_IN_TEXT = "A colon starts the options, so text with a colon in it needs double quotes."

_MODES = get_args(Mode)
ALLOWED_ON = {"guidance": ("++", "--", "=")} | dict.fromkeys(("mode", "keep", "anchor", "eta"), ("--",))
_LAST_WHOLE_NUMBER = re.compile(r"(?<![A-Za-z\d])(?<!\d[.,])\d++\Z")
_MISTYPED_NUMBER = re.compile(r"[-+—.,\d][-+.,\d_/%e ]*+")


def read_options(source: Source, clause: Clause) -> dict[str, float | str]:
    """The values by name, the weight among them as `alpha`."""
    values: dict[str, float | str] = {}
    before = clause.sides[-1]
    for option in clause.options:
        _refuse_ratio(source, before, option)
        name = _name(source, clause, option)
        if name in values:
            message = "A rule takes one weight, and this is a second." if name == "alpha" else f"{name} is given twice."
            raise Fault(option.span, message, Edit(option.span))
        values[name] = _value(source, name, option)
        before = option.value if name in PROMPT_OPTIONS else Words("", option.span)
    _check_erase_mode(clause, values)
    return values


def find_option(clause: Clause, name: str) -> Option:
    """The option called `name` in a clause that has one."""
    return next(option for option in clause.options if (option.name or "alpha") == name)


def refuse_open_quote(source: Source, words: Words, *guesses: Edit) -> None:
    if words.quoted or (offset := unpaired_quote(shape_of(words.text))) is None:
        return
    start, end = words.span
    mark = (start + offset, start + offset + 1)
    closing = Edit((end, end), '"' if source.shape[mark[0]] == '"' else "»")
    is_stray_closer = offset > 0 and mark[1] == end
    guesses = (Edit(mark), *guesses) if is_stray_closer else (closing, *guesses, Edit(mark))
    raise OpenQuote(words.span, "This has an open quote: one quotation mark lacks its partner.", *guesses)


def _refuse_ratio(source: Source, before: Words, option: Option) -> None:
    if option.name is not None or before.quoted or option.value.quoted or not option.value.text.isdecimal():
        return
    if number := _LAST_WHOLE_NUMBER.search(shape_of(before.text)):
        whole = (before.span[0], option.span[1])
        span = (before.span[0] + number.start(), option.span[1])
        message = (
            f"{excerpt(source[span])} could be a ratio or a weight. "
            f"Quote a ratio with its text; write a weight as {excerpt(option.value.text)}.0."
        )
        raise Fault(span, message, Edit(whole, spell(source[whole])))


def _name(source: Source, clause: Clause, option: Option) -> str:
    if option.name is None:
        if is_number(option.value) or _MISTYPED_NUMBER.fullmatch(shape_of(option.value.text)):
            return "alpha"
        raise _stray_text(source, clause, option)
    if option.name not in fixes.OPTION_NAMES:
        name = {"weight": "alpha", "strength": "guidance"}.get(option.name, option.name)
        renamed = [Edit(option.label, f":{known}=") for known in fixes.closest(name, fixes.OPTION_NAMES)]
        message = f'Unknown option "{excerpt(option.name)}". The options are {", ".join(fixes.OPTION_NAMES)}.'
        raise Fault(option.span, message, *renamed, Edit(option.span))
    symbol = clause.operators[0].symbol
    if symbol not in (allowed := ALLOWED_ON.get(option.name, (symbol,))):
        message = f"The option {option.name} does not apply to {symbol}, only to {', '.join(allowed)}."
        raise Fault(option.span, message, Edit(option.span))
    return option.name


def _stray_text(source: Source, clause: Clause, option: Option) -> Fault:
    """The fault for a colon followed by neither a number nor `name=`."""
    text = option.value.text
    guesses = [Edit(option.value.span, f"mode={text}"), *fixes.fix_bare_option(option)]
    message = f'"{excerpt(text)}" is neither a weight nor an option.'
    if option is clause.options[0] and clause.sides[-1].text:
        return Fault(option.span, f"{message} {COLON_IN_TEXT}", *guesses, *fixes.fix_colon(source, clause))
    before = next((other for other in clause.options if other.span[1] == option.span[0]), None)
    if before and before.name in PROMPT_OPTIONS and not before.value.quoted:
        whole = (before.value.span[0], option.span[1])
        return Fault(option.span, f"{message} {COLON_IN_TEXT}", *guesses, Edit(whole, spell(source[whole])))
    return Fault(option.span, message, *guesses, Edit(option.span))


def _value(source: Source, name: str, option: Option) -> float | str:
    words = option.value
    if not words.text:
        raise Fault(option.span, f"{name}= needs a value.", Edit(option.span))
    if name in PROMPT_OPTIONS:
        refuse_open_quote(source, words)
        if not words.quoted and any(operators_in(source.shape, *words.span)):
            message = f"The {name} prompt holds an operator, which makes two operators. Quote it if it is text."
            raise Fault(words.span, message, Edit(words.span, spell(words.text)))
        return words.text
    if name == "mode":
        mode = shape_of(words.text).lower()
        if mode not in _MODES:
            guesses = [Edit(words.span, known) for known in fixes.closest(mode, _MODES)]
            raise Fault(words.span, f'Unknown mode "{excerpt(mode)}". The modes are {", ".join(_MODES)}.', *guesses)
        return mode
    number = read_number(option)
    if name == "eta" and number < 0:
        raise Fault(words.span, "eta scales a distance, so it cannot be negative.", Edit(words.span, str(-number)))
    return number


def _check_erase_mode(clause: Clause, values: dict[str, float | str]) -> None:
    mode = values.get("mode")
    if mode == "ea" and "keep" not in values:
        span = find_option(clause, "mode").span
        raise Fault(span, "With mode=ea, keep is required: add :keep= and the prompt to protect.", Edit(span))
    for name in ("eta", "anchor"):
        if name in values and mode != "gem":
            start, end = find_option(clause, name).span
            guesses = Edit((start, start), ":mode=gem"), Edit((start, end))
            raise Fault((start, end), f"The option {name} does not apply without mode=gem.", *guesses)
