"""Evaluates a real model's adapter: what remains of each rule, and whether pictures collapse."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from torch import Tensor

from engine.evaluation.collapse import CollapseCheck
from engine.evaluation.probes import FixedLatents
from engine.evaluation.rewards import RewardEvaluator, RewardScore
from engine.evaluation.rounding import noise_floor
from engine.language import RANDOM_PROMPT, Op, Rule
from engine.objective import UNSEEN_TEMPLATES, Row, compile_rule, is_local, probe_terms, unrelated_prompts
from engine.recipe import Recipe
from engine.sampling import Denoiser
from engine.scorers.scorer import Scorer
from engine.thresholds import COLLAPSED_RATIO, DAMAGED_RATIO, INTACT_RATIO, VISIBLE
from engine.verdict import quoted
from engine.verdict.gauge import Progress
from engine.verdict.probe import Measurement, Probe

UNRELATED = 2  # prompts that are always probed
WORST_DAMAGE = 10.0
MOST_DRAWN = 8  # trained prompts whose pictures are checked at the end


@dataclass(frozen=True)
class Evaluation:
    progress: Progress
    error_ratio: float  # of the unrelated prompts' pictures, which are drawn only if they moved
    reward_error_ratio: float  # and of the rewarded prompts' own

    @property
    def is_intact(self) -> bool:
        return max(self.error_ratio, self.reward_error_ratio) <= INTACT_RATIO


def probed_prompts(
    rules: Sequence[Rule], recipe: Recipe, pool: Sequence[str], only_contexts: bool = False
) -> list[str]:
    """So that they can be encoded together, and their trajectories walked together."""
    named = [prompt for rule in rules for prompt in rule.prompts]
    unrelated = unrelated_prompts(pool, named, UNRELATED)
    terms = [term for rule in rules for term in probe_terms(rule, unrelated, UNSEEN_TEMPLATES)]
    prompts = ["", *unrelated, *recipe.watch, *recipe.follow, *named, *(term.context for term in terms)]
    others = () if only_contexts else (prompt for term in terms for prompt in (term.prompt, *term.target))
    return [prompt for prompt in (*prompts, *others) if RANDOM_PROMPT not in prompt]


class Evaluator:
    """Measures the frozen side once, at fixed latents, and compares the adapter with it on request."""

    def __init__(
        self, denoiser: Denoiser, rules: Sequence[Rule], recipe: Recipe, pool: Sequence[str], scorer: Scorer | None
    ) -> None:
        named = [prompt for rule in rules for prompt in rule.prompts]
        self._unrelated = unrelated_prompts(pool, named, UNRELATED)
        self.latents = FixedLatents(denoiser, recipe.train.seed)
        shown = [*recipe.watch, *recipe.follow]
        self.latents.visit(probed_prompts(rules, recipe, pool, only_contexts=True))
        self.trained = self.latents.trained
        self._collapse = CollapseCheck(denoiser, self._unrelated, recipe.train.seed)
        self.probe = Probe(
            rules,
            shown,
            self.latents.frozen,
            landmarks=self._unrelated,
            carriers=self._unrelated,
            templates=UNSEEN_TEMPLATES,
            guidance=denoiser.model.guidance,
            floor=noise_floor(denoiser, self.latents),
        )
        self._rewards = RewardEvaluator(denoiser, self._collapse, scorer, self.probe.rules) if scorer else None
        self._blank = denoiser.model.guidance_prompts("")[0]
        self._is_local = is_local(rules)
        self.noise_shares = self.probe.gauge.noise_shares  # each rule's noise floor, as a share of its edit
        self.asks_nothing = self.probe.gauge.asks_nothing

    def progress(self) -> Progress:
        """Of the rules with a target velocity. This costs less than `evaluate`."""
        return self.probe.gauge.read(self.trained)

    def most_remaining(self) -> float:
        return max(self.progress().of_edits, default=0.0)

    def reward_scores(self) -> dict[int, RewardScore]:
        return self._rewards.scores() if self._rewards else {}

    def measure(self) -> Measurement:
        outcome, rewards = self.probe.measure(self.trained), self.reward_scores()
        remaining = [rewards[i].remaining if i in rewards else share for i, share in enumerate(outcome.remaining)]
        # A pipeline may encode a user's empty prompt otherwise than ∅, and it is the user's that gets drawn.
        blank, empty = [Row(self._blank, "")], outcome.points[""]
        moved = max(empty.moved, *self.probe.distances(self.trained(blank) - self.latents.frozen(blank)))
        return replace(outcome, remaining=remaining, points=outcome.points | {"": replace(empty, moved=moved)})

    def evaluate(self) -> Evaluation:
        idle, drifts = [Row(prompt, prompt) for prompt in (*self._unrelated, "")], []

        def with_idle(rows: Sequence[Row]) -> Tensor:  # so that a probe is one pass
            wanted, velocities = self.trained([*rows, *idle]).tensor_split([len(rows)])
            drifts.extend(self.probe.distances(velocities - self.latents.frozen(idle)))
            return wanted

        progress, rewards = self.probe.gauge.read(with_idle), self.reward_scores().values()
        if self._is_local:  # of two adapters that come as far, the one that leaks less is the better
            progress = replace(progress, cost=progress.cost + max(drifts) * (not rewards))
        if shares := [reward.remaining for reward in rewards]:
            of_edits = [*progress.of_edits, *shares]
            progress = replace(progress, of_edits=of_edits, cost=progress.cost + fmean(shares), is_open_ended=True)
        error_ratio = 1.0 if max(drifts) <= VISIBLE else fmean(self._collapse.error_ratio(self._unrelated))
        return Evaluation(progress, error_ratio, max((reward.error_ratio for reward in rewards), default=1.0))

    def damage(self, outcome: Measurement) -> Iterator[tuple[str, float]]:
        """A note for each trained prompt whose own pictures fall apart, and how badly: from 1 up."""
        # `++` asks for more than the model has ever seen, so its error ratio may be higher.
        limits = {
            term.prompt: (rule, COLLAPSED_RATIO if rule.op is Op.EXAGGERATE else DAMAGED_RATIO)
            for rule in reversed(self.probe.rules)
            for term in compile_rule(rule)
            if not term.is_pin and outcome.points[term.prompt].moved > VISIBLE
        }
        if drawn := list(limits)[:MOST_DRAWN]:
            for prompt, error_ratio in zip(drawn, self._collapse.error_ratio(drawn, pictures=3), strict=True):
                rule, limit = limits[prompt]
                if error_ratio > limit:
                    note = f"pictures of {quoted(prompt)} fall apart under `{rule}`: ask for less, or weaken the LoRA"
                    yield note, min(error_ratio / limit, WORST_DAMAGE)
