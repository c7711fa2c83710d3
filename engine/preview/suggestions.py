"""Suggestions for a phrase. Each is tried on the field, and offered only if it came out better."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from engine.language import RANDOM_PROMPT, Op, Rule, format_rules, read_phrase
from engine.language.editing import separator_of
from engine.objective import compile_rule
from engine.verdict import Report, Suggestion, Verdict, quoted
from engine.verdict.judge import Judgement

MOST_OFFERED = 3
MOST_PINS = 3
HEAVIER = 4
GAIN = 0.7  # under the same verdict, a candidate must leave less than this share of the trouble


@dataclass(frozen=True)
class Candidate:
    reason: str
    drop: Sequence[Rule] = ()
    add: Sequence[Rule] = ()


def suggest(
    phrase: str, rules: Sequence[Rule], judgement: Judgement, compare: Callable[[Sequence[Rule]], tuple[Report, Report]]
) -> list[Suggestion]:
    """Best first. `compare` gives the phrase's own report and that of some suggested rules, on one field."""
    if judgement.verdict is Verdict.RIGHT:
        return []
    better: dict[str, tuple[tuple[int, float], str]] = {}
    for candidate in _candidates(rules, judgement):
        suggested = [*(rule for rule in rules if not _is_among(rule, candidate.drop)), *candidate.add]
        text = _rewritten(phrase, rules, candidate, suggested)
        if text in better or not read_phrase(text).ok:
            continue
        before, after = compare(suggested)
        if _is_better(after, before, gives_up=any(rule.op is not Op.FREEZE for rule in candidate.drop)):
            outcome = "the verdict becomes right" if after.verdict is Verdict.RIGHT else "the faults get smaller"
            better[text] = after.rank, f"{candidate.reason}: {outcome}"
    ranked = sorted(better, key=lambda text: better[text][0])
    return [Suggestion(text, better[text][1]) for text in ranked[:MOST_OFFERED]]


def _is_better(after: Report, before: Report, gives_up: bool) -> bool:
    """Asking for less always leaves less amiss, so a candidate that `gives_up` a rule must earn a better verdict."""
    if after.verdict is before.verdict:
        return not gives_up and after.trouble < GAIN * before.trouble
    return after.rank < before.rank and after.verdict in (Verdict.RIGHT, Verdict.NEEDS_HELP)


def _candidates(rules: Sequence[Rule], judgement: Judgement) -> Iterator[Candidate]:
    # Pins first: of two suggestions that do as well, the one that keeps the edit is offered first.
    for rival in sorted(judgement.rivals[:MOST_OFFERED], key=lambda rule: rule.op is not Op.FREEZE):
        typed = [rule for rule in rules if rule.span == rival.span]
        if rival.assists:
            write = [replace(rule, alpha=1.0) for rule in typed if not rule.assists]
            yield Candidate(f"use `{write[0]}` for the swap, whose parts fight", typed, write)
        elif len(typed) == 1:
            yield Candidate(f"drop `{rival}`, which fights", typed)

    strays = judgement.strays[:MOST_PINS]
    if "" in judgement.strays:
        yield _pinning(rules, [""])
    if strays:
        yield _pinning(rules, strays)

    blends = [rule for rule in rules if rule.op is Op.ORTHOGONAL and rule.alpha < 0 and not rule.assists]
    if blends and RANDOM_PROMPT not in str(blends[0]):
        a, b = blends[0].a, blends[0].b
        mix = Rule(Op.WRITE, a, f"{a} {b}")
        yield Candidate(
            f"blend with `{mix}` instead of `%`", [rule for rule in blends if {rule.a, rule.b} == {a, b}], [mix]
        )


def _pinning(rules: Sequence[Rule], prompts: Sequence[str]) -> Candidate:
    """Pin `prompts`; a pin that is already there, and drifted, gets more weight."""
    old = {
        rule.a: rule for rule in rules if rule.op is Op.FREEZE and compile_rule(rule)[0].is_pin and rule.a in prompts
    }
    heaviest = max(abs(rule.alpha) for rule in rules if not rule.needs_pictures)
    weights = {prompt: max(HEAVIER * old[prompt].alpha if prompt in old else 1.0, heaviest) for prompt in prompts}
    pins = [Rule(Op.FREEZE, prompt, prompt, weight) for prompt, weight in weights.items()]
    return Candidate(f"pin {', '.join(map(quoted, prompts))}" + (" harder" if old else ""), list(old.values()), pins)


def _is_among(rule: Rule, others: Sequence[Rule]) -> bool:
    return any(rule.span == other.span for other in others)


def _rewritten(phrase: str, rules: Sequence[Rule], candidate: Candidate, suggested: Sequence[Rule]) -> str:
    """The suggested phrase, with the rules that stay, and the muted ones, as the user typed them."""
    muted = read_phrase(phrase).muted
    kept = sorted({*muted, *(rule.span for rule in rules if not _is_among(rule, candidate.drop))})
    separator = separator_of(phrase)
    text = separator.join([*(phrase[start:end].strip() for start, end in kept), *map(str, candidate.add)])
    if list(read_phrase(text).rules) == list(suggested):
        return text
    return "\n".join([format_rules(suggested), *(phrase[start:end] for start, end in muted)])
