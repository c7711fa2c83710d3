"""What a recipe holds, and what each setting may be."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from engine.files import project_path, real_path, user_path
from engine.recipe.faults import SettingError

BUILT_IN_IDS = "pocket", "emoji"  # names and not paths, even where a folder has them too
DEFAULT_MODEL = BUILT_IN_IDS[0]

Count = Annotated[int, Field(gt=0)]
Text = Annotated[str, StringConstraints(min_length=0)]  # any constraint makes pydantic refuse what is not Unicode
Prompt = Annotated[str, StringConstraints(strip_whitespace=True)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)


class ModelSettings(Table):
    id: str = Field(default=DEFAULT_MODEL, min_length=1)
    quantize: Literal["int8", "nf4"] | None = None  # of the transformer's frozen weights


class PipelineSettings(Table):
    """Keyword arguments of the stock pipeline's call. What is left out is the model's own default.

    Each family takes only some of them, and refuses the rest.
    """

    height: Count | None = None
    width: Count | None = None
    num_inference_steps: int | None = Field(default=None, gt=0, le=1000)
    guidance_scale: float | None = Field(default=None, ge=0)
    true_cfg_scale: float | None = Field(default=None, ge=0)
    negative_prompt: str | None = None
    max_sequence_length: int | None = Field(default=None, gt=1)
    complex_human_instruction: list[str] | None = None
    use_resolution_binning: bool | None = None


class TrainSettings(Table):
    steps: Count | None = None  # None: until the edit is done
    lr: float | None = Field(default=None, gt=0)  # None: chosen for the model
    rank: int | None = Field(default=None, gt=0, le=1024)  # None: chosen for the phrase
    seed: int = Field(default=0, ge=0, lt=2**63)
    prompts: str | None = None  # a text file to use as the prompt pool
    start: str | None = None  # an earlier LoRA to build on


class RewardSettings(Table):
    model: str | None = Field(default=None, min_length=1)  # the scorer for `;` rules; None: chosen for the model


class SlurmSettings(Table):
    """What a job asks of Slurm. What is left out is the cluster's own default."""

    partition: str | None = None
    account: str | None = None
    qos: str | None = None
    constraint: str | None = None
    gpus: int | None = Field(default=None, ge=0)  # None: one, unless the job is for the CPU
    cpus: Count | None = None
    memory_gb: Count | None = None
    minutes: Count = 60


class Found(Table):
    """What a run made of the settings that were left open. They count again only for the very same run."""

    inputs: str  # a digest of all that went into it
    family: str
    steps: Count | None = None  # of the adapter that was kept
    lr: float = Field(gt=0)
    rank: int = Field(gt=0, le=1024)
    scorer: str | None = None  # of `;` rules, where none was chosen
    pipeline: PipelineSettings = Field(default_factory=PipelineSettings)


class Recipe(Table):
    # The phrase is not parsed here, so that half-finished work can be saved.
    phrase: Text
    notes: Text = ""
    watch: list[Prompt] = Field(default=[], strict=False)  # prompts that should not change
    follow: list[Prompt] = Field(default=[], strict=False)  # and those that should change with the edit
    model: ModelSettings = Field(default_factory=ModelSettings)
    pipeline: PipelineSettings = Field(default_factory=PipelineSettings)
    train: TrainSettings = Field(default_factory=TrainSettings)
    reward: RewardSettings = Field(default_factory=RewardSettings)
    slurm: SlurmSettings | None = None  # with this table, even an empty one, jobs go to Slurm
    found: Found | None = None

    @classmethod
    def from_tables(cls, tables: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(tables)
        except ValidationError as error:
            raise SettingError(cls, error) from None

    def changed(self, **changes: Any) -> Self:
        """A checked copy. Takes the top-level keys, `model` as an id, and the keys of `[train]`."""
        tables = self.model_dump()
        for key, value in changes.items():
            if key == "model":
                tables["model"]["id"] = os.fspath(value)
            elif key in TrainSettings.model_fields:
                tables["train"][key] = value
            else:
                tables[key] = value
        return self.from_tables(tables)

    def as_run(self) -> Self:
        """A copy in which what its run found stands as chosen."""
        if not (found := self.found):
            return self
        steps = found.steps or self.train.steps
        tables = {"pipeline": found.pipeline, "reward": {"model": self.reward.model or found.scorer}}
        return self.changed(steps=steps, lr=found.lr, rank=found.rank, found=None, **tables)

    def anchored(self, folder: Path) -> Self:
        """A copy whose paths, taken as relative to `folder`, mean the same from anywhere."""

        def file(path: str) -> str:
            return str(real_path(folder / user_path(path)))

        def model(name: str) -> str:
            # A missing ./folder is anchored too, or it would later be looked for somewhere else.
            return file(name) if name.startswith(".") or os.path.lexists(folder / user_path(name)) else name

        return self.with_paths(file, model)

    def relative_to(self, folder: Path) -> Self:
        """An anchored recipe as it is written in `folder`."""

        def file(path: str) -> str:
            return project_path(Path(path), folder)

        def model(name: str) -> str:
            path = file(name) if name.startswith("/") else name
            return path if path == name or path.startswith("../") else f"./{path}"

        return self.with_paths(file, model)

    def with_paths(self, file: Callable[[str], str], model: Callable[[str], str]) -> Self:
        """A copy with each file, and each model that is not built in, named anew."""
        name, scorer, train = self.model.id, self.reward.model, self.train
        return self.changed(
            model=name if name in BUILT_IN_IDS else model(name),
            reward={"model": model(scorer) if scorer and scorer not in BUILT_IN_IDS else scorer},
            prompts=train.prompts and file(train.prompts),
            start=train.start and file(train.start),
        )


def as_recipe(source: Recipe | str, **overrides: Any) -> Recipe:
    """A recipe from a recipe or a phrase, changed by those `overrides` that are not None."""
    recipe = source if isinstance(source, Recipe) else Recipe.from_tables({"phrase": source})
    return recipe.changed(**{key: value for key, value in overrides.items() if value is not None})
