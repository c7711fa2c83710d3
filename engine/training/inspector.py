"""Looks at a real model's adapter as it stands: how far the rules have come, and what else has suffered."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from torch import Tensor

from engine.evaluation.probes import FixedLatents
from engine.evaluation.rounding import noise_floor
from engine.evaluation.soundness import DAMAGED, SOUND, WRECKED, Soundness
from engine.language import RANDOM_PROMPT, Op, Rule
from engine.objective.locality import is_local
from engine.objective.prompts import UNSEEN_TEMPLATES
from engine.objective.staging import probe_terms, unrelated_prompts
from engine.objective.terms import Row, compile_rule
from engine.recipe import Recipe
from engine.sampling.denoiser import Denoiser
from engine.scorers.scorer import Scorer
from engine.training.critic import Critic, Review
from engine.verdict.gauge import Progress
from engine.verdict.judge import VISIBLE
from engine.verdict.probe import Measurement, Probe
from engine.verdict.report import quoted

UNRELATED = 2  # prompts that are always probed
WORST_DAMAGE = 10.0
MOST_DRAWN = 8  # trained prompts whose pictures are checked at the end


@dataclass(frozen=True)
class Inspection:
    progress: Progress
    strangeness: float  # of the unrelated prompts' pictures, which are drawn only if they moved
    gamed: float  # and of the rewarded prompts' own

    @property
    def is_sound(self) -> bool:
        return max(self.strangeness, self.gamed) <= SOUND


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


class Inspector:
    def __init__(
        self, denoiser: Denoiser, rules: Sequence[Rule], recipe: Recipe, pool: Sequence[str], scorer: Scorer | None
    ) -> None:
        named = [prompt for rule in rules for prompt in rule.prompts]
        self._unrelated = unrelated_prompts(pool, named, UNRELATED)
        self.latents = FixedLatents(denoiser, recipe.train.seed)
        shown = [*recipe.watch, *recipe.follow]
        self.latents.visit(probed_prompts(rules, recipe, pool, only_contexts=True))
        self.trained = self.latents.trained
        self._soundness = Soundness(denoiser, self._unrelated, recipe.train.seed)
        self.probe = Probe(
            rules,
            shown,
            self.latents.frozen,
            landmarks=self._unrelated,
            hosts=self._unrelated,
            templates=UNSEEN_TEMPLATES,
            guidance=denoiser.model.guidance,
            floor=noise_floor(denoiser, self.latents),
        )
        self._critic = Critic(denoiser, self._soundness, scorer, self.probe.rules) if scorer else None
        self._blank = denoiser.model.guidance_prompts("")[0]
        self._is_local = is_local(rules)

    def reviews(self) -> dict[int, Review]:
        return self._critic.reviews() if self._critic else {}

    def measure(self) -> Measurement:
        outcome, reviews = self.probe.measure(self.trained), self.reviews()
        remaining = [reviews[i].remaining if i in reviews else share for i, share in enumerate(outcome.remaining)]
        # A pipeline may encode a user's empty prompt otherwise than ∅, and it is the user's that gets drawn.
        blank, empty = [Row(self._blank, "")], outcome.points[""]
        moved = max(empty.moved, *self.probe.distances(self.trained(blank) - self.latents.frozen(blank)))
        return replace(outcome, remaining=remaining, points=outcome.points | {"": replace(empty, moved=moved)})

    def inspect(self) -> Inspection:
        idle, drifts = [Row(prompt, prompt) for prompt in (*self._unrelated, "")], []

        def with_idle(rows: Sequence[Row]) -> Tensor:  # so that a probe is one pass
            wanted, velocities = self.trained([*rows, *idle]).tensor_split([len(rows)])
            drifts.extend(self.probe.distances(velocities - self.latents.frozen(idle)))
            return wanted

        progress, reviews = self.probe.gauge.read(with_idle), self.reviews().values()
        if self._is_local:  # of two adapters that come as far, the one that leaks less is the better
            progress = replace(progress, left=progress.left + max(drifts) * (not reviews))
        if shares := [review.remaining for review in reviews]:
            wanted = [*progress.wanted, *shares]
            progress = replace(progress, wanted=wanted, left=progress.left + fmean(shares), is_open=True)
        strangeness = 1.0 if max(drifts) <= VISIBLE else fmean(self._soundness.strangeness(self._unrelated))
        return Inspection(progress, strangeness, max((review.strangeness for review in reviews), default=1.0))

    def damage(self, outcome: Measurement) -> Iterator[tuple[str, float]]:
        """A note for each trained prompt whose own pictures fall apart, and how badly: from 1 up."""
        # `++` asks for more than the model has ever seen, so its pictures may be stranger.
        limits = {
            term.prompt: (rule, WRECKED if rule.op is Op.EXAGGERATE else DAMAGED)
            for rule in reversed(self.probe.rules)
            for term in compile_rule(rule)
            if not term.is_pin and outcome.points[term.prompt].moved > VISIBLE
        }
        if drawn := list(limits)[:MOST_DRAWN]:
            for prompt, strangeness in zip(drawn, self._soundness.strangeness(drawn, pictures=3), strict=True):
                rule, limit = limits[prompt]
                if strangeness > limit:
                    note = f"pictures of {quoted(prompt)} fall apart under `{rule}`: ask for less, or weaken the LoRA"
                    yield note, min(strangeness / limit, WORST_DAMAGE)
