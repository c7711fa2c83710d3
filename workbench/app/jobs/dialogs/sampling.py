"""Has a runner draw prompts with a job's LoRA. That runs off the UI thread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Event

from textual.message import Message

from engine.errors import InputError
from engine.jobs import errands
from engine.jobs.store import Job
from engine.models import vocabulary_warning
from engine.recipe import Recipe
from workbench.app.notices import explain
from workbench.plots.pictures import Pair, pairs_in
from workbench.text import prompt_name

MOST_PAIRS = 16
HINT = "frozen │ trained.  Split prompts with |, and strengths with commas."


@dataclass(frozen=True)
class SampleRequest:
    prompts: Sequence[str]
    strengths: Sequence[float]
    seed: int
    cancel: Event = field(default_factory=Event)


@dataclass
class Sampled(Message):
    request: SampleRequest
    news: str
    pairs: Sequence[Pair] | None = None  # None: those on the screen stay


def sample(job: Job, recipe: Recipe, post: Callable[[Sampled], object], request: SampleRequest) -> Sampled:
    """`post` takes the news from before the end."""
    try:
        if len(request.prompts) * len(request.strengths) > MOST_PAIRS:
            raise InputError(f"at most {MOST_PAIRS} pairs can be drawn at once")
        if errands.must_wait(recipe.model.id, job.device):
            post(Sampled(request, "Waiting for the job that is training on the device…"))
        pairs, folder = [], job.own_folder()
        for strength in request.strengths:
            sheet = errands.sample(
                folder, request.prompts, strength, request.seed, device=job.device, cancel=request.cancel
            )
            pairs += pairs_in(sheet, [f"× {strength:g}  {prompt_name(prompt)}" for prompt in request.prompts])
        warning = vocabulary_warning(recipe.changed(phrase="#", watch=request.prompts, follow=[]))
    except Exception as error:  # a picture is never worth the user's unsaved work
        return Sampled(request, f"✘ {explain(error)}", ())
    return Sampled(request, f"▲ {warning}" if warning else HINT, pairs)
