"""A real model's velocities at fixed latents, in the form that the verdict measures."""

from collections.abc import Sequence

import torch
from torch import Tensor

from engine.objective import Row
from engine.sampling import Denoiser, Pass, Query, Trajectory

# The first few latents of a coarse trajectory: they span its first half, where concepts are decided.
COARSE_STEPS = 7
STOPS = 4


class FixedLatents:
    """A few latents along each context's frozen trajectory, all from one noise."""

    def __init__(self, denoiser: Denoiser, seed: int) -> None:
        self._denoiser = denoiser
        self._noise = denoiser.model.noise(1, torch.Generator().manual_seed(seed))
        self.start = Query("", self._noise[0], Trajectory(denoiser.model, [""], self._noise, COARSE_STEPS).timestep)
        self._stops: dict[str, list[Query]] = {}
        self._frozen: dict[Row, Tensor] = {}

    def frozen(self, rows: Sequence[Row]) -> Tensor:
        self.visit([row.context for row in rows])
        self._frozen |= self._evaluate(self._denoiser.frozen, [row for row in rows if row not in self._frozen])
        return torch.stack([self._frozen[row] for row in rows])

    def trained(self, rows: Sequence[Row]) -> Tensor:
        self.visit([row.context for row in rows])
        velocities = self._evaluate(self._denoiser.trained, rows)
        return torch.stack([velocities[row] for row in rows])

    def visit(self, contexts: Sequence[str]) -> None:
        """Walk the trajectories of those `contexts` that are new, together."""
        contexts = list(dict.fromkeys(context for context in contexts if context not in self._stops))
        if not contexts:
            return
        noise = torch.cat([self._noise] * len(contexts))
        trajectory, walked = Trajectory(self._denoiser.model, contexts, noise, COARSE_STEPS), []
        for _ in range(STOPS):
            for query in trajectory.queries(Row(context, context) for context in contexts):
                self._stops.setdefault(query.prompt, []).append(query)
            walked.append(self._denoiser.frozen(trajectory.queries(trajectory.guidance_rows)))
            trajectory.advance(walked[-1])
        self._frozen.update(zip(trajectory.guidance_rows, torch.stack(walked, dim=1).flatten(2), strict=True))

    def queries(self, rows: Sequence[Row]) -> list[Query]:
        """Each row at each stop of its context, which has been visited."""
        return [stop._replace(prompt=row.prompt) for row in rows for stop in self._stops[row.context]]

    def _evaluate(self, velocities: Pass, rows: Sequence[Row]) -> dict[Row, Tensor]:
        rows = list(dict.fromkeys(rows))
        if not rows:
            return {}
        return dict(zip(rows, velocities(self.queries(rows)).reshape(len(rows), STOPS, -1), strict=True))
