"""How much of a difference between two velocities is only rounding.

In bf16 that is near a hundredth of a velocity, and so is a subtle concept on a large model.
"""

import torch

from engine.evaluation.probes import FixedLatents
from engine.objective import Row
from engine.sampling import Denoiser
from engine.verdict.probe import rms


def noise_floor(denoiser: Denoiser, latents: FixedLatents) -> float:
    """The root mean square difference of two passes that differ only in how they round.

    A latent is moved by its last bit, both ways. In `f(z + δ) + f(z − δ) − 2·f(z)` the true change cancels, and the
    rounding of six passes stays.
    """
    stops, generator = latents.queries([Row("", "")]), torch.Generator().manual_seed(0)
    middle = torch.stack([stop.latent for stop in stops]).to("cpu", denoiser.model.dtype)
    up = middle.nextafter((torch.randn(middle.shape, generator=generator).sign() * torch.inf).to(middle.dtype)).float()
    sides = denoiser.model.place(torch.stack([up, 2 * middle.float() - up]))
    queries = [stop._replace(latent=latent) for side in sides for stop, latent in zip(stops, side, strict=True)]
    above, below = denoiser.frozen(queries).flatten(1).chunk(2)
    return float(rms((above + below - 2 * latents.frozen([Row("", "")])[0])[None])) / 3**0.5
