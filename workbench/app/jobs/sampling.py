"""Has a runner draw prompts with a job's LoRA. That runs off the UI thread, and imports what it needs there."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Event

from textual.message import Message

from engine.errors import InputError
from engine.jobs.job import Job
from engine.recipe import Recipe
from workbench.app.notices import explain
from workbench.plots.pictures import Pair, pairs_in
from workbench.text import prompt_name

MOST_PAIRS = 16
HINT = "frozen │ trained.  Split prompts with |, and strengths with commas."


@dataclass(frozen=True)
class Order:
    prompts: Sequence[str]
    strengths: Sequence[float]
    seed: int
    cancel: Event = field(default_factory=Event)


@dataclass
class Sampled(Message):
    order: Order
    news: str
    pairs: Sequence[Pair] | None = None  # None: those on the screen stay


def sample(job: Job, recipe: Recipe, post: Callable[[Sampled], object], order: Order) -> Sampled:
    """`post` takes the news from before the end."""
    try:
        from engine.jobs import errands
        from engine.training.preflight import vocabulary_warning

        if len(order.prompts) * len(order.strengths) > MOST_PAIRS:
            raise InputError(f"at most {MOST_PAIRS} pairs can be drawn at once")
        if errands.must_wait(recipe.model.id, job.device):
            post(Sampled(order, "Waiting for the job that is training on the device…"))
        pairs, folder = [], job.own_folder()
        for strength in order.strengths:
            sheet = errands.sample(folder, order.prompts, strength, order.seed, device=job.device, cancel=order.cancel)
            pairs += pairs_in(sheet, [f"× {strength:g}  {prompt_name(prompt)}" for prompt in order.prompts])
        warning = vocabulary_warning(recipe.changed(phrase="#", watch=order.prompts, follow=[]))
    except Exception as error:  # a picture is never worth the user's unsaved work
        return Sampled(order, f"✘ {explain(error)}", ())
    return Sampled(order, f"▲ {warning}" if warning else HINT, pairs)
