import pytest
import torch

from engine.models import decoding


@pytest.mark.parametrize("name", ["flux", "qwen-image", "sana"])
def test_a_large_pictures_gradient_is_taken_in_tiles_that_hold_less_and_agree(tiny, name, monkeypatch):
    model = tiny.model(name, height=256, width=192)
    latents, other = model.noise(2, torch.Generator().manual_seed(0)).chunk(2)
    latents, target = latents.clone().requires_grad_(), model.render(other)

    def gradient(side):
        monkeypatch.setattr(decoding, "DECODED_SIDE", side)
        held = [0, 0]  # now, and at most

        class Kept:
            def __init__(self, tensor):
                self.tensor = tensor
                held[0] += tensor.numel()
                held[1] = max(held)

            def __del__(self):
                held[0] -= self.tensor.numel()

        with torch.autograd.graph.saved_tensors_hooks(lambda tensor: Kept(tensor.detach()), lambda kept: kept.tensor):
            pixels = model.render(latents)
            return pixels, torch.autograd.grad((pixels - target).square().sum(), latents)[0].flatten(), held[1]

    (picture, whole, much), (same, tiled, little) = gradient(256), gradient(128)
    torch.testing.assert_close(same, picture)
    assert torch.cosine_similarity(tiled, whole, dim=0) > 0.85
    assert little < 0.5 * much
