"""The time of a step in each family: ours against the published recipe. On tiny models, or at full size on CUDA."""

import argparse
import gc
import math
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from operator import call
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor

from benchmarks.baseline import TIMESTEPS, Baseline
from benchmarks.full_size import peak_gigabytes, seconds_a_call
from engine.errors import first_line
from engine.language import parse_phrase
from engine.lora.adapter import Adapter
from engine.models.base import Model
from engine.models.known import KNOWN_MODELS
from engine.models.loading import choose_device, load_model
from engine.objective.pool import load_pool
from engine.recipe import PipelineSettings, as_recipe
from engine.sampling.denoiser import Denoiser
from engine.training.context import TrainingContext
from engine.training.step import Trainer
from scripts.tiny.pipelines import BASE, DISTILLED, SETTINGS, save_tiny
from scripts.tiny.published import full_size_transformer

PHRASE = "#:0.4|red=blue:0.8|blue%red:-0.1"
RANK, RATE = 8, 1e-4
# For each tiny pipeline, the end of the id of the checkpoint whose transformer it takes on at full size.
FULL_SIZE = {
    "sana": "600M_512px_diffusers",
    "z-image": "Z-Image",
    "klein": "klein-base-4B",
    "qwen-image": "Qwen-Image",
    "krea": "Krea-2-Raw",
    "anima": "Anima-Base-v1.0-Diffusers",
    "flux": "FLUX.1-dev",
    "sd3": "3.5-medium",
}


def timed(step: Callable[[], Tensor], seconds: float, least: int) -> float:
    """Seconds a step, over at least so many seconds and so many steps."""
    started, steps = time.perf_counter(), 0
    while steps < least or time.perf_counter() - started < seconds:
        seconds_a_call(step, 1)
        steps += 1
    return (time.perf_counter() - started) / steps


def ours(model: Model, phrase: str, seconds: float) -> tuple[float, str]:
    adapter = Adapter(model, RANK, seed=0)
    denoiser = Denoiser(model, adapter)
    trainer = Trainer(TrainingContext(denoiser, parse_phrase(phrase), load_pool(), seed=0), RATE)
    denoiser.text.encode(list(trainer.prompts()))
    timed(trainer.step, seconds * (2 if denoiser.graphs.enabled else 0.1), least=2)  # any recording
    pace = timed(trainer.step, seconds, least=2)
    ways = {"graphs": denoiser.graphs.enabled, "checkpointing": model.transformer.is_gradient_checkpointing}
    adapter.remove()
    return pace, ", ".join([f"{denoiser.batch} rows", *filter(ways.get, ways)])


def theirs(model: Model, phrase: str, rounds: int) -> float:
    """A step's cost is linear in the timestep that it draws, so the two middle ones give the mean."""
    baseline = Baseline(model, parse_phrase(phrase), load_pool(), RATE, RANK, seed=0)
    baseline.step(stop=0)
    stops = [(TIMESTEPS - 1) // 2, TIMESTEPS // 2] * rounds
    return sum(seconds_a_call(partial(baseline.step, stop), 1) for stop in stops) / len(stops)


def at_full_size(tiny: Model, name: str, side: int, layers: int | None) -> Model:
    """The published transformer with random weights. The tiny encoder's tokens are repeated to its width."""
    (checkpoint,) = (each for each in KNOWN_MODELS if each.id.endswith(FULL_SIZE[name]))
    changes: dict[str, Any] = {"concat_padding_mask": False} if name == "anima" else {}
    changes |= {key: layers for key in ("n_layers", "num_layers", "num_single_layers") if layers and key in tiny.config}
    pipeline, usual = tiny.pipeline, torch.get_default_dtype()
    try:
        torch.set_default_dtype(tiny.dtype)
        with tiny.device:
            pipeline.transformer = full_size_transformer(checkpoint, **changes).eval()
    finally:
        torch.set_default_dtype(usual)
    config = pipeline.transformer.config
    keys = "caption_channels", "cap_feat_dim", "joint_attention_dim", "text_hidden_dim", "text_embed_dim"
    width = next(config[key] for key in keys if key in config)
    if name == "anima":
        pipeline.text_conditioner.register_to_config(min_sequence_length=512)
    if name == "sd3":  # the tiny CLIPs have fewer places than the real ones' 77, so T5 makes up for them
        text_tokens = tiny.family.call["max_sequence_length"] + 77 - pipeline.tokenizer_max_length

    class StandIn(type(tiny)):  # type: ignore[misc]
        def embed(self, prompts: list[str]) -> list[Tensor]:
            texts = [text.tile(math.ceil(width / text.shape[-1]))[..., :width] for text in super().embed(prompts)]
            return [text.repeat(1, config.num_text_layers // 2, 1) for text in texts] if name == "krea" else texts

    # The tiny autoencoders shrink a picture less than the real ones, so a smaller one gives as many tokens.
    pixels = side // checkpoint.stride * pipeline.vae_scale_factor * (1 if name == "sana" else 2)
    settings: dict[str, Any] = {"height": pixels, "width": pixels}
    settings |= {"max_sequence_length": text_tokens} if name == "sd3" else {}
    model: Model = StandIn(pipeline, PipelineSettings(**settings), tiny.device)
    return model


def compare(name: str, parent: Path, options: argparse.Namespace) -> str:
    device = choose_device(options.device or ("cuda" if options.full else "cpu"))
    model = load_model(as_recipe("", model=save_tiny(name, parent), pipeline=SETTINGS), device)
    if options.full:
        model = at_full_size(model, name, options.side, options.layers)
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
    mine, ways = ours(model, options.phrase, seconds=2)
    memory = f", {peak_gigabytes(device):.1f} GB" if device.type == "cuda" else ""
    report = f"ours {mine * 1e3:.0f} ms ({ways}{memory})"
    gc.collect()
    torch.cuda.empty_cache()
    try:
        other = theirs(model, options.phrase, rounds=1 if options.full else 8)
    except torch.OutOfMemoryError:
        return f"        {report}; the baseline runs out of memory"
    return f"{other / mine:5.1f}×  {report}; baseline {other * 1e3:.0f} ms"


def in_own_process(work: Callable[..., str], *arguments: Any) -> str:
    """A fault on the card spoils all that a process does after it."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(BASE | DISTILLED)}; by default all")
    parser.add_argument("--phrase", help=f"by default {PHRASE.replace('%', '%%')}, or with --full red=blue")
    parser.add_argument("--device")
    parser.add_argument("--full", action="store_true", help="the published transformers, with random weights")
    parser.add_argument("--side", type=int, default=512, help="of the picture, with --full")
    parser.add_argument("--layers", type=int, help="fewer than the published number, with --full")
    options = parser.parse_args()
    options.phrase = options.phrase or ("red=blue" if options.full else PHRASE)
    with TemporaryDirectory() as parent:
        for name in options.names or (BASE if options.full else BASE | DISTILLED):
            started = time.perf_counter()
            try:
                outcome = (in_own_process if options.full else call)(compare, name, Path(parent), options)
            except Exception as error:  # the other families still have their turn
                outcome = f"failed: {type(error).__name__}: {first_line(error)}"
            print(f"{name:22}{outcome}  [{time.perf_counter() - started:.0f} s]", flush=True)


if __name__ == "__main__":
    main()
