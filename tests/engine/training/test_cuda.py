"""The GPU path. Skipped where there is no CUDA device."""

import pytest
import torch
from diffusers import SanaPipeline
from safetensors.torch import load_file

from benchmarks.full_size import random_sana
from engine import train
from engine.errors import RunError
from engine.jobs.devices import read_gpus
from engine.jobs.errands import sample
from engine.jobs.events import Status
from engine.jobs.runner import launch, resume
from engine.language import parse_phrase
from engine.lora.adapter import Adapter
from engine.models.catalog import POCKET_FOLDER
from engine.models.loading import choose_device, load_model
from engine.objective.pool import load_pool
from engine.recipe import as_recipe
from engine.sampling.denoiser import Denoiser
from engine.training.context import TrainingContext
from engine.training.features import FeatureExtractor
from engine.training.step import Trainer
from scripts.pocket.judge import judge

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

MIXED = "red=red stripe|#|green%dot:-1|yellow--:mode=gem:keep=circle|square++|blue%{random_prompt}"


def trainer_for(denoiser, phrase):
    trainer = Trainer(TrainingContext(denoiser, parse_phrase(phrase), load_pool(), seed=0), 1e-3)
    denoiser.text.finish(trainer.prompts())
    return trainer


@pytest.mark.parametrize(
    ("phrase", "prompt", "word"),
    [
        ("red=blue", "red", "blue"),
        ("red=red stripe|#", "red", "stripe"),
        ("=green", "", "green"),
        ("red++", "", "red"),
        ("red^blue", "red", "blue"),
        (";crimson circle", "crimson circle", "red"),
    ],
)
def test_a_lora_trained_in_bf16_does_its_job_in_the_stock_pipeline(tmp_path, phrase, prompt, word):
    result = train(phrase, out=tmp_path / "run", device="cuda")
    assert result["state"] == "done"
    assert {weight.dtype for weight in load_file(tmp_path / "run/lora.safetensors").values()} == {torch.float32}

    stock = SanaPipeline.from_pretrained(POCKET_FOLDER, dtype=torch.bfloat16).to("cuda")
    stock.load_lora_weights(tmp_path / "run/lora.safetensors")
    call = {"height": 32, "width": 32, "use_resolution_binning": False, "output_type": "pt"}
    pictures = stock([prompt] * 20, generator=torch.Generator().manual_seed(1), **call).images
    assert sum(word in seen for seen in judge(pictures.permute(0, 2, 3, 1))) >= 18


@pytest.mark.parametrize("batch", [32, 3])
def test_recorded_passes_give_the_gradients_of_plain_ones(make_denoiser, batch):
    gradients = []
    for enabled in (False, True):
        denoiser = make_denoiser("cuda")
        denoiser.graphs.enabled, denoiser.batch = enabled, batch
        trainer = trainer_for(denoiser, MIXED)
        trainer.step()
        denoiser.adapter.flat.add_(0.01)
        trainer.set_lr(0)
        for _ in range(20):
            trainer.step()
        assert bool(denoiser.graphs._recordings) == enabled
        gradients.append(denoiser.adapter.gradient)
    assert (gradients[0] - gradients[1]).norm() < 0.02 * gradients[0].norm()


def test_a_step_never_waits_for_the_card(make_denoiser):
    trainer = trainer_for(make_denoiser("cuda"), "red=blue|#|blue%red:-0.1")
    for _ in range(12):  # recording does wait
        trainer.step()
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = [trainer.step() for _ in range(30)]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.stack(losses).isfinite().all()


def test_the_text_encoder_leaves_the_card_and_no_step_needs_it(make_denoiser):
    denoiser = make_denoiser("cuda")
    trainer = trainer_for(denoiser, MIXED)
    for _ in range(30):
        trainer.step()
    assert {weight.device.type for weight in denoiser.model.pipeline.text_encoder.parameters()} == {"cpu"}
    assert denoiser.text.encode(["a late prompt"])[0].is_cuda


def test_running_out_of_memory_halves_the_batch_and_goes_on():
    model = random_sana(torch.device("cuda", 0), torch.bfloat16, layers=8, text_layers=1)
    denoiser = Denoiser(model, Adapter(model, rank=8, seed=0))
    trainer = trainer_for(denoiser, "|".join(f"red {'dot ' * n}=blue" for n in range(16)))
    torch.cuda.empty_cache()
    total, roomy = torch.cuda.mem_get_info()[1], denoiser.batch
    try:
        torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 1e9) / total)
        assert torch.stack([trainer.step() for _ in range(4)]).isfinite().all()
        assert denoiser.batch < roomy
        torch.cuda.set_per_process_memory_fraction(1e6 / total)
        with pytest.raises(RunError, match="out of memory"):
            denoiser.within_memory(lambda: torch.empty(1 << 32, device="cuda"))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def test_features_from_the_card_agree_with_those_on_the_cpu():
    extractors = [FeatureExtractor(load_model(as_recipe(""), choose_device(device))) for device in ("cpu", "cuda")]
    for prompt in ("red", "green dot", "circle", "stripe"):  # enough for the pass to be recorded
        here, there = (extractor.measure(prompt) for extractor in extractors)
        assert torch.cosine_similarity(here.direction.flatten(), there.direction.flatten(), dim=0) > 0.99
        assert torch.cosine_similarity(here.gradient, there.gradient, dim=0) > 0.9


def test_a_queued_job_runs_on_the_card_stops_resumes_and_is_sampled(until):
    (idle, *_), status = read_gpus(), Status()
    job = launch(as_recipe("red=red stripe|dot^plain|green--:mode=gem", steps=120), device="cuda:0")
    until(lambda: (job.follow(status) and status.step > 20) or not job.state().is_live)
    assert job.state() == "running", job.log()
    assert read_gpus()[0].used > idle.used
    job.stop()
    until(lambda: job.state() == "stopped")
    assert resume(job) > 20
    until(lambda: not job.state().is_live)
    assert job.state() == "done", job.log()
    assert (job.result()["steps"], job.result()["reached"] > 0.5) == (120, True)
    sheet = sample(job.folder, ["red"], 1.0, 0, device="cuda")
    assert sheet.crop((0, 0, 32, 32)).tobytes() != sheet.crop((32, 0, 64, 32)).tobytes()
