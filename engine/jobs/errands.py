"""Short work for a runner's loaded model: measuring prompts, and drawing. The model never enters the caller's process.

A request is a folder with its details, and later an answer. It is dropped once the caller lets go of its lock there.
"""

import json
import shutil
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event as Flag
from typing import TYPE_CHECKING, Any

from engine.errors import InputError, RunError, first_line
from engine.files import jobs_home, real_path
from engine.jobs import locks
from engine.jobs.devices import CPU, SPARE, place
from engine.jobs.job import LOCK
from engine.jobs.preflight import refuse_bad_input
from engine.jobs.tickets import Ticket, runner_file, ticket_path, wake_runners
from engine.lora import read_scales
from engine.models import BUILT_IN
from engine.recipe import NoRecipeError, Recipe, as_recipe, load_recipe
from engine.runs import EVENTS, LORA, RECIPE, lora_at

if TYPE_CHECKING:
    from PIL.Image import Image

CALLER, REQUEST, ANSWER, PICTURE = "caller", "request.json", "answer.json", "picture.png"
POLL_SECONDS = 0.02
MOST_PROMPTS = 16


def measure(recipe: Recipe, prompts: Sequence[str], cancel: Flag | None = None) -> None:
    """Return once `prompts` are in the measured field's cache. Raises `InputError` or `RunError`."""
    with _request("measure", recipe, None, cancel, prompts=list(prompts)):
        pass


def sample(
    folder: Path,
    prompts: Sequence[str],
    strength: float | Sequence[float] = 1.0,
    seed: int = 0,
    *,
    model: str | None = None,
    device: str | None = None,
    labelled: bool = False,
    cancel: Flag | None = None,
) -> "Image":
    """Draw with a LoRA: a row for each prompt and strength, frozen on the left and trained on the right.

    `folder` is a run's, or a LoRA file. Raises `InputError` or `RunError`; the latter also once `cancel` is set.
    """
    from PIL import Image

    lora, strengths = lora_at(folder), list(strength) if isinstance(strength, Sequence) else [strength]
    if not 0 < len(prompts) * len(strengths) <= MOST_PROMPTS:
        raise InputError(f"give from 1 to {MOST_PROMPTS} prompts, each counted once for every strength")
    if not all(abs(each) <= 100 for each in strengths):
        raise InputError("the strength must be a number from -100 to 100")
    recipe = sampling_recipe(lora, model).changed(watch=prompts, seed=seed)
    refuse_bad_input(recipe, device)
    details = {"lora": str(real_path(lora)), "strengths": strengths, "is_labelled": labelled}
    with _request("sample", recipe, device, cancel, **details) as request, Image.open(request / PICTURE) as picture:
        return picture.copy()


def sampling_recipe(lora: Path, model: str | None = None) -> Recipe:
    """The model and the pipeline's settings, and nothing that only training needed. Another trainer's LoRA has none."""
    read_scales(lora)
    try:
        recipe = load_recipe(lora)
    except NoRecipeError as error:
        is_in_run = lora.name == LORA and lora.with_name(EVENTS).exists()
        if not (model or is_in_run):
            raise InputError(f"{error}; name its model with --model") from None
        recipe = load_recipe(lora.with_name(RECIPE)) if is_in_run else as_recipe("#")
    recipe = recipe.changed(model=model) if model else recipe.as_run()
    return Recipe(phrase="#", model=recipe.model, pipeline=recipe.pipeline).anchored(Path.cwd())


def must_wait(model_id: str, device: str | None = None) -> bool:
    """Whether a request would wait for a job to end, as every runner that could take it is training."""
    return all(locks.is_held(runner_file(jobs_home(), runner, "busy")) for runner in _place(model_id, device)[0])


def request_folder(home: Path, name: str) -> Path:
    return home / "requests" / name


def _place(model_id: str, device: str | None) -> tuple[list[str], str]:
    """A built-in model is small enough to load twice, so its requests never wait for a job."""
    return ([CPU, SPARE], "cpu") if model_id in BUILT_IN and device in (None, "auto", "cpu") else place(device)


@contextmanager
def _request(task: str, recipe: Recipe, device: str | None, cancel: Flag | None, **details: Any) -> Iterator[Path]:
    """Yield the request's folder once it is done."""
    home, failure = jobs_home(), f"cannot {task} the model {recipe.model.id}"
    ticket = Ticket(f"request-{uuid.uuid4().hex}", *_place(recipe.model.id, device), recipe.model.id)
    folder = request_folder(home, ticket.name)
    try:
        folder.mkdir(parents=True)
        with locks.wait_for(folder / CALLER):
            request = {"task": task, "recipe": recipe.model_dump(), "details": details}
            (folder / REQUEST).write_text(json.dumps(request), encoding="utf-8")
            ticket.post(home)
            answer = _wait_for_answer(home, ticket, cancel or Flag())
            if answer.get("bad_input"):
                raise InputError(answer["error"])
            if answer:
                raise RunError(f"{failure}: {answer['error']}")
            yield folder
    except OSError as error:
        raise RunError(f"{failure}: {first_line(error)}") from error
    finally:
        with suppress(OSError):
            ticket_path(home, ticket.name).unlink()
        shutil.rmtree(folder, ignore_errors=True)


def _wait_for_answer(home: Path, ticket: Ticket, cancel: Flag) -> dict[str, Any]:
    folder, woken = request_folder(home, ticket.name), None
    while ticket_path(home, ticket.name).exists() or locks.is_held(folder / LOCK):
        if woken is None or time.monotonic() > woken + 1:
            wake_runners(home)
            woken = time.monotonic()
        if cancel.wait(POLL_SECONDS):
            return {"error": "it was cancelled"}
    with suppress(FileNotFoundError, ValueError):
        return dict(json.loads((folder / ANSWER).read_bytes()))
    return {"error": "its runner was killed"}
