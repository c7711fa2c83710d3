"""A whole run: train, save, draw and judge."""

import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch

from engine.errors import InputError, RunError
from engine.evaluation import collapse_note, find_affected
from engine.language import Rule
from engine.lora.files import write_lora
from engine.models import defaults_warning, vocabulary_warning
from engine.models.base import Model
from engine.recipe import Recipe, recipe_text, save_recipe, shared, with_own_files
from engine.runs import LORA, RECIPE, REJECTED, Emit, Ending, Event, StepEvent
from engine.scorers import scorer_id
from engine.thresholds import PROBE_EVERY
from engine.torch_settings import threads
from engine.training import checkpoint, previews
from engine.training.checkpoint import load_checkpoint, save_checkpoint
from engine.training.defaults import default_lr, input_digests, with_found
from engine.training.judging import judge
from engine.training.loop import TrainingLoop
from engine.training.rate_limit import RateLimited
from engine.training.setup import Setup, prepare
from engine.verdict import quoted

TINY, TINY_ENCODER = 1 << 15, 10**7  # numbers in a layer's output for one row, and weights that encode a prompt


def run_training(model: Model, recipe: Recipe, folder: Path, emit: Emit) -> None:
    """Goes on from the folder's checkpoint, if it has one, and leaves the model as it was.

    `emit` gets the events, and stops the run by raising KeyboardInterrupt.
    """
    started = time.perf_counter()
    emit({"event": "phase", "phase": "encoding"})
    digests = input_digests(with_own_files(recipe, folder), model)
    recipe = with_found(recipe, model, digests)
    earlier, settings = load_checkpoint(folder, model.device), with_own_files(recipe.as_run(), folder)
    if earlier:
        settings = _same_settings(settings, digests, earlier, folder)
    if settings.pipeline.model_dump(exclude_none=True) != model.call:  # the defaults were others when it first ran
        model = model.configured(settings.pipeline)
    save_recipe(recipe, folder / RECIPE)
    # Sums come out in an order that depends on the threads, so a run keeps their number to its end.
    count = earlier["threads"] if earlier else 1 if _is_tiny(model) else torch.get_num_threads()

    def on_indexed(prompts: int, total: int) -> None:
        emit({"event": "phase", "phase": "indexing", "prompts": prompts, "total": total})

    with threads(count), prepare(model, settings, earlier["setup"] if earlier else None, on_indexed) as setup:
        loop = TrainingLoop(setup)
        if earlier:
            setup.restore(earlier["setup"])
            loop.restore(earlier["loop"])
            started = time.perf_counter() - earlier["seconds"]
        Run(setup, loop, recipe, digests, folder, emit, started).finish()


