"""What a field's training did to the prompts that no rule trains."""

from collections.abc import Collection, Mapping, Sequence

from engine.language import Rule
from engine.objective import compile_rule
from engine.thresholds import STILL
from engine.verdict import Affected, Effect, Point


def affected(
    rules: Sequence[Rule], points: Mapping[str, Point], strays: Collection[str], follow: Collection[str]
) -> list[Affected]:
    """Those that moved, worst first. `strays` are the prompts that the verdict holds against the phrase."""
    trained = {term.prompt for rule in rules if rule.alpha for term in compile_rule(rule) if not term.is_pin}
    kinds = dict.fromkeys(follow, Effect.FOLLOWS) | dict.fromkeys(strays, Effect.DAMAGED)
    found = (
        Affected(prompt, point.moved, kinds.get(prompt, Effect.CHANGED))
        for prompt, point in points.items()
        if point.moved >= STILL and (prompt in strays or prompt not in trained)
    )
    return sorted(found, key=lambda each: (list(Effect).index(each.kind), -each.moved))
