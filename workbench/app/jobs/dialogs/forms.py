"""The questions before a sweep and before a job goes to Slurm."""

import re
from collections.abc import Mapping
from typing import ClassVar

from textual.app import App
from textual.binding import Binding, BindingType

from engine.errors import InputError
from engine.language import parse_phrase
from engine.language.rule import DEFAULT_GUIDANCE, Op
from engine.recipe import Recipe, SlurmSettings
from workbench.app.dialogs import Dialog, captioned
from workbench.app.jobs.settings import number
from workbench.app.widgets import PlainInput

Launch = tuple[Recipe, list[str]]

SWEEP = {
    "guidance": "of ++, -- and = rules, such as 1, 2, 4",
    "weight": "of the last rule, such as 0.5, 1, 2",
    "lr": "such as 1e-3, 3e-3",
    "seed": "such as 0, 1, 2",
}
SLURM = {
    "partition": "the cluster's default",
    "account": "the cluster's default",
    "gpus": "1, or 0 for the device cpu",
    "memory_gb": "the cluster's default",
    "minutes": str(SlurmSettings.model_fields["minutes"].default),
    "sweep": "none; or such as guidance=1,2,4 seed=0,1",
}


class Form(Dialog[dict[str, str]]):
    """Gives what each box holds. A box may stay blank, and says what that means."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("up", "app.focus_previous"), Binding("down", "app.focus_next")]

    def __init__(self, title: str, blanks: Mapping[str, str], offers: Mapping[str, object]) -> None:
        self._boxes = {name: PlainInput(str(offers.get(name, "")), hint, compact=True) for name, hint in blanks.items()}
        super().__init__(title, *captioned(self._boxes), keys="Enter starts · ↑ ↓ boxes · ")

    def on_input_submitted(self) -> None:
        self.dismiss({name: box.value.strip() for name, box in self._boxes.items()})


class Forms:
    """Each gives the recipe to launch and the axes of its sweep, or None. The last answers are offered again."""

    def __init__(self, app: App[object]) -> None:
        self._ask = app.push_screen_wait
        self._sweep: dict[str, str] = {}
        self._slurm: dict[str, str] = {}

    async def sweep(self, recipe: Recipe) -> Launch | None:
        offers = self._sweep or first_sweep(recipe.phrase)
        if not (answers := await self._ask(Form("Sweep: a job for each combination", SWEEP, offers))):
            return None
        self._sweep = answers
        if not (axes := sweep_axes(answers)):
            raise InputError("give values for at least one setting")
        return recipe, axes

    async def slurm(self, recipe: Recipe) -> Launch | None:
        offers = recipe.slurm.model_dump(exclude_none=True) if recipe.slurm else self._slurm
        if not (answers := await self._ask(Form("Send the recipe to Slurm", SLURM, offers))):
            return None
        self._slurm = answers
        return for_slurm(recipe, answers)


def first_sweep(phrase: str) -> dict[str, str]:
    """What is worth trying. An erase stays gentle: past a guidance of 1 its pictures fall apart."""
    ops = {rule.op for rule in parse_phrase(phrase) if rule.op in DEFAULT_GUIDANCE and not rule.assists}
    return {"guidance": "0, 0.5, 1" if Op.ERASE in ops else "1, 2, 4"} if ops else {"seed": "0, 1, 2"}


def sweep_axes(answers: Mapping[str, str]) -> list[str]:
    """Spaces separate values as commas do."""
    return [f"{name}={','.join(re.findall(r'[^, ]+', values))}" for name, values in answers.items() if values]


def for_slurm(recipe: Recipe, answers: Mapping[str, str]) -> Launch:
    """The recipe with its [slurm] table, and the sweep's axes. What the form does not ask stays as it is."""
    table = recipe.slurm.model_dump(exclude=set(answers)) if recipe.slurm else {}
    for name, typed in answers.items():
        if typed and name != "sweep":
            table[name] = typed if name in ("partition", "account") else number(typed)
    return recipe.changed(slurm=table), re.split(r" +(?=[a-z.\d]+ *=)", answers["sweep"]) if answers["sweep"] else []