class Run:
    """Writes the files and the events of a training loop.

    `recipe` keeps the user's choices apart from what the run found, where the setup's has both in one.
    """

    def __init__(
        self,
        setup: Setup,
        loop: TrainingLoop,
        recipe: Recipe,
        digests: dict[str, str],
        folder: Path,
        emit: Emit,
        started: float,
    ) -> None:
        self._setup, self._loop, self._model = setup, loop, setup.denoiser.model
        self._recipe, self._digests, self._folder, self._emit, self._started = recipe, digests, folder, emit, started
        self._previews = previews.Previews(setup.denoiser, setup.evaluator, recipe.train.seed, folder)

    def finish(self) -> None:
        setup = self._setup
        try:
            self._train()
        except KeyboardInterrupt:
            self._loop.stop_early()
            self._save()
            raise
        # The checkpoint and the LoRA come before the event, at which the run may be stopped.
        self._checkpoint()
        recipe, summary = self._save(), self._loop.summary()
        if summary.ending is Ending.COLLAPSED and summary.steps <= PROBE_EVERY and summary.lr > default_lr(self._model):
            raise RunError(collapse_note(setup.rules, summary))  # the user's own learning rate is to blame

        self._emit({"event": "phase", "phase": "drawing"})
        affected = find_affected(setup.search, setup.rules, summary)
        for event in self._previews.at_end(summary.steps, affected):
            self._emit(event)

        self._emit({"event": "phase", "phase": "judging"})
        final = judge(setup, summary, affected)
        cut = self._model.truncated(final.report.points)
        notes = [f"the text encoder reads only the start of {quoted(prompt)}" for prompt in cut]
        notes += filter(None, [*self._previews.failures.values(), vocabulary_warning(recipe), defaults_warning(recipe)])
        save_recipe(recipe, self._folder / RECIPE)
        self._emit(final.to_event(notes))

    def _train(self) -> None:
        loop, labels = self._loop, _labels(self._setup.rules)
        save = RateLimited(self._checkpoint, checkpoint.EVERY)
        show = RateLimited(lambda: self._between_steps(*self._previews.during(loop.steps)), previews.PREVIEW_EVERY)
        self._between_steps({"event": "phase", "phase": "training"})
        for step in loop.train():
            losses = dict(zip(labels, step.losses, strict=True))
            self._between_steps(
                StepEvent(
                    event="step",
                    step=step.number,
                    loss=step.loss,
                    losses=losses,
                    seconds=time.perf_counter() - self._started,
                    done=step.share_done,
                )
            )
            if not loop.ending:
                save()
                show()
        self._between_steps({"event": "phase", "phase": "saving"})

    def _between_steps(self, *events: Event) -> None:
        """Emit where the state is whole, so that a stop loses nothing. A stop elsewhere keeps the last checkpoint."""
        try:
            for event in events:
                self._emit(event)
        except KeyboardInterrupt:
            self._checkpoint()
            raise

    def _checkpoint(self) -> None:
        if self._loop.steps:
            state = checkpoint.Checkpoint(
                version=checkpoint.VERSION,
                recipe=self._setup.recipe.model_dump(),
                digests=self._digests,
                threads=torch.get_num_threads(),
                seconds=time.perf_counter() - self._started,
                setup=self._setup.state(),
                loop=self._loop.state(),
            )
            save_checkpoint(self._folder, state)

    def _save(self) -> Recipe:
        """Write the LoRA, and give the recipe that makes it again."""
        summary = self._loop.summary()
        recipe = self._found_at(summary.kept_step)
        if summary.kept_step:
            write_lora(self._folder / LORA, self._loop.lora(), recipe_text(recipe))
        (self._folder / REJECTED).unlink(missing_ok=True)  # that of an earlier stop
        if summary.has_rejected:
            write_lora(self._folder / REJECTED, self._loop.rejected_lora(), recipe_text(self._found_at(summary.steps)))
        return recipe

    def _found_at(self, steps: int) -> Recipe:
        assert self._recipe.found
        return self._recipe.changed(found=self._recipe.found.model_copy(update={"steps": steps or None}))


def _is_tiny(model: Model) -> bool:
    """Whether a second thread would only wait for the first."""
    return model.tokens * model.width < TINY and sum(map(torch.numel, model.text_weights())) < TINY_ENCODER


def _same_settings(now: Recipe, digests: dict[str, str], earlier: checkpoint.Checkpoint, folder: Path) -> Recipe:
    """The checkpoint's, once it is known that those of `now` would train no differently. Its files may have moved."""
    before, known = Recipe.from_tables(earlier["recipe"]), earlier["digests"]
    for key, path in {"model": now.model.id, "start": now.train.start, "prompts": now.train.prompts}.items():
        # Format 1 filed a digest under the file's path, and had none of the model.
        was = known.get(key) or known.get(str(getattr(before.train, key, None)))
        if was and key in digests and was != digests[key]:
            raise InputError(f"{path} was changed since the run stopped: put it back, or train a new job")
    if earlier["loop"]["ending"]:  # a run that has taken its last step writes their number into its recipe
        now = now.changed(steps=before.train.steps)
    ours, theirs = (shared(each).changed(model="any", reward={}) for each in (now, before))
    if ours != theirs or Path(scorer_id(now)).name != Path(scorer_id(before)).name:
        raise InputError(f"{folder / RECIPE} was changed since the run stopped: undo that, or train it as a new job")
    return now


def _labels(rules: Sequence[Rule]) -> list[str]:
    """Each rule as typed, numbered where it repeats."""
    texts = [str(rule) for rule in rules]
    repeats = Counter(texts)
    return [text if repeats[text] == 1 else f"{text} ({number})" for number, text in enumerate(texts, start=1)]
