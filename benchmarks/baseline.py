"""The published recipe, on our own objective.

Each step picks one of 14 timesteps, denoises every context from noise with guidance, and evaluates each velocity in
a pass of its own. Text is encoded once and keeps its padding. The LoRA is peft's default, on every attention.
"""

import random
from collections.abc import Sequence
from functools import cache

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from torch import Tensor

from engine.language import Rule
from engine.models.base import Model
from engine.models.families import KREA, SANA
from engine.objective.augmentation import augmented_terms, sample_augmentations
from engine.objective.loss import Objective
from engine.objective.terms import Row

TIMESTEPS = 14


class Baseline:
    def __init__(self, model: Model, rules: Sequence[Rule], pool: Sequence[str], lr: float, rank: int, seed: int):
        torch.manual_seed(seed)
        self.model, self.rules, self.rng = model, rules, random.Random(seed)
        self.augmentations = sample_augmentations(pool, self.rng)
        self.generator = torch.Generator().manual_seed(seed)
        config = LoraConfig(r=rank, lora_alpha=rank, target_modules=["to_q", "to_k", "to_v", "to_out.0"])
        inject_adapter_in_model(config, model.transformer)
        self.layers = [layer for layer in model.transformer.modules() if isinstance(layer, LoraLayer)]
        self.weights = [weight for weight in model.transformer.parameters() if weight.requires_grad]
        for weight in self.weights:
            weight.data = weight.data.float()
        self.optimizer = torch.optim.Adam(self.weights, lr)
        self.alphas = torch.tensor([rule.alpha for rule in rules], device=model.device)
        self.text = cache(self._encode)
        self.passes = 0

    def step(self, stop: int | None = None) -> Tensor:
        augmentation = self.rng.choice(self.augmentations)
        stop = self.rng.randrange(TIMESTEPS) if stop is None else stop
        noise = self.model.noise(1, self.generator)
        objective = Objective([augmented_terms(rule, augmentation) for rule in self.rules], like=noise)
        state = cache(lambda context: self._denoise(context, noise, stop))

        def velocities(rows: Sequence[Row]) -> Tensor:
            return torch.stack([self._velocity(row.prompt, *state(row.context)).flatten(1) for row in rows])

        self._switch(on=False)
        with torch.no_grad():
            frozen = velocities(objective.frozen_rows)
        self._switch(on=True)
        losses = objective.losses(objective.targets(frozen), velocities(objective.trained_rows))
        self.optimizer.zero_grad()
        (losses @ self.alphas).backward()
        torch.nn.utils.clip_grad_norm_(self.weights, 1.0)
        self.optimizer.step()
        return losses.detach()

    def _denoise(self, context: str, latent: Tensor, stop: int) -> tuple[Tensor, Tensor]:
        scheduler = self.model.scheduler(TIMESTEPS)
        prompts = self.model.guidance_prompts(context) if context else ("",)
        for timestep in scheduler.timesteps[:stop]:
            guided = self.model.guide(*(self._velocity(prompt, latent, timestep) for prompt in prompts))
            latent = scheduler.step(guided, timestep, latent, return_dict=False)[0]
        return latent, scheduler.timesteps[stop]

    def _velocity(self, prompt: str, latent: Tensor, timestep: Tensor) -> Tensor:
        self.passes += 1
        return self.model.velocity(latent, timestep[None].float().to(self.model.device), *self.text(prompt))

    @torch.no_grad()
    def _encode(self, prompt: str) -> Sequence[Tensor]:
        # The other families' pipelines either do not pad, or have padding that `encode` keeps.
        padded = self.model.call["max_sequence_length"] if self.model.family in (SANA, KREA) else 1
        return self.model.collate(self.model.encode([prompt]), padded)

    def _switch(self, on: bool) -> None:
        # The same cheap switch as ours, so that the comparison is of recipes and not of peft's overhead.
        for layer in self.layers:
            layer._disable_adapters = not on
