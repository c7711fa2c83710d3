"""From measurements to a verdict, with the notes that give its reasons."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field

from engine.language import Op, Rule
from engine.objective import compile_rule
from engine.thresholds import MISSED, STILL, VISIBLE
from engine.verdict.probe import Measurement, Probe
from engine.verdict.report import Verdict, quoted

MOST_NOTES = 4  # of one kind


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    notes: list[str]
    trouble: float = 0.0  # as in `Report`
    rivals: list[Rule] = field(default_factory=list)  # the rules in a conflict
    strays: list[str] = field(default_factory=list)  # the bystanders and pinned prompts at fault, worst first


class Judge:
    """Judges one measured outcome of a probe's rules.

    `features` gives what makes prompts related: their words, or a field's axes. `alone` trains one rule by itself,
    given its index, and measures that; it is asked only about rules that missed, and may decline with None.
    `found` has the damaged prompts that a search of a real model found, and how far they moved. With it, no spelling
    excuses a watched prompt.
    """

    def __init__(
        self,
        probe: Probe,
        watch: Sequence[str],
        outcome: Measurement,
        features: Callable[[str], Set[object]],
        alone: Callable[[int], Measurement | None],
        found: Mapping[str, float] | None = None,
    ) -> None:
        self.found = found or {}
        self.outcome, self.features, self.alone = outcome, features, alone
        self.rules = rules = probe.rules
        self.typed = probe.typed_rules
        terms = [term for rule in rules if rule.alpha for term in compile_rule(rule)]
        self.trained = {term.prompt for term in terms if not term.is_pin}
        self.pinned = list(dict.fromkeys(term.prompt for term in terms if term.is_pin))
        self.watch = watch
        touched = {feature for prompt in self.trained for feature in features(prompt)}
        self.bystanders = [
            prompt
            for prompt in dict.fromkeys([*watch, "", *self.found])
            if prompt not in self.trained and prompt not in self.pinned
            if found is not None or touched.isdisjoint(features(prompt))
        ]
        self.all_may_move = any(
            rule.alpha > 0 and (rule.op is Op.EXAGGERATE or (rule.op is Op.WRITE and not rule.a)) for rule in rules
        )
        left = {index: share or 0 for index, share in enumerate(outcome.remaining) if not rules[index].assists}
        missed = (index for index in left if _misses(left[index]) and not _is_past_concept(rules[index], left[index]))
        self.missed = sorted(missed, key=lambda index: -left[index])

    def decide(self, alarms: Sequence[str] = ()) -> Judgement:
        """`alarms` are faults that the caller found by other means."""
        if not alarms and all(point.moved < STILL for point in self.outcome.points.values()):
            return Judgement(Verdict.NO_OP, _few(map(self._why_idle, range(len(self.rules)))))
        drift = list(self._drift())
        swelling = list(self._swelling())
        faults = [*_few(alarms), *_few(self._drifted_pins()), *_few(swelling), *([] if self.all_may_move else drift)]
        remarks = drift if self.all_may_move else list(self._kin())
        watched = self.pinned if self.all_may_move else [*self.pinned, *self.bystanders]
        strays = sorted((prompt for prompt in watched if self._has_strayed(prompt)), key=self.moved, reverse=True)
        trouble = sum(map(self.moved, strays)) + sum(self.outcome.remaining[index] or 0 for index in self.missed)
        trouble += len(alarms) + len(swelling)
        if not alarms and (rivals := self._rivals()):
            loser, *others = (f"`{rule}`" for rule in rivals)
            fight = f"{loser} reaches its target alone, but here it fights {_listed(others)}"
            return Judgement(Verdict.CONFLICT, [fight, *faults, *remarks], trouble, rivals, strays)
        if faults := [*faults, *_few(map(self._shortfall, self.missed))]:
            return Judgement(Verdict.NEEDS_HELP, [*faults, *remarks], trouble, strays=strays)
        return Judgement(Verdict.RIGHT, [*_few(self._successes()), *remarks])

    def moved(self, prompt: str) -> float:
        point = self.outcome.points.get(prompt)
        return max(point.moved if point else 0.0, self.found.get(prompt, 0.0))

    def _has_strayed(self, prompt: str) -> bool:
        return prompt in self.found or self.moved(prompt) > VISIBLE

    def _rivals(self) -> list[Rule]:
        """A rule that misses only in company, and then the rules that its own way would upset."""
        active = [index for index, rule in enumerate(self.rules) if rule.alpha]
        for index in self.missed if len(active) > 1 else []:
            solo = self.alone(index)
            if solo is None or _misses(solo.remaining[index]):
                continue
            others = [other for other in active if other != index]
            upset = [other for other in others if self._is_upset(other, solo)]
            return [self.typed[rival] for rival in (index, *(upset or others))]
        # A pin holds alone, so one that drifts where another rule pulls on its very prompt has lost a fight too.
        for prompt in (p for p in self.pinned if p in self.trained and self._has_strayed(p)):
            terms = {
                index: [term for term in compile_rule(self.rules[index]) if term.prompt == prompt] for index in active
            }
            return [
                self.typed[i] for i in sorted((i for i in active if terms[i]), key=lambda i: not terms[i][0].is_pin)
            ]
        return []

    def _is_upset(self, index: int, solo: Measurement) -> bool:
        return any(
            solo.points[term.prompt].moved > VISIBLE and (term.is_pin or _misses(solo.remaining[index]))
            for term in compile_rule(self.rules[index])
        )

    def _why_idle(self, index: int) -> str:
        rule, remaining = self.typed[index], self.outcome.remaining[index]
        if not rule.alpha:
            return f"`{rule}` has no weight"
        if remaining is None:
            return f"`{rule}` only holds a prompt still, and nothing pulls on it"
        return f"`{rule}` moved nothing" if _misses(remaining) else f"`{rule}` asks for what is already so"

    def _shortfall(self, index: int) -> str:
        if self.typed[index].op is Op.REWARD:
            return f"`{self.typed[index]}` gains little: its scorer likes the frozen pictures about as well"
        left = self.outcome.remaining[index] or 0
        gap = "and ends further from it than it began" if left > 1.05 else f"with {left:.0%} of the distance remaining"
        return f"`{self.typed[index]}` misses its target, {gap}"

    def _drifted_pins(self) -> Iterator[str]:
        for prompt in self.pinned:
            if self.moved(prompt) > VISIBLE:
                yield f"{quoted(prompt)} is pinned but moved {self.moved(prompt):.2f}: give its pin more weight"

    def _drift(self) -> Iterator[str]:
        drifted = sorted(filter(self._has_strayed, self.bystanders), key=self.moved, reverse=True)
        if drifted:
            names = _listed([f"{quoted(prompt)} ({self.moved(prompt):.2f})" for prompt in drifted])
            yield f"{names} moved " + (
                "too, as `++` and `=b` move everything" if self.all_may_move else "but should have stayed"
            )

    def _kin(self) -> Iterator[str]:
        spoken_for = {*self.trained, *self.pinned, *self.bystanders}
        kin = [p for p in dict.fromkeys(self.watch) if p not in spoken_for and self.moved(p) > VISIBLE]
        if kin:
            names = _listed([f"{quoted(prompt)} ({self.moved(prompt):.2f})" for prompt in kin])
            yield f"{names} went along, being related to a trained prompt"

    def _swelling(self) -> Iterator[str]:
        asked: dict[object, float] = {}
        for prompt, length in self.outcome.asked.items():
            for feature in {prompt, *self.features(prompt)}:
                asked[feature] = max(length, asked.get(feature, 0.0))
        for prompt, (before, after) in self.outcome.lengths.items():
            expected = max(before, *(asked.get(feature, 0.0) for feature in {prompt, *self.features(prompt)}))
            excused = prompt in self.bystanders or (self.all_may_move and prompt not in self.trained)
            # A faint direction doubles easily, so the growth must also be large enough to see.
            if before > STILL and after > 2 * expected and after - before > VISIBLE and not excused:
                yield f"{quoted(prompt)} grew {after / before:.1f}× stronger, which no rule asks for"

    def _successes(self) -> Iterator[str]:
        pairs = zip(self.typed, self.outcome.remaining, strict=True)
        movers = [(rule, left) for rule, left in pairs if left is not None and not rule.assists]
        if len(movers) > 2:  # a note for each would crowd out those that matter
            yield f"all {len(movers)} rules that move something reached their targets"
        else:
            for rule, left in movers:
                reward = "won over its scorer" if rule.alpha > 0 else "lowered its score"
                came = f"covered {1 - left:.0%} of the distance to its target, enough to show the concept"
                yield f"`{rule}` " + (
                    reward if rule.op is Op.REWARD else came if _misses(left) else "reached its target"
                )
        if self.pinned:
            yield f"{_listed([quoted(prompt) for prompt in self.pinned])} held"


def _misses(remaining: float | None) -> bool:
    return remaining is not None and remaining > MISSED


def _is_past_concept(rule: Rule, remaining: float) -> bool:
    """`++` asks for several times its concept. Pictures show it once they have had the whole of it."""
    return rule.op is Op.EXAGGERATE and (1 - remaining) * min(rule.guidance, 3) >= 1


def _few(notes: Iterable[str]) -> list[str]:
    distinct = list(dict.fromkeys(notes))
    extra = len(distinct) - MOST_NOTES
    return distinct if extra <= 1 else [*distinct[:MOST_NOTES], f"… and {extra} more like these"]


def _listed(names: Sequence[str]) -> str:
    extra = len(names) - MOST_NOTES
    return ", ".join(names[:MOST_NOTES]) + (f" and {extra} more" if extra > 0 else "")
