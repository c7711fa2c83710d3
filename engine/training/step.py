"""One training step.

    z      ~ rollouts of the frozen model
    target = Σ wᵢ·f(z, promptᵢ)
    loss   = Σ weight·‖t(z, prompt) − target‖², over the rules and retention
    θ      ← Adam(θ, mask·∇loss)

`f` is the frozen model, and `t` the same weights with the LoRA `θ`. `engine.objective` has each operator's target, and
the losses that are no mean squared error. GEM and the image losses draw their latents in their own files.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from engine.objective import Hinge, Pixel, Reward, augmented_terms, compile_rule
from engine.objective.loss import Score
from engine.training.checkpoint import TrainerState
from engine.training.context import TrainingContext
from engine.training.gem import hinge_batches
from engine.training.image_loss import ImageRollout, ImageSample, image_losses, image_samples
from engine.training.rollouts import LossBatch, Rollouts, VelocityRollout

MAX_GRADIENT_NORM = 1.0


class Draw(NamedTuple):
    """The frozen side of a step. It outlasts a trained pass that runs out of memory and is repeated."""

    velocities: list[LossBatch]
    images: list[list[ImageSample]]
    hinges: list[LossBatch]


class Trainer:
    """Trains the denoiser's adapter. `held` are the bystanders to retain at first, and `score` is for `;` rules."""

    def __init__(
        self, context: TrainingContext, lr: float, score: Score | None = None, held: Mapping[str, float] | None = None
    ) -> None:
        self._context, self._score = context, score
        self._denoiser, self._adapter = context.denoiser, context.denoiser.adapter
        self._optimizer = torch.optim.Adam([self._adapter.flat], lr, fused=True)
        self.mask: Tensor | None = None  # the gradient mask: while it is set, only these weights train

        context.retention.hold(held or {}, (), is_gentle=True)
        kinds = {type(term) for rule in context.rules for term in compile_rule(rule)}
        self._has_hinges = Hinge in kinds
        self._rollouts: dict[str, Rollouts[Any]] = {}
        if held or kinds.intersection(VelocityRollout.KINDS):
            self._rollouts["velocity"] = Rollouts(context, VelocityRollout)
        for name, kind in (("pixel", Pixel), ("reward", Reward)):
            if kind in kinds:
                self._rollouts[name] = Rollouts(context, partial(ImageRollout, kind))

    def step(self) -> Tensor:
        """Gives each rule's loss before its weight, from before the update: (rules,)."""
        draw = self._draw()
        losses = self._denoiser.within_memory(lambda: self._losses(draw))
        if self.mask is not None:
            self._adapter.gradient.mul_(self.mask)
        torch.nn.utils.clip_grad_norm_(self._adapter.flat, MAX_GRADIENT_NORM)
        self._optimizer.step()
        return losses

    @torch.no_grad()
    def measure(self) -> Tensor:
        """The losses on the next rollouts, with no gradient and no update: (rules,)."""
        draw = self._draw()
        return self._denoiser.within_memory(lambda: self._losses(draw))

    def _draw(self) -> Draw:
        velocities, images = [], []
        for name, rollouts in self._rollouts.items():
            if name == "velocity":
                velocities = self._frozen_pass(rollouts.draw())
            else:
                images.append(image_samples(self._denoiser, rollouts.draw()))
        return Draw(velocities, images, hinge_batches(self._context) if self._has_hinges else [])

    def _frozen_pass(self, rollouts: Sequence[VelocityRollout]) -> list[LossBatch]:
        """One batched pass, which gives the targets and advances the rollouts."""
        queries, batches = [rollout.frozen_queries() for rollout in rollouts], []
        velocities = self._denoiser.frozen([query for each in queries for query in each])
        for rollout, frozen in zip(rollouts, velocities.split([len(each) for each in queries]), strict=True):
            targets = rollout.objective.targets(frozen.flatten(1)[:, None])
            batches.append(LossBatch(rollout.objective, targets, rollout.trained_queries()))
            rollout.advance(frozen)
        return batches

    def _losses(self, draw: Draw) -> Tensor:
        """With gradients on, this leaves that of their weighted sum in the adapter."""
        self._adapter.gradient.zero_()
        parts = [self._trained_pass(draw.velocities)] if draw.velocities else []
        parts += [image_losses(self._context, samples, self._score) for samples in draw.images]
        parts += [self._trained_pass(draw.hinges)] if draw.hinges else []
        return torch.stack(parts).sum(0)[:-1]

    def _trained_pass(self, batches: Sequence[LossBatch]) -> Tensor:
        """The pass, the loss and its gradient, in as many micro-batches as memory asks for. Gives (rules + 1,).

        Each term has a gradient through one row alone, so rows that are still to come can stand as zeros. The
        exception is `%`, which also reads t(∅), and so those rows go first.
        """
        queries = [query for batch in batches for query in batch.queries]
        order = sorted(range(len(queries)), key=lambda index: queries[index].prompt != "")
        trained = queries[0].latent.new_zeros(len(queries), *queries[0].latent.shape).requires_grad_()
        places, done = torch.tensor(order).to(trained.device, non_blocking=trained.is_cuda), 0
        for velocities, backward in self._denoiser.trained_with_gradient([queries[index] for index in order]):
            rows, done = places[done : done + len(velocities)], done + len(velocities)
            trained.detach().index_copy_(0, rows, velocities)
            parts = zip(
                batches, trained.flatten(1)[:, None].split([len(each.queries) for each in batches]), strict=True
            )
            losses = torch.stack([batch.objective.losses(batch.targets, part) for batch, part in parts]).mean(0)
            if torch.is_grad_enabled():
                backward(torch.autograd.grad(losses @ self._context.weights, trained)[0][rows])
        return losses.detach()

    def set_lr(self, lr: float) -> None:
        self._optimizer.param_groups[0]["lr"] = lr

    def prompts(self) -> Iterator[str]:
        """Every prompt that a step may ask for, apart from those of retention."""
        for augmentation in self._context.augmentations:
            for term in (term for rule in self._context.rules for term in augmented_terms(rule, augmentation)):
                yield from (term.prompt, *term.target, *self._denoiser.model.guidance_prompts(term.context))

    def state(self) -> TrainerState:
        return {
            "mask": self.mask,
            "moments": dict(self._optimizer.state[self._adapter.flat]),
            "lr": self._optimizer.param_groups[0]["lr"],
            "context": self._context.state(),
            "rollouts": {name: rollouts.state() for name, rollouts in self._rollouts.items()},
        }

    def restore(self, state: TrainerState) -> None:
        for name, rollouts in state["rollouts"].items():
            self._rollouts[name].restore(rollouts)
        if state["context"]:
            self._context.restore(state["context"])
        self.mask = state["mask"]
        self._optimizer.state[self._adapter.flat] = state["moments"]
        self.set_lr(state["lr"])
