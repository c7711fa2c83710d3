"""One LoRA being fitted to a phrase: steps, and the probes between them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from engine.errors import RunError
from engine.evaluation.rounding import FAINT
from engine.evaluation.search import DamageSearch
from engine.evaluation.soundness import SOUND
from engine.language import Op, Rule, parse_phrase
from engine.lora.adapter import Adapter
from engine.lora.files import Lora, read_lora, stacked, wearing
from engine.models.base import Model
from engine.objective.locality import is_gem, is_local
from engine.objective.pool import load_pool
from engine.recipe import Recipe
from engine.sampling.denoiser import Denoiser
from engine.sampling.text_statistics import OnIndexed, text_statistics
from engine.scorers.catalog import scorer_id
from engine.scorers.scorer import Scorer
from engine.training.checkpoint import State
from engine.training.closed_form import ClosedFormEdit, Findings
from engine.training.defaults import default_rate, resolved
from engine.training.inspector import Inspection, Inspector, probed_prompts
from engine.training.preservation import Look, Preservation
from engine.training.stopping import PROBE_EVERY, Ending, Stopper
from engine.training.trainer import Trainer
from engine.verdict.gauge import MISSED, REACHED, Progress

MASK_PATIENCE = 20  # steps without a gain on the edited tokens alone, before the whole adapter trains
FEW_EDITS = 4  # with more, steps that mend one bystander were seen to spoil the edits, and other bystanders
SETBACK = 1.5  # a closed-form edit that leaves a rule this many times its whole way from its target is undone
ETA_DECAY = 0.25  # GEM's hinge closes halfway, so η falls at each probe that finds its concept still there


@dataclass(frozen=True)
class Step:
    number: int
    loss: float
    losses: list[float]  # each rule's, before its weight
    share_done: float


class Fitting:
    """It goes on from an `earlier` state, if given one. `close` gives the model back as it came."""

    def __init__(
        self, model: Model, recipe: Recipe, earlier: State | None = None, on_indexed: OnIndexed | None = None
    ) -> None:
        self.recipe = recipe = resolved(recipe, model)
        self.rules, self._pool = parse_phrase(recipe.phrase), load_pool(recipe.train.prompts)
        assert recipe.train.lr
        self.lr, self.is_local = recipe.train.lr, is_local(self.rules)
        self._start = read_lora(Path(recipe.train.start)) if recipe.train.start else {}
        has_reward = any(rule.op is Op.REWARD for rule in self.rules)
        self._scorer = Scorer(scorer_id(recipe), model.device) if has_reward else None
        self._statistics = text_statistics(model, on_indexed)
        self._targets = model.lora_targets
        if is_gem(self.rules):  # a checkpoint that names no targets has GEM's queries and keys alone
            ours = f"{model.query_key_targets}|{model.text_readers}"
            self._targets = earlier.get("targets", model.query_key_targets) if earlier else ours
        with ExitStack() as changes:
            self._prepare(model, changes)
            is_faint = max(self.probe.gauge.faintness.values(), default=0) > FAINT
            can_widen = model.dtype != torch.float32 and not recipe.model.quantize and model.has_room_for_fp32
            self.is_widened = earlier.get("is_widened", False) if earlier else is_faint and can_widen
            if self.is_widened:
                changes.close()
                changes.enter_context(model.in_fp32())
                self._prepare(model, changes)
            denoiser, adapter = self.denoiser, self.denoiser.adapter
            self.search = DamageSearch(
                denoiser, self.inspector.latents, self._statistics, self.rules, recipe, self.probe.floor
            )
            self._preservation = Preservation(self._edit, self.search)
            self._trainer = self._new_trainer(self.rules, self.search.held() if self.is_local else {})
            if self.probe.gauge.is_already_so:  # Adam would blow rounding errors up into full steps
                self.lr = 0.0
                self._trainer.set_rate(0.0)
            denoiser.text.finish(self._trainer.prompts())

            self.steps = self.cleared_step = 0  # that adapter passed the final search
            self.ending: Ending | None = None
            self.stopper = Stopper(recipe.train.steps)
            self.is_sound = True  # whether unrelated prompts were, at the last probe
            self._kept = adapter.flat.clone()
            if earlier:
                self._restore(earlier)
            self.close = changes.pop_all().close

    @property
    def is_lost(self) -> bool:
        """Whether nothing sound came of it, or a rate above the default wrecked it at once."""
        at_once = self.ending is Ending.WRECKED and self.steps <= PROBE_EVERY
        return not self.stopper.kept_step or (at_once and self.lr > default_rate(self.denoiser.model))

    def train(self) -> Iterator[Step]:
        """Step until there is an `ending`, and then hold the adapter that was kept."""
        while not self.ending:
            # The first update is the closed-form edit, where the phrase has one.
            is_closed_form = not self.steps and bool(self.lr) and not self._edit.is_empty
            losses = self._trainer.step(update=not is_closed_form).tolist()
            loss = sum(rule.alpha * value for rule, value in zip(self.rules, losses, strict=True))
            if not math.isfinite(loss):
                culprits = (f"of `{rule}` " for rule, v in zip(self.rules, losses, strict=True) if not math.isfinite(v))
                raise self._diverged(f"the loss {next(culprits, '')}is not finite at step {self.steps + 1}")
            self.steps += 1
            if self.stopper.is_probe(self.steps):
                self.ending = self._observe(self._initialise() if is_closed_form else self._inspect())
            yield Step(self.steps, loss, losses, 1.0 if self.ending else self.stopper.share_done(self.steps))
        self.denoiser.adapter.flat.copy_(self._kept)

    def train_alone(self, rule: Rule) -> Iterator[None]:
        """Overwrite the adapter with that of one rule, a step at a time, with nothing held."""
        self.denoiser.adapter.reset()
        edit, trainer = self._closed_form([rule]), self._new_trainer([rule], {})
        if not edit.is_empty:
            mask = edit.apply(Findings())
            trainer.mask = mask if is_local([rule]) else None
            yield
        while True:
            trainer.step()
            yield

    def settle(self) -> None:
        """After an interruption: hold the adapter as it is if that is sound, and else the last one kept."""
        if not self.ending and self.inspector.inspect().is_sound:
            self.stopper.kept_step = self.steps
        else:
            self.denoiser.adapter.flat.copy_(self._kept)

    def lora(self) -> Lora:
        """The adapter as it stands, on top of the one that the run started from."""
        return stacked(self._start, self.denoiser.adapter.lora())

    def state(self) -> State:
        return {
            "steps": self.steps,
            "ending": self.ending,
            "is_sound": self.is_sound,
            "cleared_step": self.cleared_step,
            "targets": self._targets,
            "is_widened": self.is_widened,
            "adapter": self.denoiser.adapter.flat,
            "kept": self._kept,
            "stopper": vars(self.stopper),
            "trainer": self._trainer.state(),
            "encoded": self.denoiser.text.batches,
            "examined": self.search.examined,
            "drawn": self.search.drawn,
        }

    def _prepare(self, model: Model, changes: ExitStack) -> None:
        """Put the adapter on the model, and measure the frozen side."""
        recipe = self.recipe
        assert recipe.train.rank
        changes.enter_context(wearing(model, self._start))
        adapter = Adapter(model, recipe.train.rank, recipe.train.seed, self._targets)
        changes.callback(adapter.remove)
        self.denoiser: Denoiser = Denoiser(model, adapter)
        self._edit = self._closed_form(self.rules)
        probed = [*model.guidance_prompts(""), *probed_prompts(self.rules, recipe, self._pool)]
        self.denoiser.text.encode([*self._edit.prompts(), *probed])
        self.inspector = Inspector(self.denoiser, self.rules, recipe, self._pool, self._scorer)
        self.probe = self.inspector.probe

    def _restore(self, state: State) -> None:
        for batch in state["encoded"]:
            self.denoiser.text.encode_together(batch)
        for suspects in state.get("examined", ()):
            self.search.examine(suspects)
        for prompts in state.get("drawn", ()):
            self.search.draw_frozen(prompts)
        self.steps, self.is_sound, self._kept = state["steps"], state["is_sound"], state["kept"]
        self.cleared_step = state.get("cleared_step", 0)
        self.ending = state["ending"] and Ending(state["ending"])
        self.denoiser.adapter.flat.copy_(state["adapter"])
        vars(self.stopper).update(state["stopper"])
        self._trainer.restore(state["trainer"])

    def _closed_form(self, rules: Sequence[Rule]) -> ClosedFormEdit:
        return ClosedFormEdit(self.denoiser, self._statistics, rules, self._pool)

    def _new_trainer(self, rules: Sequence[Rule], held: dict[str, float]) -> Trainer:
        return Trainer(self.denoiser, rules, self._pool, self.lr, self.recipe.train.seed, self._scorer, held)

    def _initialise(self) -> Inspection:
        def shortfall() -> float:
            return max(self.probe.gauge.read(self.inspector.trained).wanted, default=0.0)

        mask, look = self._preservation.initialise(self.is_local, self.denoiser.adapter.flat, shortfall)
        self._trainer.mask = mask if self.is_local and mask.any() else None
        found = self._inspect(look)
        if not found.is_sound or max(found.progress.wanted, default=0) > SETBACK:
            self.denoiser.adapter.reset()  # this model does not take to it; gradients will do it all
            self._trainer.mask = None
            return self._inspect()
        return found

    def _inspect(self, look: Look | None = None) -> Inspection:
        """Probe the adapter, search it for damage unless that is done, and have the next steps hold what moved."""
        found, search, is_masked = self.inspector.inspect(), self.search, self._trainer.mask is not None
        if not math.isfinite(found.progress.left):
            raise self._diverged(f"the model's output is not finite after step {self.steps}")
        if not self.is_local:
            return found
        moved, damaged = look or ((moved := search.look(is_masked)), search.damaged(moved))
        is_few = len(search.relations.edited) <= FEW_EDITS
        if is_few and not look and found.progress.is_reached and not damaged:  # the verdict's own test
            moved = search.look(is_local=False)
            damaged = search.damaged(moved, is_final=True)
            self.cleared_step = 0 if damaged else self.steps
        if not is_few:  # the verdict still names the others
            damaged = {prompt: each for prompt, each in damaged.items() if prompt in search.relations.kept}
        self.denoiser.text.finish(())
        pulls = {prompt: max(firmness, prompt in damaged) * moved[prompt] for prompt, firmness in search.held().items()}
        course, relations = self._trainer.course, search.relations
        course.hold(pulls, damaged, is_gentle=is_masked and not relations.scoped)
        course.synonyms = {name: each for name, each in relations.synonyms.items() if each not in relations.scoped}
        course.asked = [name for name in relations.asked if name in course.synonyms]
        damage = max(damaged.values(), default=0.0)
        return replace(found, progress=replace(found.progress, damage=damage, left=found.progress.left + damage))

    def _observe(self, found: Inspection) -> Ending | None:
        self.is_sound = found.strangeness <= SOUND
        if found.gamed > SOUND:
            return Ending.GAMED
        ending = self.stopper.observe(self.steps, found.progress, found.strangeness)
        if self.stopper.kept_step == self.steps:
            self._kept.copy_(self.denoiser.adapter.flat)
        self._adjust(found.progress)
        return ending

    def _adjust(self, progress: Progress) -> None:
        # Never for a `%`: it cannot see ∅ move, and given the means it pushes all prompts along without end.
        # Nor for damage, outside a scope: the whole adapter would trade it for damage that no search has found.
        is_short = progress.worst_match > MISSED or (progress.damage and self.search.relations.scoped)
        if is_short and self.stopper.steps_since_gain(self.steps) >= MASK_PATIENCE and self._trainer.mask is not None:
            self._trainer.mask = None
            self.stopper.renew_patience(self.steps)
        hinges = (left for rule, left in zip(self.rules, progress.remaining, strict=True) if rule.mode == "gem")
        if self.steps > 1 and any(left and left > REACHED for left in hinges):
            self._trainer.course.eta_scale *= ETA_DECAY
        self._trainer.set_rate(self.lr * self.stopper.throttle)

    def _diverged(self, symptom: str) -> RunError:
        if self.steps:
            cause = f"training diverged; lower the rate ({self.lr:g}) or a rule's guidance"
        else:
            cause = "a weight or a guidance is too large, or the model's own weights are broken"
        return RunError(f"{symptom}: {cause}. No adapter was saved")
