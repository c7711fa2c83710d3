"""The verdict on a finished run."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from engine.evaluation.evaluator import Evaluator
from engine.evaluation.relations import Relations
from engine.evaluation.search import DamageSearch
from engine.language import Op, Rule
from engine.models import edits_unknown_words
from engine.objective import compile_rule, content_words, is_local
from engine.recipe import Recipe
from engine.runs import REJECTED, Ending, VerdictEvent
from engine.thresholds import INTACT_RATIO, MISSED, UNJUDGEABLE_NOISE, VISIBLE
from engine.verdict import Affected, Effect, Report, Verdict, quoted, tidy
from engine.verdict.judge import Judge
from engine.verdict.probe import Measurement

SOLO_TRIALS = 2  # each may cost as much as one rule's share of the run


@dataclass(frozen=True)
class TrainingSummary:
    """What the verdict needs to know of the training."""

    steps: int
    kept_step: int
    ending: Ending | None
    lr: float
    error_ratio: float  # of unrelated prompts, at the last probe
    was_ever_intact: bool  # if not, the adapter is the last one
    has_rejected: bool  # the collapse check refused the last adapter, and an earlier one was kept
    is_searched: bool  # the kept adapter has had the search for damage
    is_fp32: bool


@dataclass(frozen=True)
class FinalReport:
    report: Report
    summary: TrainingSummary
    reached: float  # the share of its distance that the least advanced rule covered
    damage: float  # how far the worst bystander or pin moved, plus 1 or more for each sign of collapse
    scores: dict[str, list[float]]  # each `;` prompt's, frozen and trained
    noise_floor: float  # the `moved` that rounding alone gives

    def to_event(self, more_notes: Sequence[str] = ()) -> VerdictEvent:
        report = self.report
        return {
            "event": "verdict",
            "verdict": report.verdict,
            "notes": [*report.notes, *more_notes],
            "points": {prompt: point.to_json() for prompt, point in report.points.items()},
            "checked": report.checked,
            "affected": [each.to_json() for each in report.affected],
            "axes": list(report.axes),
            "ending": self.summary.ending,
            "kept_step": self.summary.kept_step,
            "reached": tidy(self.reached),
            "damage": tidy(self.damage),
            "scores": self.scores,
            "noise_floor": tidy(self.noise_floor),
        }


def find_affected(search: DamageSearch, rules: Sequence[Rule], summary: TrainingSummary) -> list[Affected]:
    """Under a phrase that moves everything, no move is damage."""
    # Training has held the prompts examined so far, which says little of the rest.
    moved = search.moved() if summary.is_searched else search.extend(is_local=False)
    return search.affected(moved, search.damaged(moved, is_final=True) if is_local(rules) else ())


def make_report(
    recipe: Recipe,
    evaluator: Evaluator,
    search: DamageSearch,
    summary: TrainingSummary,
    affected: Sequence[Affected],
    train_alone: Callable[[int], Measurement],
) -> FinalReport:
    """`train_alone` measures an adapter for one rule by itself, given its index, to tell a conflict from a miss."""
    probe, trials = evaluator.probe, count()
    outcome, rewards = evaluator.measure(), evaluator.reward_scores()
    # Any reward is hacked in the end. That is a fault only if nothing was won while the pictures were intact.
    only_hacked = summary.ending is Ending.REWARD_HACKING and any(each.remaining > MISSED for each in rewards.values())
    has_collapsed = only_hacked or summary.error_ratio > INTACT_RATIO or not summary.was_ever_intact
    alarms = {collapse_note(probe.typed_rules, summary): 1.0} if has_collapsed else {}
    alarms.update(evaluator.damage(outcome))
    alarms.update(dict.fromkeys([*_not_following(search.relations, outcome), *_too_faint(evaluator)], 0.0))
    damaged = {each.prompt: each.moved for each in affected if each.kind is Effect.DAMAGED}
    watch = [*recipe.watch, *(rule.anchor for rule in probe.rules if rule.anchor)]
    judge = Judge(
        probe, watch, outcome, content_words, lambda i: train_alone(i) if next(trials) < SOLO_TRIALS else None, damaged
    )
    judgement = judge.decide(list(alarms))
    is_unreadable = judgement.verdict is Verdict.RIGHT and edits_unknown_words(recipe)
    verdict = Verdict.NEEDS_HELP if is_unreadable else judgement.verdict

    scores = {probe.rules[index].a: [tidy(each.frozen), tidy(each.trained)] for index, each in rewards.items()}
    notes = [*judgement.notes, *(f'the score of "{p}" went from {a:.3f} to {b:.3f}' for p, (a, b) in scores.items())]
    if named := [p for p in judgement.strays if p in recipe.watch and search.relations.mentioned(p)]:
        notes.append(f"{quoted(named[0])} is watched, but names what is edited: if it should change, put it in follow")
    if verdict is not Verdict.NO_OP:
        notes.append(_search_note(len(search.held()), len(damaged), is_local(probe.typed_rules)))
    notes += _training_notes(summary)

    # Whatever the verdict holds against the phrase is damage.
    strays = [Affected(prompt, judge.moved(prompt), Effect.DAMAGED) for prompt in judgement.strays]
    listed = [*strays, *(each for each in affected if each.prompt not in judgement.strays)]
    left = [share for rule, share in zip(probe.rules, outcome.remaining, strict=True) if share and not rule.assists]
    return FinalReport(
        Report(
            recipe.model.id,
            verdict,
            notes,
            outcome.points,
            probe.axes,
            checked=search.checked,
            affected=listed,
            trouble=judgement.trouble,
        ),
        summary,
        reached=0.0 if verdict is Verdict.NO_OP else max(0.0, 1 - max(left, default=0.0)),
        damage=sum(alarms.values()) + max(map(judge.moved, (*judge.pinned, *judge.bystanders)), default=0.0),
        scores=scores,
        noise_floor=probe.floor / probe.unit,
    )


def collapse_note(rules: Sequence[Rule], summary: TrainingSummary) -> str:
    """Says what was seen, and names the likeliest cause: the rules that move everything, or else all that move any."""
    if summary.ending is Ending.REWARD_HACKING:
        rewards = ", ".join([f"`{rule}`" for rule in rules if rule.op is Op.REWARD][:4])
        advice = f"try another scorer, or a learning rate below {summary.lr:g}"
        return f"{rewards} only exploits its scorer: its pictures broke down by step {summary.steps}; {advice}"
    movers = [rule for rule in rules if rule.alpha and not compile_rule(rule)[0].is_pin]
    sweeping = [rule for rule in movers if rule.op in (Op.EXAGGERATE, Op.ORTHOGONAL) or not rule.a]
    suspects = ", ".join([f"`{rule}`" for rule in sweeping or movers or rules][:4])
    ratio = summary.error_ratio
    seen = f" (their denoising error is {ratio:.1f}× the usual)" if math.isfinite(ratio) else ""
    advice = f"lower the learning rate ({summary.lr:g}) or the guidance, or pin `{{random_prompt}}#{{random_prompt}}`"
    return f"unrelated prompts broke down by step {summary.steps} under {suspects}{seen}: {advice}"


def _not_following(relations: Relations, outcome: Measurement) -> Iterator[str]:
    for prompt, edited in relations.followed.items():
        if (moved := outcome.points[prompt].moved) < min(VISIBLE, outcome.points[edited].moved / 2):
            yield f"{quoted(prompt)} should follow, but moved only {moved:.2f}: give it a rule of its own"


def _too_faint(evaluator: Evaluator) -> Iterator[str]:
    for index, share in evaluator.noise_shares.items():
        if share > UNJUDGEABLE_NOISE:
            rule = evaluator.probe.typed_rules[index]
            cause = f"`{rule}` is too faint to judge: rounding alone is {min(share, 1):.0%} of the edit"
            yield f"{cause}; use stronger words, or a card with room for the model in fp32, unquantised"


def _search_note(suspects: int, damaged: int, is_held: bool) -> str:
    if not is_held:
        return "this phrase is meant to move every prompt, so none is held"
    at_risk = f"the {suspects} prompts most at risk"
    return f"damage was found in {damaged} of {at_risk}" if damaged else f"no damage was found in {at_risk}"


def _training_notes(summary: TrainingSummary) -> Iterator[str]:
    if summary.is_fp32:
        yield "the edit is faint beside the rounding of 16 bits, so it was trained and judged in fp32"
    if summary.kept_step != summary.steps:
        yield f"the adapter is that of step {summary.kept_step}, as later ones were worse"
    if summary.has_rejected:
        yield f"the adapter of step {summary.steps} failed the collapse check, and is saved as {REJECTED}"
    if not summary.was_ever_intact:
        yield "no adapter passed the collapse check, so the LoRA is the last one: look at its pictures"
