"""The verdict on a finished fitting."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice
from typing import Any

from engine.evaluation.rounding import LOST
from engine.language import Op
from engine.objective.prompts import content_words
from engine.objective.terms import compile_rule
from engine.training.fitting import Fitting
from engine.training.preflight import edits_unknown_words
from engine.training.stopping import PROBE_EVERY, Ending
from engine.verdict.gauge import MISSED, REACHED
from engine.verdict.judge import VISIBLE, Judge
from engine.verdict.probe import Measurement
from engine.verdict.report import Affected, Effect, Report, Verdict, quoted, tidy

SOLO_TRIALS = 2  # each may cost as much as one rule's share of the run


@dataclass(frozen=True)
class Ruling:
    report: Report
    ending: Ending | None
    kept_step: int
    reached: float  # the share of its way that the least advanced rule came
    damage: float  # how far the worst bystander or pin moved, plus 1 or more for each sign of a breakdown
    scores: dict[str, list[float]]  # each `;` prompt's, frozen and trained
    noise_floor: float  # the `moved` that rounding alone gives

    def to_json(self) -> dict[str, Any]:
        report = self.report.to_json()
        figures = {
            "reached": tidy(self.reached),
            "damage": tidy(self.damage),
            "scores": self.scores,
            "noise_floor": tidy(self.noise_floor),
        }
        findings = {key: report[key] for key in ("verdict", "notes", "points", "checked", "affected")} | {
            "axes": [*self.report.axes]
        }
        return findings | {"ending": self.ending, "kept_step": self.kept_step} | figures


def find_affected(fitting: Fitting) -> list[Affected]:
    """Of the adapter as it stands. Under a phrase that moves everything, no move is damage."""
    search = fitting.search
    # Training has held the prompts examined so far, which says little of the rest.
    is_tried = fitting.is_local and fitting.stopper.kept_step in (0, 1, fitting.cleared_step)
    moved = search.moved() if is_tried else search.look(is_local=False)
    return search.affected(moved, search.damaged(moved, is_final=True) if fitting.is_local else ())


def judge(fitting: Fitting, affected: Sequence[Affected]) -> Ruling:
    """Trying a rule alone overwrites the adapter in memory, so save and draw first."""
    inspector, probe, trials = fitting.inspector, fitting.probe, count()
    outcome, reviews = inspector.measure(), inspector.reviews()
    # Any reward is gamed in the end. That is a fault only if nothing was won while the pictures were sound.
    only_gamed = fitting.ending is Ending.GAMED and any(review.remaining > MISSED for review in reviews.values())
    alarms = {breakdown(fitting): 1.0} if only_gamed or not fitting.is_sound else {}
    alarms.update(inspector.damage(outcome))
    alone = partial(_alone, fitting)
    alarms.update(_left_behind(fitting, outcome))
    alarms.update(_lost_in_rounding(fitting))
    damaged = {each.prompt: each.moved for each in affected if each.kind is Effect.DAMAGED}
    watch = [*fitting.recipe.watch, *(rule.anchor for rule in probe.rules if rule.anchor)]
    court = Judge(
        probe, watch, outcome, content_words, lambda i: alone(i) if next(trials) < SOLO_TRIALS else None, damaged
    )
    judgement, kept_step = court.decide(list(alarms)), fitting.stopper.kept_step
    scores = {probe.rules[index].a: [tidy(review.frozen), tidy(review.trained)] for index, review in reviews.items()}
    notes = [*judgement.notes, *(f'the score of "{p}" went from {a:.3f} to {b:.3f}' for p, (a, b) in scores.items())]
    if judgement.verdict is Verdict.RIGHT and edits_unknown_words(fitting.recipe):
        judgement = replace(judgement, verdict=Verdict.NEEDS_HELP)
    if named := [p for p in judgement.strays if p in fitting.recipe.watch and fitting.search.relations.mentioned(p)]:
        notes.append(f"{quoted(named[0])} is watched, but names what is edited: if it should change, put it in follow")
    if judgement.verdict is not Verdict.NO_OP:
        notes.append(_searched(fitting, damaged))
    if fitting.is_widened:
        notes.append("the edit is faint beside the rounding of 16 bits, so it was trained and judged in fp32")
    if kept_step != fitting.steps:
        notes.append(f"the adapter is that of step {kept_step}, as later ones were worse")
    left = [share for rule, share in zip(probe.rules, outcome.remaining, strict=True) if share and not rule.assists]
    return Ruling(
        Report(
            fitting.recipe.model.id,
            judgement.verdict,
            notes,
            outcome.points,
            probe.axes,
            checked=fitting.search.checked,
            affected=_with_strays(affected, {prompt: court.moved(prompt) for prompt in judgement.strays}),
            trouble=judgement.trouble,
        ),
        fitting.ending,
        kept_step,
        reached=0.0 if judgement.verdict is Verdict.NO_OP else max(0.0, 1 - max(left, default=0.0)),
        damage=sum(alarms.values()) + max((court.moved(p) for p in (*court.pinned, *court.bystanders)), default=0.0),
        scores=scores,
        noise_floor=probe.floor / probe.unit,
    )


def breakdown(fitting: Fitting) -> str:
    """Names the likeliest cause: the rules that move everything, or else all that move something."""
    if fitting.ending is Ending.GAMED:
        rewards = ", ".join([f"`{rule}`" for rule in fitting.rules if rule.op is Op.REWARD][:4])
        advice = f"try another scorer, or a rate below {fitting.lr:g}"
        return f"{rewards} only games its scorer: its pictures broke down by step {fitting.steps}; {advice}"
    movers = [rule for rule in fitting.rules if rule.alpha and not compile_rule(rule)[0].is_pin]
    sweeping = [rule for rule in movers if rule.op in (Op.EXAGGERATE, Op.ORTHOGONAL) or not rule.a]
    suspects = [f"`{rule}`" for rule in sweeping or movers or fitting.rules]
    advice = f"lower the rate ({fitting.lr:g}) or the guidance, or pin `{{random_prompt}}#{{random_prompt}}`"
    return f"unrelated prompts broke down by step {fitting.steps} under {', '.join(suspects[:4])}: {advice}"


def _left_behind(fitting: Fitting, outcome: Measurement) -> Iterator[tuple[str, float]]:
    """A note for each prompt that should have followed the edit, and did not."""
    for prompt, edited in fitting.search.relations.followed.items():
        if (moved := outcome.points[prompt].moved) < min(VISIBLE, outcome.points[edited].moved / 2):
            yield f"{quoted(prompt)} should follow, but moved only {moved:.2f}: give it a rule of its own", 0.0


def _lost_in_rounding(fitting: Fitting) -> Iterator[tuple[str, float]]:
    for index, share in fitting.probe.gauge.faintness.items():
        if share > LOST:
            cause = f"`{fitting.rules[index]}` is too faint to judge: rounding alone is {min(share, 1):.0%} of its way"
            yield f"{cause}; use stronger words, or a card with room for the model in fp32, unquantised", 0.0


def _searched(fitting: Fitting, damaged: Collection[str]) -> str:
    suspects = f"{len(fitting.search.held())} prompts likeliest to suffer"
    if not fitting.is_local:
        return "this phrase is meant to move every prompt, so none is held"
    return f"{len(damaged)} of the {suspects} did" if damaged else f"all {suspects} held"


def _with_strays(affected: Sequence[Affected], strays: Mapping[str, float]) -> list[Affected]:
    """Whatever the verdict holds against the phrase is damage."""
    damaged = [Affected(prompt, moved, Effect.DAMAGED) for prompt, moved in strays.items()]
    return [*damaged, *(each for each in affected if each.prompt not in strays)]


def _alone(fitting: Fitting, index: int) -> Measurement:
    """Train one rule by itself, for no longer than the run took."""
    for step, _ in enumerate(islice(fitting.train_alone(fitting.rules[index]), fitting.steps)):
        if step % PROBE_EVERY == 0 and (fitting.inspector.measure().remaining[index] or 0) <= REACHED:
            break
    return fitting.inspector.measure()
