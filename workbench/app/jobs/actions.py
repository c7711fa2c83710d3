"""What the keys of the jobs pane do. Each may ask a question, and does what is slow off the UI thread."""

from asyncio import to_thread
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from engine.errors import InputError
from engine.files import output_folder
from engine.jobs.runner import resume
from engine.jobs.store import Job, State
from engine.language import RANDOM_PROMPT, parse_phrase
from engine.models import usage_lines
from engine.models.catalog import family_at_hand
from engine.recipe import Recipe, load_recipe
from engine.runs import LORA, RECIPE
from workbench.app.dialogs import Blanks, Choice, Entry, Picker
from workbench.app.jobs.dialogs.forms import Forms, Launch
from workbench.app.jobs.dialogs.sample import SampleDialog
from workbench.app.jobs.dialogs.text_viewer import TextViewer
from workbench.app.jobs.settings import Settings
from workbench.app.jobs.table import JobTable
from workbench.app.jobs.watcher import JobRow
from workbench.app.keys import JOB_KEYS
from workbench.app.models import ModelPicker
from workbench.app.notices import complain, tell
from workbench.text import path_name

NEED_A_LORA = ("try", "use", "export", "build")


@dataclass
class RecipeChosen(Message):
    """A job's recipe is wanted in the editor."""

    recipe: Recipe


