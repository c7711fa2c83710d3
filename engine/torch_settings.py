"""torch's settings for the whole process, which a run changes and a caller should get back."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch


@contextmanager
def threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def restored_settings() -> Iterator[None]:
    """Within this gradients are on and tensors are fp32, whatever the caller had set."""
    with ExitStack() as undo, torch.inference_mode(False), torch.enable_grad(), torch.random.fork_rng(devices=[]):
        undo.callback(torch.set_default_dtype, torch.get_default_dtype())
        undo.callback(torch.backends.cuda.enable_cudnn_sdp, torch.backends.cuda.cudnn_sdp_enabled())
        card = torch.cuda.current_device() if torch.cuda.is_initialized() else 0
        undo.callback(lambda: torch.cuda.set_device(card) if torch.cuda.is_initialized() else None)
        torch.set_default_dtype(torch.float32)
        yield
