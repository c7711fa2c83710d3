"""GEM's hinge (arXiv 2606.00140), on the early latents of one trajectory of the trained model."""

from dataclasses import replace

from engine.objective import Hinge, augmented_terms
from engine.objective.loss import Objective
from engine.training.context import TrainingContext
from engine.training.rollouts import LossBatch

EARLY = 10 / 28  # of the sampler's steps
ETA_DECAY = 0.25  # the hinge closes halfway, so η falls by this at each probe that finds the concept still there


def hinge_batches(context: TrainingContext) -> list[LossBatch]:
    """One for each early latent."""
    denoiser, augmentation = context.denoiser, context.augmentation()
    terms = (augmented_terms(rule, augmentation) for rule in context.rules)
    hinges = [[replace(t, eta=t.eta * context.eta_scale) for t in each if isinstance(t, Hinge)] for each in terms]
    trajectory = context.trajectory(list(dict.fromkeys(term.context for each in hinges for term in each)))
    objective = Objective([*hinges, []], like=trajectory.latents)
    frozen_queries, trained_queries = [], []
    for place in range(round(EARLY * trajectory.length) or 1):
        if place:
            trajectory.advance(denoiser.trained(trajectory.queries(trajectory.guidance_rows)))
        frozen_queries += trajectory.queries(objective.frozen_rows)
        trained_queries.append(trajectory.queries(objective.trained_rows))
    frozen = denoiser.frozen(frozen_queries).flatten(1)[:, None].split(len(objective.frozen_rows))
    return [LossBatch(objective, objective.targets(f), q) for f, q in zip(frozen, trained_queries, strict=True)]
