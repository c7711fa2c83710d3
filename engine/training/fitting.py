"""One LoRA being fitted to a phrase: steps, and the probes between them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from engine.errors import RunError
from engine.evaluation.soundness import SOUND
from engine.language import Op, Rule, parse_phrase
from engine.lora.adapter import Adapter
from engine.lora.files import Lora, read_lora, stacked, wearing
from engine.models.base import Model
from engine.objective.locality import is_gem
from engine.objective.prompts import load_pool
from engine.recipe import Recipe
from engine.sampling.denoiser import Denoiser
from engine.scorers.catalog import scorer_id
from engine.scorers.scorer import Scorer
from engine.training.checkpoint import State
from engine.training.defaults import default_rate, resolved
from engine.training.inspector import Inspector
from engine.training.stopping import PROBE_EVERY, Ending, Stopper
from engine.training.trainer import Trainer
from engine.verdict.judge import MISSED

FOCUS_PATIENCE = 20  # steps without a gain on the edited tokens alone, before the whole adapter trains
SETBACK = 1.5  # a jump that leaves a rule this many times its whole way from its target is undone


@dataclass(frozen=True)
class Step:
    number: int
    loss: float
    losses: list[float]  # each rule's, before its weight
    share_done: float


class Fitting:
    """`close` gives the model back as it came."""

    def __init__(self, model: Model, recipe: Recipe) -> None:
        self.recipe = recipe = resolved(recipe, model)
        self.rules, self._pool = parse_phrase(recipe.phrase), load_pool(recipe.train.prompts)
        assert recipe.train.lr
        assert recipe.train.rank
        self.lr = recipe.train.lr
        self._start = read_lora(Path(recipe.train.start)) if recipe.train.start else {}
        has_reward = any(rule.op is Op.REWARD for rule in self.rules)
        self._scorer = Scorer(scorer_id(recipe), model.device) if has_reward else None
        with ExitStack() as changes:
            changes.enter_context(wearing(model, self._start))
            targets = model.query_key_targets if is_gem(self.rules) else model.lora_targets
            adapter = Adapter(model, recipe.train.rank, recipe.train.seed, targets)
            changes.callback(adapter.remove)
            self.denoiser = Denoiser(model, adapter)
            self._trainer = self.new_trainer(self.rules)
            self.inspector = Inspector(self.denoiser, self.rules, recipe, self._pool, self._scorer)
            self.probe = self.inspector.probe
            if self.probe.gauge.is_already_so:  # Adam would blow rounding errors up into full steps
                self.lr = 0.0
                self._trainer.set_rate(0.0)
            self.denoiser.text.finish(self._trainer.prompts())
            self.close = changes.pop_all().close

        self.steps = 0
        self.ending: Ending | None = None
        self.stopper = Stopper(recipe.train.steps)
        self.is_sound = True  # whether unrelated prompts were, at the last probe
        self._kept = adapter.flat.clone()

    @property
    def is_lost(self) -> bool:
        """Whether nothing sound came of it, or a rate above the default wrecked it at once."""
        at_once = self.ending is Ending.WRECKED and self.steps <= PROBE_EVERY
        return not self.stopper.kept_step or (at_once and self.lr > default_rate(self.denoiser.model))

    def train(self) -> Iterator[Step]:
        """Step until there is an `ending`, and then hold the adapter that was kept."""
        while not self.ending:
            losses = self._trainer.step().tolist()
            loss = sum(rule.alpha * value for rule, value in zip(self.rules, losses, strict=True))
            if not math.isfinite(loss):
                culprits = (f"of `{rule}` " for rule, v in zip(self.rules, losses, strict=True) if not math.isfinite(v))
                raise self._diverged(f"the loss {next(culprits, '')}is not finite at step {self.steps + 1}")
            self.steps += 1
            if self.stopper.is_probe(self.steps):
                self.ending = self._inspect()
            yield Step(self.steps, loss, losses, 1.0 if self.ending else self.stopper.share_done(self.steps))
        self.denoiser.adapter.flat.copy_(self._kept)

    def settle(self) -> None:
        """After an interruption: hold the adapter as it is if that is sound, and else the last one kept."""
        if not self.ending and self.inspector.inspect().is_sound:
            self.stopper.kept_step = self.steps
        else:
            self.denoiser.adapter.flat.copy_(self._kept)

    def lora(self) -> Lora:
        """The adapter as it stands, on top of the one that the run started from."""
        return stacked(self._start, self.denoiser.adapter.lora())

    def new_trainer(self, rules: Sequence[Rule]) -> Trainer:
        return Trainer(self.denoiser, rules, self._pool, self.lr, self.recipe.train.seed, self._scorer)

    def state(self) -> State:
        return {
            "steps": self.steps,
            "ending": self.ending,
            "is_sound": self.is_sound,
            "adapter": self.denoiser.adapter.flat,
            "kept": self._kept,
            "stopper": vars(self.stopper),
            "trainer": self._trainer.state(),
            "encoded": self.denoiser.text.batches,
        }

    def restore(self, state: State) -> None:
        for batch in state["encoded"]:
            self.denoiser.text.encode(batch)
        self.steps, self.is_sound, self._kept = state["steps"], state["is_sound"], state["kept"]
        self.ending = state["ending"] and Ending(state["ending"])
        self.denoiser.adapter.flat.copy_(state["adapter"])
        vars(self.stopper).update(state["stopper"])
        self._trainer.restore(state["trainer"])

    def _inspect(self) -> Ending | None:
        found = self.inspector.inspect()
        if not math.isfinite(found.progress.left):
            raise self._diverged(f"the model's output is not finite after step {self.steps}")
        worst = max(found.progress.wanted, default=0)
        if self.steps == 1 and self._trainer.jumps and (not found.is_sound or worst > SETBACK):
            self.denoiser.adapter.reset()  # this model does not take to the jump; gradients will do it all
            found, self._trainer.focus = self.inspector.inspect(), None
        self.is_sound = found.strangeness <= SOUND
        if found.gamed > SOUND:
            return Ending.GAMED
        ending = self.stopper.observe(self.steps, found.progress, found.strangeness)
        if self.stopper.kept_step == self.steps:
            self._kept.copy_(self.denoiser.adapter.flat)
        # Never for a `%`: it cannot see ∅ move, and given the means it pushes all prompts along without end.
        is_stuck = found.progress.worst_match > MISSED and self.stopper.steps_since_gain(self.steps) >= FOCUS_PATIENCE
        if is_stuck and self._trainer.focus is not None:
            self._trainer.focus = None
            self.stopper.renew_patience(self.steps)
        self._trainer.set_rate(self.lr * self.stopper.throttle)
        return ending

    def _diverged(self, symptom: str) -> RunError:
        if self.steps:
            cause = f"training diverged; lower the rate ({self.lr:g}) or a rule's guidance"
        else:
            cause = "a weight or a guidance is too large, or the model's own weights are broken"
        return RunError(f"{symptom}: {cause}. No adapter was saved")
