"""The training loop: initialise in closed form, then take steps, and evaluate now and then until it is time to stop."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from engine.errors import RunError
from engine.evaluation import Evaluation, SearchResult, TrainingSummary
from engine.lora.files import Lora, stacked
from engine.objective import is_local
from engine.runs import Ending
from engine.thresholds import FEW_EDITS, INTACT_RATIO, MASK_PATIENCE, MISSED, REACHED, SETBACK
from engine.training.checkpoint import LoopState
from engine.training.closed_form.preservation import initialise
from engine.training.context import TrainingContext
from engine.training.gem import ETA_DECAY
from engine.training.setup import Setup
from engine.training.step import Trainer
from engine.training.stopping import Stopper, lr_scale
from engine.verdict.gauge import Progress


@dataclass(frozen=True)
class Step:
    number: int
    loss: float
    losses: list[float]  # each rule's, before its weight
    share_done: float


class TrainingLoop:
    """Trains the setup's adapter on its rules."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self._rules, self._is_local = setup, setup.rules, is_local(setup.rules)
        self._denoiser, self._evaluator, self._search = setup.denoiser, setup.evaluator, setup.search
        self._adapter, settings = setup.denoiser.adapter, setup.recipe.train
        assert settings.lr
        self._lr = 0.0 if self._evaluator.asks_nothing else settings.lr  # or Adam would blow up rounding errors
        self._context = TrainingContext(self._denoiser, self._rules, setup.pool, settings.seed)
        self._trainer = Trainer(self._context, self._lr, setup.scorer, self._search.held() if self._is_local else {})
        self._denoiser.text.finish(self._trainer.prompts())
        self._stopper = Stopper(settings.steps)

        self.steps = 0
        self.ending: Ending | None = None
        self._error_ratio = 1.0  # of unrelated prompts, at the last probe
        self._searched_step = 0  # whose adapter has passed the verdict's search for damage
        self._kept = self._adapter.flat.clone()
        self._rejected: Tensor | None = None  # the last adapter, if the collapse check refused it

    def train(self) -> Iterator[Step]:
        """Go on until there is an `ending`, and leave the best adapter on the model.

        The closed-form edit counts as step 1, with the loss from before it.
        """
        if not self.steps and self._lr and not self._setup.edit.is_empty:
            losses = self._count(self._trainer.measure())
            self._decide(self._initialise())
            yield self._step(losses)
        while not self.ending:
            losses = self._count(self._trainer.step())
            if self._stopper.is_probe(self.steps):
                self._decide(self._evaluate())
            yield self._step(losses)
        self._restore_best()

    def stop_early(self) -> None:
        """After an interruption: keep the adapter as it is if that is intact, and otherwise the best so far."""
        if not self.ending:
            if self._evaluator.evaluate().is_intact:
                self._stopper.kept_step, self._rejected = self.steps, None
                return
            self._rejected = self._adapter.flat.clone()
        self._restore_best()

    def summary(self) -> TrainingSummary:
        kept_step = self._stopper.kept_step
        return TrainingSummary(
            steps=self.steps,
            kept_step=kept_step or self.steps,
            ending=self.ending,
            lr=self._lr,
            error_ratio=self._error_ratio,
            was_ever_intact=bool(kept_step),
            has_rejected=bool(kept_step) and self._rejected is not None,
            is_searched=self._is_local and kept_step in (1, self._searched_step or 1),
            is_fp32=self._setup.is_fp32,
        )

    def lora(self) -> Lora:
        """The adapter, on top of the one that the run started from."""
        return stacked(self._setup.start, self._adapter.lora())

    def rejected_lora(self) -> Lora:
        """The same for the last adapter, where the summary `has_rejected`."""
        assert self._rejected is not None
        with self._adapter.scratch():
            self._adapter.flat.copy_(self._rejected)
            return self.lora()

    def _initialise(self) -> Evaluation:
        mask, result = initialise(self._setup.edit, self._search, self._evaluator, self._adapter, self._is_local)
        self._trainer.mask = mask if self._is_local and mask.any() else None
        evaluation = self._evaluate(result)
        if evaluation.is_intact and max(evaluation.progress.of_edits, default=0) <= SETBACK:
            return evaluation
        self._adapter.reset()  # the closed form does not suit this model, so gradients do it all
        self._trainer.mask = None
        return self._evaluate()

    def _evaluate(self, result: SearchResult | None = None) -> Evaluation:
        """Probe the adapter, search it for damage unless given that `result`, and have retention hold what moved."""
        evaluation = self._evaluator.evaluate()
        progress = evaluation.progress
        if not math.isfinite(progress.cost):
            raise self._diverged(f"the model's output is not finite after step {self.steps}")
        if not self._is_local:
            return evaluation
        moved, damaged = result or self._search_for_damage(progress)
        relations = self._search.relations
        if len(relations.edited) > FEW_EDITS:  # the verdict still names the others
            damaged = {prompt: each for prompt, each in damaged.items() if prompt in relations.kept}
        self._denoiser.text.finish(())
        is_gentle = self._trainer.mask is not None and not relations.scoped
        self._context.retention.hold(self._search.weighted_moves(SearchResult(moved, damaged)), damaged, is_gentle)
        self._context.retention.follow(relations.unscoped_synonyms(), relations.asked)
        damage = max(damaged.values(), default=0.0)
        return replace(evaluation, progress=replace(progress, damage=damage, cost=progress.cost + damage))

    def _search_for_damage(self, progress: Progress) -> SearchResult:
        """A run that is about to end must also pass the wider search of its verdict."""
        search = self._search
        moved = search.extend(is_local=self._trainer.mask is not None)
        damaged = search.damaged(moved)
        if progress.is_reached and not damaged and len(search.relations.edited) <= FEW_EDITS:
            moved = search.extend(is_local=False)
            damaged = search.damaged(moved, is_final=True)
            self._searched_step = 0 if damaged else self.steps
        return SearchResult(moved, damaged)

    def _decide(self, evaluation: Evaluation) -> None:
        """Whether to keep this adapter, whether to end, and how the next steps go."""
        progress, self._error_ratio = evaluation.progress, evaluation.error_ratio
        self._rejected = None if evaluation.is_intact else self._adapter.flat.clone()
        if evaluation.reward_error_ratio > INTACT_RATIO:
            self.ending = Ending.REWARD_HACKING
            return
        self.ending = self._stopper.observe(self.steps, progress, evaluation.error_ratio)
        if self._stopper.kept_step == self.steps:
            self._kept.copy_(self._adapter.flat)

        # The mask never goes for a `%`, which cannot see ∅ move and would push all prompts along without end. Nor
        # does it for damage outside a scope: the whole adapter would trade that for damage that no search has found.
        is_short = progress.worst_match > MISSED or (progress.damage and self._search.relations.scoped)
        if is_short and self._stopper.steps_since_gain(self.steps) >= MASK_PATIENCE and self._trainer.mask is not None:
            self._trainer.mask = None
            self._stopper.renew_patience(self.steps)
        hinges = (left for rule, left in zip(self._rules, progress.remaining, strict=True) if rule.mode == "gem")
        if self.steps > 1 and any(left and left > REACHED for left in hinges):
            self._context.eta_scale *= ETA_DECAY
        self._trainer.set_lr(self._lr * lr_scale(progress))

    def _restore_best(self) -> None:
        """Where no adapter was intact the last one stays, as the collapse check may be wrong about this model."""
        if self._stopper.kept_step:
            self._adapter.flat.copy_(self._kept)

    def _count(self, losses: Tensor) -> list[float]:
        values: list[float] = losses.tolist()
        if not math.isfinite(self._weighted(values)):
            culprits = (f"of `{rule}` " for rule, v in zip(self._rules, values, strict=True) if not math.isfinite(v))
            raise self._diverged(f"the loss {next(culprits, '')}is not finite at step {self.steps + 1}")
        self.steps += 1
        return values

    def _step(self, losses: list[float]) -> Step:
        share_done = 1.0 if self.ending else self._stopper.share_done(self.steps)
        return Step(self.steps, self._weighted(losses), losses, share_done)

    def _weighted(self, losses: Sequence[float]) -> float:
        return sum(rule.alpha * loss for rule, loss in zip(self._rules, losses, strict=True))

    def _diverged(self, symptom: str) -> RunError:
        if self.steps:
            cause = f"training diverged; lower the learning rate ({self._lr:g}) or a rule's guidance"
        else:
            cause = "a weight or a guidance is too large, or the model's own weights are broken"
        return RunError(f"{symptom}: {cause}. No adapter was saved")

    def state(self) -> LoopState:
        return {
            "steps": self.steps,
            "ending": self.ending,
            "error_ratio": self._error_ratio,
            "searched_step": self._searched_step,
            "adapter": self._adapter.flat,
            "kept": self._kept,
            "rejected": self._rejected,
            "stopper": self._stopper.state(),
            "trainer": self._trainer.state(),
        }

    def restore(self, state: LoopState) -> None:
        self.steps, self.ending = state["steps"], Ending(state["ending"]) if state["ending"] else None
        self._error_ratio, self._searched_step = state["error_ratio"], state["searched_step"]
        self._kept, self._rejected = state["kept"], state["rejected"]
        self._adapter.flat.copy_(state["adapter"])
        self._stopper.restore(state["stopper"])
        self._trainer.restore(state["trainer"])
        if self._stopper.lacks_best_cost:
            with self._adapter.scratch():
                self._adapter.flat.copy_(self._kept)
                self._stopper.set_best_cost(self._evaluator.evaluate().progress.cost)
