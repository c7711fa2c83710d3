"""Steps a second at Sana_600M's size, with random weights: ours against the published recipe."""

import argparse
import gc
import resource
import time
from collections.abc import Callable

import torch
from diffusers import AutoencoderDC, SanaPipeline, SanaTransformer2DModel
from torch.utils.flop_counter import FlopCounterMode
from transformers import Gemma2Config, Gemma2Model

from benchmarks.baseline import Baseline
from engine.language import parse_phrase
from engine.lora.adapter import Adapter
from engine.models.families.sana import Sana
from engine.models.loading import choose_device, load_model
from engine.objective.pool import load_pool
from engine.recipe import PipelineSettings, as_recipe
from engine.sampling.denoiser import Denoiser
from engine.training.context import TrainingContext
from engine.training.loop import TrainingLoop
from engine.training.setup import prepare
from engine.training.step import Trainer

PHRASES = ("red=blue", "#:0.4|red=blue:0.8|blue%red:-0.1", "red++")
RANK, RATE = 8, 1e-4
WARM_UP = 12  # steps, by which the usual shapes have been recorded


def random_sana(device: torch.device, dtype: torch.dtype, layers: int = 28, text_layers: int = 26) -> Sana:
    """Sana_600M at 512 px, with a text encoder of Gemma-2-2B's shape and the pocket model's words."""
    pocket = load_model(as_recipe(""), torch.device("cpu")).pipeline
    with device:
        transformer = SanaTransformer2DModel(
            num_layers=layers,
            num_attention_heads=36,
            num_cross_attention_heads=16,
            cross_attention_head_dim=72,
            cross_attention_dim=1152,
            sample_size=16,
        )
        encoder = Gemma2Model(Gemma2Config(vocab_size=len(pocket.tokenizer), num_hidden_layers=text_layers))
        vae = AutoencoderDC(encoder_layers_per_block=(1,) * 6, decoder_layers_per_block=(1,) * 6)
    # Through the host, as a loaded model comes.
    parts = [torch.nn.Module.to(part, "cpu", dtype).eval() for part in (encoder, vae, transformer)]
    return Sana(SanaPipeline(pocket.tokenizer, *parts, pocket.scheduler), PipelineSettings(), device)


def seconds_a_call(work: Callable[[], torch.Tensor], calls: int) -> float:
    started = time.perf_counter()
    for _ in range(calls):
        work().flatten()[0].item()  # a run reads each step's loss
    return (time.perf_counter() - started) / calls


def peak_gigabytes(device: torch.device) -> float:
    if device.type != "cuda":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return torch.cuda.max_memory_reserved(device) / 1e9


def compare(build: Callable[[], Sana], phrase: str, steps: int, peak_rate: float) -> None:
    rules, pool, model = parse_phrase(phrase), load_pool(), build()
    denoiser = Denoiser(model, Adapter(model, RANK, seed=0))
    trainer = Trainer(TrainingContext(denoiser, rules, pool, seed=0), RATE)
    denoiser.text.finish(trainer.prompts())
    gc.collect()  # the last phrase's models
    recorded, denoiser.graphs.enabled = denoiser.graphs.enabled, False
    trainer.step()
    with FlopCounterMode(display=False) as counter:
        trainer.step()
    plain = seconds_a_call(trainer.step, steps // 4)
    denoiser.graphs.enabled = recorded
    if recorded:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        seconds_a_call(trainer.step, WARM_UP)
    ours, memory = seconds_a_call(trainer.step, 2 * steps if recorded else steps), peak_gigabytes(model.device)
    del model, denoiser, trainer

    baseline = Baseline(build(), rules, pool, RATE, RANK, seed=0)
    baseline.step()
    theirs = seconds_a_call(baseline.step, steps)
    # Not on a CPU, whose convolutions can outrun the matrix product that stands for its peak.
    share = f"{counter.get_total_flops() / ours / peak_rate:.0%} of peak, " if recorded else ""
    print(
        f"{phrase:34}{theirs / ours:5.1f}×  ours {ours * 1e3:.0f} ms a step ({plain * 1e3:.0f} without graphs), "
        f"{share}{memory:.1f} GB;  "
        f"baseline {theirs * 1e3:.0f} ms, {baseline.passes / (steps + 1):.0f} passes",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--layers", type=int, help="28 on CUDA, else 2")
    parser.add_argument("--steps", type=int, help="to time; 20 on CUDA, else 8")
    options = parser.parse_args()
    device = choose_device(options.device)
    on_cuda = device.type == "cuda"
    dtype = torch.bfloat16 if on_cuda else torch.float32
    layers, steps = options.layers or (28 if on_cuda else 2), options.steps or (20 if on_cuda else 8)

    def build() -> Sana:
        return random_sana(device, dtype, layers, text_layers=26 if on_cuda else 1)

    side = 8192 if on_cuda else 2048
    square = torch.randn(side, side, device=device, dtype=dtype)
    peak_rate = 2 * side**3 / min(seconds_a_call(lambda: square @ square, 5) for _ in range(3))
    name = torch.cuda.get_device_name(device) if on_cuda else device.type
    print(f"{name}, {dtype}, {layers} layers; peak is {peak_rate / 1e12:.2f} TFLOP/s, on a large matrix product")
    for phrase in PHRASES if on_cuda else PHRASES[:1]:
        compare(build, phrase, steps, peak_rate)
    if on_cuda:
        model = build()
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        started = time.perf_counter()
        with prepare(model, as_recipe(PHRASES[0], steps=100)) as setup:
            steps = len(list(TrainingLoop(setup).train()))
        seconds, memory = time.perf_counter() - started, peak_gigabytes(device)
        print(f"{steps} steps of {PHRASES[0]} with encoding, recording and probes: {seconds:.1f} s, {memory:.1f} GB")


if __name__ == "__main__":
    main()
