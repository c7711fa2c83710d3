"""Guided denoising, one step at a time, as the stock pipeline does it."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any, TypedDict

import torch
from torch import Tensor

from engine.models.base import Model
from engine.objective import Row
from engine.sampling.denoiser import Pass, Query

# What diffusers' Euler, DPM and UniPC solvers change as they step.
SOLVER_STATE = "_step_index", "model_outputs", "lower_order_nums", "timestep_list", "last_sample", "this_order"


class TrajectoryState(TypedDict):
    latents: Tensor
    position: int
    solver: dict[str, Any]  # by the names in SOLVER_STATE


class Trajectory:
    """Denoises one latent for each of `contexts`, in lockstep, in the recipe's number of steps unless given `steps`."""

    def __init__(self, model: Model, contexts: Sequence[str], noise: Tensor, steps: int | None = None) -> None:
        self.latents = noise
        self.position = 0
        self._model = model
        self._slots = {context: slot for slot, context in enumerate(contexts)}
        self._scheduler = model.scheduler(steps)
        self.length = len(self._scheduler.timesteps)
        by_context = [[Row(prompt, context) for prompt in model.guidance_prompts(context)] for context in contexts]
        self.guidance_rows = [row for part in zip(*by_context, strict=True) for row in part]

    @property
    def timestep(self) -> float:
        return float(self._scheduler.timesteps[self.position])

    def __contains__(self, context: str) -> bool:
        return context in self._slots

    def queries(self, rows: Iterable[Row]) -> list[Query]:
        latents, timestep = self.latents.unbind(), self.timestep
        return [Query(row.prompt, latents[self._slots[row.context]], timestep) for row in rows]

    def guidance_queries(self) -> list[Query]:
        """For `guidance_rows`: by place and not by context, as several latents may share one."""
        rows = zip(self.guidance_rows, cycle(self.latents.unbind()))
        return [Query(row.prompt, latent, self.timestep) for row, latent in rows]

    def advance(self, velocities: Tensor) -> None:
        """Take a step, given the velocities of `guidance_rows`."""
        guided = self._model.guide(*velocities.split(len(self.latents)))
        timestep = self._scheduler.timesteps[self.position]
        self.latents = self._scheduler.step(guided, timestep, self.latents, return_dict=False)[0]
        self.position += 1

    @torch.no_grad()
    def run(self, velocities: Pass) -> Tensor:
        """Go on to the end, and give the clean latents."""
        while self.position < self.length:
            self.advance(velocities(self.guidance_queries()))
        return self.latents

    def state(self) -> TrajectoryState:
        solver = {name: value for name, value in vars(self._scheduler).items() if name in SOLVER_STATE}
        return {"latents": self.latents, "position": self.position, "solver": solver}

    def restore(self, state: TrajectoryState) -> None:
        self.latents, self.position = state["latents"], state["position"]
        vars(self._scheduler).update(state["solver"])
