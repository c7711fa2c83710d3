"""A whole run, and the files that it leaves."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path

import torch

from engine.errors import InputError, RunError
from engine.language import Rule
from engine.lora.files import write_lora
from engine.models.base import Model
from engine.recipe import Recipe, recipe_text, save_recipe, shared, with_own_files
from engine.runs.folder import CHECKPOINT, LORA, RECIPE, Event
from engine.scorers.catalog import scorer_id
from engine.training import checkpoint, showing
from engine.training.checkpoint import State, load_checkpoint, save_checkpoint
from engine.training.defaults import input_digests, with_found
from engine.training.fitting import Fitting
from engine.training.pacing import Paced
from engine.training.preflight import defaults_warning, vocabulary_warning
from engine.training.ruling import breakdown, find_affected, judge
from engine.training.torch_settings import threads
from engine.verdict.report import quoted

TINY, TINY_ENCODER = 1 << 15, 10**7  # numbers in a layer's output for one row, and weights that encode a prompt


def run(model: Model, recipe: Recipe, folder: Path, emit: Callable[[Event], None]) -> None:
    """Train, save, draw and judge, going on from the folder's checkpoint if it has one.

    `emit` hears how it goes, and stops the run by raising KeyboardInterrupt. The model is given back as it came.
    """
    started = time.perf_counter()
    emit({"event": "phase", "phase": "encoding"})
    digests = input_digests(with_own_files(recipe, folder), model)
    recipe = with_found(recipe, model, digests)
    earlier = load_checkpoint(folder / CHECKPOINT, model.device) if (folder / CHECKPOINT).exists() else None
    settings = with_own_files(recipe.as_run(), folder)
    if earlier:
        settings = _same_settings(settings, digests, earlier, folder)
    if settings.pipeline.model_dump(exclude_none=True) != model.call:  # the defaults were others when it first ran
        model = model.configured(settings.pipeline)
    save_recipe(recipe, folder / RECIPE)
    # Sums come out in an order that depends on the threads, so a run keeps their number to its end.
    count = earlier["threads"] if earlier else 1 if _is_tiny(model) else torch.get_num_threads()

    def on_indexed(prompts: int, total: int) -> None:
        emit({"event": "phase", "phase": "indexing", "prompts": prompts, "total": total})

    with threads(count), closing(Fitting(model, settings, earlier and earlier["fitting"], on_indexed)) as fitting:
        if earlier:
            started = time.perf_counter() - earlier["seconds"]
        Run(fitting, recipe, digests, folder, emit, started).finish()


class Run:
    """`recipe` has the user's choices apart from what the run found, and the fitting's has both in one."""

    def __init__(
        self,
        fitting: Fitting,
        recipe: Recipe,
        digests: dict[str, str],
        folder: Path,
        emit: Callable[[Event], None],
        started: float,
    ) -> None:
        self._fitting, self._folder, self._emit, self._started = fitting, folder, emit, started
        self._recipe, self._digests, self._showing = recipe, digests, showing.Showing(fitting, folder)

    def finish(self) -> None:
        fitting = self._fitting
        try:
            self._train()
        except KeyboardInterrupt:
            fitting.settle()
            self._save()
            raise
        # The checkpoint and the LoRA come before the event, at which the run may be stopped.
        self._checkpoint()
        recipe = self._save()
        if fitting.is_lost:
            raise RunError(breakdown(fitting))
        self._emit({"event": "phase", "phase": "drawing"})
        affected = find_affected(fitting)
        for event in self._showing.finale(affected):
            self._emit(event)
        self._emit({"event": "phase", "phase": "judging"})
        findings = judge(fitting, affected).to_json()
        cut = fitting.denoiser.model.truncated(fitting.probe.prompts)
        cut_notes = [f"the text encoder reads only the start of {quoted(prompt)}" for prompt in cut]
        warnings = vocabulary_warning(recipe), defaults_warning(recipe)
        findings["notes"] += filter(None, [*cut_notes, *self._showing.troubles.values(), *warnings])
        save_recipe(recipe, self._folder / RECIPE)
        self._emit({"event": "verdict"} | findings)

    def _train(self) -> None:
        labels = _labels(self._fitting.rules)
        keep = Paced(self._checkpoint, checkpoint.EVERY)
        show = Paced(lambda: self._tell(self._showing.glimpse()), showing.PREVIEW_EVERY)
        self._tell([{"event": "phase", "phase": "training"}])
        for step in self._fitting.train():
            losses = {"loss": step.loss, "losses": dict(zip(labels, step.losses, strict=True))}
            timing = {"seconds": time.perf_counter() - self._started, "done": step.share_done}
            self._tell([{"event": "step", "step": step.number} | losses | timing])
            if not self._fitting.ending:
                keep()
                show()
        self._tell([{"event": "phase", "phase": "saving"}])

    def _tell(self, events: Iterable[Event]) -> None:
        """Between steps the state is whole, so a stop there loses nothing. One elsewhere keeps the last checkpoint."""
        try:
            for event in events:
                self._emit(event)
        except KeyboardInterrupt:
            self._checkpoint()
            raise

    def _checkpoint(self) -> None:
        if steps := self._fitting.steps:
            recipe = self._fitting.recipe.model_dump()
            run = {"recipe": recipe, "digests": self._digests, "threads": torch.get_num_threads()}
            state = run | {"seconds": time.perf_counter() - self._started, "fitting": self._fitting.state()}
            save_checkpoint(self._folder / CHECKPOINT, steps, state)

    def _save(self) -> Recipe:
        """Write the adapter, and give the recipe that makes it again."""
        assert self._recipe.found
        steps = self._fitting.stopper.kept_step or None
        recipe = self._recipe.changed(found=self._recipe.found.model_copy(update={"steps": steps}))
        if steps:
            write_lora(self._folder / LORA, self._fitting.lora(), recipe_text(recipe))
        return recipe


def _is_tiny(model: Model) -> bool:
    """Whether a second thread would only wait for the first."""
    return model.tokens * model.width < TINY and sum(map(torch.numel, model.text_weights())) < TINY_ENCODER


def _same_settings(now: Recipe, digests: dict[str, str], earlier: State, folder: Path) -> Recipe:
    """The checkpoint's, once it is known that those of `now` would train no differently. Its files may have moved."""
    before, known = Recipe.from_tables(earlier["recipe"]), earlier["digests"]
    for key, path in {"model": now.model.id, "start": now.train.start, "prompts": now.train.prompts}.items():
        # Format 1 filed a digest under the file's path, and had none of the model.
        was = known.get(key) or known.get(getattr(before.train, key, None))
        if was and key in digests and was != digests[key]:
            raise InputError(f"{path} was changed since the run stopped: put it back, or train a new job")
    if earlier["fitting"]["ending"]:  # a run that has taken its last step writes their number into its recipe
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
