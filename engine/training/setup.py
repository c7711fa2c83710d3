"""Prepares a model for training: puts the adapter on it, and measures its frozen side."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

from engine.evaluation import DamageSearch, Evaluator, probed_prompts
from engine.language import Op, Rule, parse_phrase
from engine.lora.adapter import Adapter
from engine.lora.files import Lora, apply_lora, read_lora
from engine.models.base import Model
from engine.objective import is_gem, load_pool
from engine.recipe import Recipe
from engine.sampling import Denoiser, OnIndexed, TextStatistics, load_statistics
from engine.scorers import scorer_id
from engine.scorers.scorer import Scorer
from engine.thresholds import FP32_NOISE
from engine.training.checkpoint import SetupState
from engine.training.closed_form.edit import ClosedFormEdit
from engine.training.defaults import resolved


@dataclass(frozen=True)
class Setup:
    """The parts that training, previews and judging share. `recipe` has every default filled in but `steps`."""

    recipe: Recipe
    rules: Sequence[Rule]
    pool: Sequence[str]
    denoiser: Denoiser
    statistics: TextStatistics
    edit: ClosedFormEdit
    evaluator: Evaluator
    search: DamageSearch
    scorer: Scorer | None
    start: Lora  # the earlier LoRA that is part of the frozen model
    targets: str  # the adapter's modules
    is_fp32: bool  # a 16-bit model computes in fp32, as the edit is faint beside its rounding

    def state(self) -> SetupState:
        return {
            "targets": self.targets,
            "is_fp32": self.is_fp32,
            "encoded": self.denoiser.text.batches,
            "examined": self.search.examined,
            "drawn": self.search.drawn,
        }

    def restore(self, state: SetupState) -> None:
        for batch in state["encoded"]:
            self.denoiser.text.encode_together(batch)
        for suspects in state["examined"]:
            self.search.examine(suspects)
        for prompts in state["drawn"]:
            self.search.draw_frozen(prompts)


@contextmanager
def prepare(
    model: Model, recipe: Recipe, earlier: SetupState | None = None, on_indexed: OnIndexed | None = None
) -> Iterator[Setup]:
    """Afterwards the model is as it was. A resumed run gives its `earlier` state, to get the same kind of adapter."""
    recipe = resolved(recipe, model)
    rules, pool, rank = parse_phrase(recipe.phrase), load_pool(recipe.train.prompts), recipe.train.rank
    assert rank
    start = read_lora(Path(recipe.train.start)) if recipe.train.start else {}
    scorer = Scorer(scorer_id(recipe), model.device) if any(rule.op is Op.REWARD for rule in rules) else None
    statistics, targets = load_statistics(model, on_indexed), _targets(model, rules, earlier)

    with ExitStack() as undo:

        def attach() -> tuple[Denoiser, ClosedFormEdit, Evaluator]:
            undo.enter_context(apply_lora(model, start))
            denoiser = Denoiser(model, Adapter(model, rank, recipe.train.seed, targets))
            undo.callback(denoiser.adapter.remove)
            edit = ClosedFormEdit(denoiser, statistics, rules, pool)
            denoiser.text.encode([*edit.prompts(), *model.guidance_prompts(""), *probed_prompts(rules, recipe, pool)])
            return denoiser, edit, Evaluator(denoiser, rules, recipe, pool, scorer)

        denoiser, edit, evaluator = attach()
        is_faint = max(evaluator.noise_shares.values(), default=0) > FP32_NOISE
        can_widen = model.dtype != torch.float32 and not recipe.model.quantize and model.has_room_for_fp32
        if is_fp32 := earlier["is_fp32"] if earlier else is_faint and can_widen:
            undo.close()
            undo.enter_context(model.in_fp32())
            denoiser, edit, evaluator = attach()
        search = DamageSearch(denoiser, evaluator.latents, statistics, rules, recipe, evaluator.probe.floor)
        yield Setup(recipe, rules, pool, denoiser, statistics, edit, evaluator, search, scorer, start, targets, is_fp32)


def _targets(model: Model, rules: Sequence[Rule], earlier: SetupState | None) -> str:
    if not is_gem(rules):
        return model.lora_targets
    if earlier:
        return earlier["targets"] or model.query_key_targets
    return f"{model.query_key_targets}|{model.text_readers}"
