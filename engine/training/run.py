"""A whole run, and the files that it leaves."""

import hashlib
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import torch

from engine.errors import InputError, RunError
from engine.language import Rule
from engine.lora.files import write_lora
from engine.models.base import Model
from engine.recipe import Recipe, recipe_text, save_recipe
from engine.training import checkpoint, showing
from engine.training.checkpoint import State, load_checkpoint, save_checkpoint
from engine.training.defaults import resolved
from engine.training.fitting import Fitting
from engine.training.folder import CHECKPOINT, LORA, RECIPE, Event
from engine.training.pacing import Paced
from engine.training.preflight import vocabulary_warning
from engine.training.ruling import breakdown, find_affected, judge
from engine.verdict.report import quoted

TINY, TINY_ENCODER = 1 << 15, 10**7  # numbers in a layer's output for one row, and weights that encode a prompt


def run(model: Model, recipe: Recipe, folder: Path, emit: Callable[[Event], None]) -> None:
    """Train, save, draw and judge, going on from the folder's checkpoint if it has one.

    `emit` hears how it goes, and stops the run by raising KeyboardInterrupt. The model is given back as it came.
    """
    started = time.perf_counter()
    emit({"event": "phase", "phase": "encoding"})
    recipe = resolved(recipe, model)
    earlier = load_checkpoint(folder / CHECKPOINT, model.device) if (folder / CHECKPOINT).exists() else None
    if earlier:
        recipe = _same_recipe(recipe, earlier, folder)
        for path, digest in _digests(recipe).items():
            if digest != earlier["digests"][path]:
                raise InputError(f"{path} was changed since the run stopped: put it back, or train a new job")
    save_recipe(recipe, folder / RECIPE)
    # Sums come out in an order that depends on the threads, so a run keeps their number to its end.
    threads = earlier["threads"] if earlier else 1 if _is_tiny(model) else torch.get_num_threads()

    def on_indexed(prompts: int, total: int) -> None:
        emit({"event": "phase", "phase": "indexing", "prompts": prompts, "total": total})

    with _threads(threads), closing(Fitting(model, recipe, earlier and earlier["fitting"], on_indexed)) as fitting:
        if earlier:
            started = time.perf_counter() - earlier["seconds"]
        Run(fitting, folder, emit, started).finish()


class Run:
    def __init__(self, fitting: Fitting, folder: Path, emit: Callable[[Event], None], started: float) -> None:
        self._fitting, self._folder, self._emit, self._started = fitting, folder, emit, started
        self._showing, self._digests = showing.Showing(fitting, folder), _digests(fitting.recipe)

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
        findings["notes"] += filter(None, [*cut_notes, *self._showing.troubles.values(), vocabulary_warning(recipe)])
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
        recipe = self._fitting.recipe.changed(steps=self._fitting.stopper.kept_step or None)
        if recipe.train.steps:
            write_lora(self._folder / LORA, self._fitting.lora(), recipe_text(recipe))
        return recipe


def _is_tiny(model: Model) -> bool:
    """Whether a second thread would only wait for the first."""
    return model.tokens * model.width < TINY and sum(map(torch.numel, model.text_weights())) < TINY_ENCODER


def _same_recipe(recipe: Recipe, earlier: State, folder: Path) -> Recipe:
    """The checkpoint's recipe, once it is known that `recipe` would train no differently."""
    before = Recipe.from_tables(earlier["recipe"]).changed(notes=recipe.notes, slurm=recipe.slurm)
    # A run that has taken its last step writes their number into its recipe.
    if before != (recipe.changed(steps=before.train.steps) if earlier["fitting"]["ending"] else recipe):
        raise InputError(f"{folder / RECIPE} was changed since the run stopped: undo that, or train it as a new job")
    return before


def _digests(recipe: Recipe) -> dict[str, str]:
    """Of the files that a resumed run reads again."""
    paths = filter(None, [recipe.train.start, recipe.train.prompts])
    try:
        return {path: hashlib.sha256(Path(path).read_bytes()).hexdigest() for path in paths}
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None


@contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _labels(rules: Sequence[Rule]) -> list[str]:
    """Each rule as typed, numbered where it repeats."""
    texts = [str(rule) for rule in rules]
    repeats = Counter(texts)
    return [text if repeats[text] == 1 else f"{text} ({number})" for number, text in enumerate(texts, start=1)]
