"""Checks the weights of a phrase: those that do nothing, and those that leave the loss without a floor."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from engine.language.diagnostics import Edit, Finding, excerpt
from engine.language.fixes import remove_rule
from engine.language.options import find_option
from engine.language.parser import Statement
from engine.language.rule import Op, Rule
from engine.language.source import Source

_PIXEL_HOLD = 20  # `a^b` holds `b` at this multiple of its weight


def check_weights(source: Source, statements: Sequence[Statement]) -> Iterator[Finding]:
    balance: defaultdict[str, float] = defaultdict(float)
    for statement in statements:
        for rule in statement.rules:
            for prompt, weight in _pulls(rule):
                balance[prompt] += weight
    anything_trains = any(statement.weight for statement in statements)
    for statement in statements:
        if statement.weight > 0:
            continue
        option = find_option(statement.clause, "alpha")
        span, removal = option.value.span, remove_rule(source, statement.clause)
        pulled = [prompt for prompt, _ in _pulls(statement.rules[0])]
        # The margin keeps 0.1 + 0.2 from outweighing 0.3.
        unbounded = [prompt for prompt in pulled if balance[prompt] <= -1e-9 * statement.weight]
        if statement.weight == 0:
            edit = removal if anything_trains else Edit(option.value.span, "1.0")
            yield Finding("warning", span, "A rule with weight 0 does nothing.", edit)
        elif unbounded:
            prompt = f'"{excerpt(unbounded[0])}"' if unbounded[0] else "the empty prompt"
            message = f"With a negative weight this loss has no floor, and no positive rules on {prompt} outweigh it."
            yield Finding("error", span, message, Edit(span, repr(-statement.weight)))
        elif pulled:
            message = "A negative weight pushes away from the target; only the positive rules on this prompt bound it."
            yield Finding("warning", span, message, removal)


def _pulls(rule: Rule) -> Iterator[tuple[str, float]]:
    """The prompts that a rule pulls towards a target, each with its share in that prompt's balance."""
    if rule.op in (Op.ORTHOGONAL, Op.REWARD):
        return
    # A hinge or a picture loss grows too slowly to bound a negative squared error, so it counts only against.
    grows_slowly = rule.op == Op.PIXEL or rule.mode == "gem"
    yield rule.a, min(rule.alpha, 0) if grows_slowly else rule.alpha
    if rule.op == Op.PIXEL:
        yield rule.b, _PIXEL_HOLD * rule.alpha
    if rule.keep:
        yield rule.keep, rule.alpha