class JobActions:
    """`owner` shows their dialogs and notices. `recipe` gives the one on the screen, and `launch` starts a job."""

    def __init__(
        self,
        owner: Widget,
        table: JobTable,
        settings: Settings,
        keys: Mapping[str, str],
        recipe: Callable[[], Recipe],
        launch: Callable[[Recipe, Sequence[str]], None],
    ) -> None:
        self._owner, self._table, self._settings, self._keys = owner, table, settings, keys
        self._recipe_on_screen, self._start_job = recipe, launch
        self._ask, self._forms = owner.app.push_screen_wait, Forms(owner.app)
        self._by_id: dict[str, Callable[[], Awaitable[None]]] = {
            "actions": self._list_actions,
            "compare": self._compare,
            "stop": self._stop,
            "resume": self._resume,
            "remove": self._remove,
            "log": self._show_log,
            "load": self._load_recipe,
            "build": self._build_on,
            "try": self._sample,
            "use": self._show_usage,
            "export": self._export,
            "model": self._choose_model,
            "sweep": self._sweep,
            "slurm": self._send_to_slurm,
        }

    async def run(self, name: str) -> None:
        """`name` is the id of its key."""
        try:
            await self._by_id[name]()
        except Exception as error:  # whatever it was, the user's unsaved work must outlive it
            complain(self._owner, next((key.description for key in JOB_KEYS if key.id == name), name.title()), error)

    @property
    def _row(self) -> JobRow:
        if not (row := self._table.selected):
            raise InputError("there is no job yet")
        return row

    async def _list_actions(self) -> None:
        row, keys = self._row, self._keys
        has_lora = await to_thread((row.job.folder / LORA).is_file)
        ids = [*NEED_A_LORA * has_lora, "log", "compare", "load", *["resume"] * row.state.can_resume]
        ids.append("stop" if row.state.is_live else "remove")
        uses = {key.id: (key.description, key.tooltip) for key in JOB_KEYS} | {
            "stop": ("Stop", "Save the job, and end it")
        }
        entries = [Entry(id, uses[id][0], uses[id][1], Content(keys[id])) for id in ids]
        if chosen := await self._ask(Picker(f"Job {row.job.id}", entries, "Type to search")):
            await self.run(chosen)

    async def _compare(self) -> None:
        row, table = self._row, self._table
        table.mark(None if table.marked else row.job.id)
        if table.marked:
            tell(self._owner, f"Select a job to see it beside job {row.job.id}; {self._keys['compare']} ends that.")

    async def _stop(self) -> None:
        job, live = self._row.job, self._sweep_jobs(lambda state: state.is_live)
        jobs = (
            await self._choose("Stop", f"{len(live)} jobs of this sweep have not ended.", live) if live[1:] else [job]
        )
        for each in sorted(jobs, key=lambda each: -each.id):  # those that wait go first, or each would start in turn
            if each is job or (await to_thread(each.state)).is_live:
                await to_thread(each.stop)

    async def _resume(self) -> None:
        job, unfinished = self._row.job, self._sweep_jobs(lambda state: state.can_resume)
        question = f"{len(unfinished)} jobs of this sweep can go on."
        for each in await self._choose("Resume", question, unfinished) if unfinished[1:] else [job]:
            step = await to_thread(resume, each, self._settings.typed("device"))
            if each is job:
                news = f"goes on from step {step}" if step else "has no checkpoint, and starts afresh"
                tell(self._owner, f"Job {job.id} {news}.")

    async def _remove(self) -> None:
        row, ended = self._row, self._sweep_jobs(lambda state: not state.is_live)
        if row.state.is_live:
            raise InputError(f"job {row.job.id} is {row.state}; stop it first")
        question = f"Delete job {row.job.id} for good, with its LoRA and its other files?"
        for job in sorted(await self._choose("Remove", question, ended), key=lambda job: -job.id):
            await to_thread(job.remove)

    async def _show_log(self) -> None:
        job = self._row.job
        await self._ask(TextViewer(f"Log of job {job.id}", partial(_log, job)))

    async def _load_recipe(self) -> None:
        self._owner.post_message(RecipeChosen(await to_thread(_recipe, self._row.job)))

    async def _build_on(self) -> None:
        job, recipe, lora = await self._trained()
        self._settings.boxes["model"].value, self._settings.boxes["start"].value = recipe.model.id, str(lora)
        await self._owner.app.run_action("screen.go_to('phrase')")
        tell(self._owner, f"Runs now start from the LoRA of job {job.id}, until you clear the start box.")

    async def _sample(self) -> None:
        job, recipe, _ = await self._trained()
        named = (prompt for rule in parse_phrase(recipe.phrase) for prompt in rule.prompts)
        await self._ask(
            SampleDialog(job, recipe, next((each for each in named if each and RANDOM_PROMPT not in each), ""))
        )

    async def _show_usage(self) -> None:
        job, recipe, lora = await self._trained()
        lines = await to_thread(usage_lines, recipe, lora)
        await self._ask(TextViewer(f"Using the LoRA of job {job.id}", lambda: lines))

    async def _export(self) -> None:
        job, recipe, lora = await self._trained()
        await to_thread(_check_export, recipe)
        offer = {"file": f"job-{job.id}-comfyui{lora.suffix}"}
        if typed := await self._ask(Blanks("Export for ComfyUI", offer)):
            path = await to_thread(_export, lora, typed[0])
            tell(self._owner, f"Wrote {path_name(path)}. Put it in ComfyUI's models/loras.")

    async def _choose_model(self) -> None:
        if model := await self._ask(ModelPicker()):
            self._settings.boxes["model"].value = model

    async def _sweep(self) -> None:
        await self._launch(await self._forms.sweep(self._recipe_on_screen()))

    async def _send_to_slurm(self) -> None:
        await self._launch(await self._forms.slurm(self._recipe_on_screen()))

    async def _launch(self, launch: Launch | None) -> None:
        if launch:
            self._start_job(*launch)
            await self._owner.app.run_action("screen.go_to('jobs')")

    async def _trained(self) -> tuple[Job, Recipe, Path]:
        job = self._row.job
        recipe, lora = await to_thread(_recipe, job), job.folder / LORA
        if not await to_thread(lora.is_file):
            raise InputError(f"job {job.id} has no LoRA" + " yet; stopping it saves one" * self._row.state.is_live)
        return job, recipe, lora

    def _sweep_jobs(self, is_wanted: Callable[[State], bool]) -> list[Job]:
        """Such jobs of the selected one's sweep, if it is one of them itself."""
        row = self._row
        sweep = row.job.sweep if is_wanted(row.state) else None
        return [each.job for each in self._table.listed if sweep and each.job.sweep == sweep and is_wanted(each.state)]

    async def _choose(self, verb: str, question: str, sweep_jobs: Sequence[Job]) -> Sequence[Job]:
        job = self._row.job
        answers: dict[str, Sequence[Job]] = {f"{verb} job {job.id}": [job]}
        answers |= {f"{verb} all {len(sweep_jobs)} of the sweep": sweep_jobs} if sweep_jobs[1:] else {}
        answer = await self._ask(Choice(verb, question, *answers, "Cancel"))
        return answers.get(str(answer), ())


def _recipe(job: Job) -> Recipe:
    return load_recipe(job.own_folder() / RECIPE)


def _check_export(recipe: Recipe) -> None:
    """Refuse a family that ComfyUI lacks before asking for a name."""
    from engine.export import for_comfyui

    if family := family_at_hand(recipe.model.id):
        for_comfyui({}, family)


def _export(lora: Path, name: str) -> Path:
    from engine.export import export_for_comfyui

    export_for_comfyui(lora, path := output_folder(name))
    return path


def _log(job: Job) -> str:
    state, result = job.outcome()
    ending = result.get("error") or result.get("verdict")
    return job.log() + ("" if state.is_live else f"{state}: {ending}\n" if ending else f"{state}\n") or "Nothing yet.\n"
