"""What comes before a run. Both steps can be slow, so they run off the UI thread."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual.message import Message

from engine.jobs.runner import launch
from engine.jobs.store import Job
from engine.jobs.sweeps import launch_sweep
from engine.models import defaults_warning, vocabulary_warning
from engine.recipe import Recipe
from workbench.app.notices import explain


@dataclass
class VocabularyChecked(Message):
    warning: str | None


@dataclass
class Launched(Message):
    job: Job


@dataclass
class LaunchRefused(Message):
    error: Exception


def check_vocabulary(recipe: Recipe) -> VocabularyChecked:
    try:
        return VocabularyChecked(vocabulary_warning(recipe) or defaults_warning(recipe))
    except Exception as error:  # the tokenizer raises bare Exceptions
        return VocabularyChecked(f"cannot tell which words the model knows: {explain(error)}")


def try_launch(recipe: Recipe, axes: Sequence[str], out: str | None, device: str | None) -> Launched | LaunchRefused:
    try:
        return Launched(launch_sweep(recipe, axes, out, device)[0] if axes else launch(recipe, out, device))
    except Exception as error:  # whatever it was, the user's unsaved work must outlive it
        return LaunchRefused(error)
