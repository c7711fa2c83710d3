"""Turns one clause into rules, or raises the fault that prevents it."""

import math
from dataclasses import dataclass

from engine.language import fixes
from engine.language.diagnostics import Edit, Fault
from engine.language.options import COLON_IN_TEXT, find_option, read_options, refuse_open_quote
from engine.language.rule import SYMBOLS, Op, Rule
from engine.language.scanner import Clause
from engine.language.source import Source
from engine.language.syntax import operators_in, spell_number

SWAP = "~"
_SWAP_WEIGHT = 0.1
_OPS = {symbol: op for op, symbol in SYMBOLS.items()}


@dataclass(frozen=True, slots=True)
class Statement:
    """A typed rule that parsed. It stands for one rule, or three if it is a swap."""

    clause: Clause
    rules: tuple[Rule, ...]
    typed_weight: float | None

    @property
    def is_swap(self) -> bool:
        return self.clause.operators[0].symbol == SWAP

    @property
    def default_weight(self) -> float:
        return _SWAP_WEIGHT if self.is_swap else 1.0

    @property
    def weight(self) -> float:
        return self.default_weight if self.typed_weight is None else self.typed_weight


def parse_clause(source: Source, clause: Clause) -> Statement:
    _check_one_operator(source, clause)
    symbol = clause.operators[0].symbol
    a, b = _sides(source, clause)
    options = read_options(source, clause)
    weight = float(options.pop("alpha")) if "alpha" in options else None
    span = source.locate(clause.span)
    if symbol != SWAP:
        return Statement(clause, (Rule(_OPS[symbol], a, b, 1.0 if weight is None else weight, options, span),), weight)
    scale = _SWAP_WEIGHT if weight is None else _checked_scale(clause, weight)
    rules = (
        Rule(Op.EXAGGERATE, b, "", 2 * scale, span=span, assists=True),
        Rule(Op.WRITE, a, b, 4 * scale, span=span),
        Rule(Op.ORTHOGONAL, b, a, -scale, span=span, assists=True),
    )
    return Statement(clause, rules, weight)


def _check_one_operator(source: Source, clause: Clause) -> None:
    # An open quote comes first: the operators inside it may have been meant as text.
    close_late = [Edit((operator.span[0],) * 2, '"') for operator in clause.operators[-1:]]
    for side in clause.sides:
        refuse_open_quote(source, side, *close_late, Edit((clause.span[1],) * 2, '"'))
    if len(clause.operators) > 1:
        first, second = (operator.symbol for operator in clause.operators[:2])
        message = f"This rule has two operators, {first} and {second}. Part rules with |, and put text in quotes."
        raise Fault(clause.head, message, *fixes.keep_one_operator(source, clause))
    if clause.operators:
        return
    for option in clause.options:
        if not fixes.is_recognized(option) and any(operators_in(source.shape, *option.span)):
            raise Fault(clause.span, COLON_IN_TEXT, *fixes.fix_colon(source, clause))
    message = "This rule has no operator. End it with ++ or --, or join two prompts with =, #, % or ~."
    raise Fault(clause.span, message, *fixes.add_operator(source, clause))


def _sides(source: Source, clause: Clause) -> tuple[str, str]:
    """The rule's `a` and `b`."""
    symbol = clause.operators[0].symbol
    left, right = clause.sides
    if symbol == "=" and left.text and not right.text:
        if not right.quoted:
            return "", left.text
        message = "A side is missing: = needs a prompt after it. To empty a prompt, erase it."
        raise Fault(clause.head, message, Edit(clause.head, f"{source[left.span]}--"))
    lacks_left = not left.text and symbol not in ("#", "=", ";")
    lacks_right = not right.text and symbol not in ("#", "++", "--")
    if lacks_left or lacks_right:
        place = "on each side of" if lacks_left and lacks_right else "before" if lacks_left else "after"
        raise Fault(clause.head, f"A side is missing: {symbol} needs a prompt {place} it.")
    return (right.text, "") if symbol == ";" else (left.text, right.text)


def _checked_scale(clause: Clause, scale: float) -> float:
    option = find_option(clause, "alpha")
    if scale <= 0:
        guesses = Edit(option.value.span, spell_number(abs(scale))), Edit(option.span)
        raise Fault(option.value.span, "The weight λ of a swap must be positive.", *guesses)
    if not math.isfinite(4 * scale):
        raise Fault(option.value.span, "λ is too large: the swap's weight 4λ is not finite.", Edit(option.span))
    return scale
