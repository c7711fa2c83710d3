"""What every family must do, on a tiny random stock pipeline that is loaded from a folder as a user's would be."""

from contextlib import closing
from types import SimpleNamespace

import pytest
import torch
from diffusers.models.transformers import transformer_cosmos
from safetensors.torch import load_file
from torch.nn.functional import interpolate
from torch.overrides import TorchFunctionMode

from engine.errors import InputError
from engine.fields.measured import FeatureCache
from engine.language import parse_phrase
from engine.lora.adapter import Adapter
from engine.lora.files import write_lora
from engine.models.catalog import fingerprint
from engine.models.loading import choose_device, load_model
from engine.preview.check import check
from engine.sampling.denoiser import Denoiser, Query
from engine.sampling.text_statistics import load_statistics
from engine.sampling.trajectory import Trajectory
from engine.scorers.scorer import Scorer
from engine.training.closed_form.edit import ClosedFormEdit, SearchFindings
from engine.training.context import TrainingContext
from engine.training.features import FeatureExtractor
from engine.training.run import run_training
from engine.training.step import Trainer
from scripts.tiny.pipelines import BASE, DISTILLED, save_tiny
from scripts.tiny.stock import draw_stock, load_stock

PROMPTS = ["A Red stripe", "", "blue dots on a square, with something in the background"]
POOL = ["a square", "yellow dots on a circle", "something plain", "the green triangle"]

every_family = pytest.mark.parametrize("name", BASE)
on_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def seeded(seed):
    return torch.Generator().manual_seed(seed)


def assert_same(left, right):
    torch.testing.assert_close(left, right, atol=1e-3, rtol=1e-3)


def our_drawing(model, velocities):
    """For each of PROMPTS: the guided velocity of each step, the final latent, and the picture."""
    noise = torch.cat([model.noise(1, seeded(seed)) for seed in range(len(PROMPTS))])
    trajectory, guided = Trajectory(model, PROMPTS, noise), []
    while trajectory.position < trajectory.length:
        rows = velocities(trajectory.guidance_queries())
        guided.append(model.guide(*rows.split(len(noise))))
        trajectory.advance(rows)
    return torch.stack(guided, dim=1), trajectory.latents, (model.render(trajectory.latents) / 2 + 0.5).clamp(0, 1)


def stock_drawing(pipeline, call):
    """The same, as its scheduler sees it."""
    guided, latents, step = [], [], pipeline.scheduler.step

    def watched(velocity, *args, **options):
        guided.append(velocity)
        latents.append(step(velocity, *args, **options)[0])
        return latents[-1:]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline.scheduler, "step", watched)
        pictures = [draw_stock(pipeline, prompt, seed, call) for seed, prompt in enumerate(PROMPTS)]
    guided, latents = (torch.cat(steps).unflatten(0, (len(PROMPTS), -1)).float() for steps in (guided, latents))
    return guided, latents[:, -1], torch.cat(pictures).float()


def stirred(denoiser):
    flat = denoiser.adapter.flat
    flat.add_(0.05 * torch.randn(len(flat), generator=seeded(0)).to(flat.device))
    return denoiser


def guided_by(name, scale):
    """The setting that gives u + scale·(c − u)."""
    key = "true_cfg_scale" if name in ("qwen-image", "flux") else "guidance_scale"
    return {key: scale - 1 if name in ("z-image", "krea") else scale}


@pytest.mark.parametrize("case", ["unguided", "guided", "negative prompt, oblong and cut short"])
@every_family
def test_frozen_sampling_equals_the_stock_pipeline(tiny, name, case):
    scale = 1.0 if case == "unguided" else 3.0
    settings = guided_by(name, scale)
    if case.startswith("negative"):
        settings |= {"height": 64, "max_sequence_length": 9}
        settings |= {"negative_prompt": "green circle"} if name != "klein" else {}
    denoiser = stirred(tiny.denoiser(name, **settings))  # which the frozen side must not feel
    assert denoiser.model.guidance == scale
    assert_same(our_drawing(denoiser.model, denoiser.frozen), stock_drawing(tiny.stock(name), denoiser.model.call))


@pytest.mark.parametrize("name", DISTILLED)
def test_a_distilled_model_is_sampled_in_few_steps_without_guidance(tiny, name):
    denoiser = tiny.denoiser(name, num_inference_steps=None)
    model = denoiser.model
    assert model.call["num_inference_steps"] <= 8
    assert (model.guidance, len(model.guidance_prompts("red"))) == (1, 1)
    assert_same(our_drawing(model, denoiser.frozen), stock_drawing(tiny.stock(name), model.call))


@every_family
def test_a_batch_of_unequal_rows_equals_its_rows_singly(tiny, name):
    denoiser = stirred(tiny.denoiser(name))
    prompts, latents = [*PROMPTS, "red dot " * 9], denoiser.model.noise(4, seeded(0))
    queries = [Query(*row) for row in zip(prompts, latents, (999.0, 500.0, 20.0, 700.0), strict=True)]
    together = denoiser.trained(queries)
    singly = Denoiser(denoiser.model, denoiser.adapter)  # which encodes each prompt by itself too
    assert_same(together, torch.cat([singly.trained([query]) for query in queries]))
    other_prompts = [query._replace(prompt="green") for query in queries]
    assert (together - denoiser.trained(other_prompts)).flatten(1).abs().amax(1).min() > 0.02


@every_family
def test_the_exported_file_gives_the_stock_pipeline_our_trained_model(tiny, name, tmp_path):
    denoiser = stirred(tiny.denoiser(name))
    write_lora(tmp_path / "lora.safetensors", denoiser.adapter.lora(), "")
    stock = load_stock(tiny.folder(name))
    stock.load_lora_weights(tmp_path / "lora.safetensors")
    trained, frozen = (our_drawing(denoiser.model, side) for side in (denoiser.trained, denoiser.frozen))
    assert_same(trained, stock_drawing(stock, denoiser.model.call))
    assert (trained[0] - frozen[0]).abs().max() > 0.05


def closed_form(denoiser, phrase):
    return ClosedFormEdit(denoiser, load_statistics(denoiser.model), parse_phrase(phrase), POOL).apply(SearchFindings())


def train(denoiser, phrase, steps, scorer=None):
    """The loss on the batches of so many steps, before they are taken and after."""
    flat = denoiser.adapter.flat

    def go(learning):
        start, trainer, total = (
            flat.clone(),
            Trainer(TrainingContext(denoiser, parse_phrase(phrase), POOL, seed=0), 3e-4, scorer),
            0.0,
        )
        for _ in range(steps):
            total += float(trainer.step().sum())
            if not learning:
                flat.copy_(start)
        return total

    before, _, after = go(False), go(True), go(False)
    return before, after


@pytest.mark.parametrize("phrase", ["red=blue", "=green", "red++", "red--", "red~blue", "red%blue", "red#red"])
@every_family
def test_every_velocity_operator_lowers_its_loss(tiny, name, phrase):
    denoiser = tiny.denoiser(name)
    if "%" in phrase:  # gradients must do it alone, but `%` needs the hold that the closed-form edit gives it
        closed_form(denoiser, phrase)
    if "#" in phrase:  # a pin has no loss until something else has moved its prompt
        stirred(denoiser)
    before, after = train(denoiser, phrase, steps=3)
    assert after < before


@pytest.mark.parametrize("phrase", ["red^blue", ";red", "red--:mode=gem"])
@every_family
def test_pixels_rewards_and_gem_lower_their_losses(tiny, name, phrase, monkeypatch):
    monkeypatch.setattr("engine.objective.terms.PIXEL_ANCHOR", 0)  # it starts at no loss, and so can only rise
    denoiser = tiny.denoiser(name, is_gem="gem" in phrase)
    before, after = train(denoiser, phrase, 3, Scorer("pocket", denoiser.model.device) if ";" in phrase else None)
    assert after < before


@every_family
def test_the_closed_form_edit_alone_does_most_of_a_write_and_spares_other_words(tiny, name):
    denoiser = tiny.denoiser(name)
    closed_form(denoiser, "red=blue")
    latents = denoiser.model.noise(4, seeded(0))

    def gap(velocities, word, other):
        ours, theirs = (
            [Query(wording.format(each), latent, 800.0) for wording in ("a {}", "a photo of {}") for latent in latents]
            for each in (word, other)
        )
        return (velocities(ours) - denoiser.frozen(theirs)).norm()

    edit = gap(denoiser.frozen, "red", "blue")
    assert gap(denoiser.trained, "red", "blue") < 0.6 * edit
    assert max(gap(denoiser.trained, word, word) for word in ("green", "square")) < 0.6 * edit


@every_family
def test_checkpointing_gives_the_same_gradient(tiny, name):
    denoiser, gradients = stirred(tiny.denoiser(name)), []
    queries = [Query("red dot", denoiser.model.noise(1, seeded(0))[0], 500.0)]
    for _ in range(2):
        denoiser.adapter.gradient.zero_()
        for velocities, backward in denoiser.trained_with_gradient(queries):
            backward(velocities)
        gradients.append(denoiser.adapter.gradient.clone())
        denoiser.model.transformer.enable_gradient_checkpointing()
    assert gradients[0].any()
    assert_same(*gradients)


@every_family
def test_the_measured_field_judges_a_phrase(tiny, name, monkeypatch):
    recipe = tiny.recipe(name, "red=blue")
    measurements = FeatureCache(fingerprint(recipe.model.id), recipe.pipeline)
    with closing(FeatureExtractor(tiny.model(name))) as extractor:
        measurements.learn_defaults(extractor.defaults)

        def measure(_, prompts):  # in this process, as a new one takes seconds to import torch
            for prompt in measurements.missing(prompts):
                measurements.write(prompt, extractor.measure(prompt))

        monkeypatch.setattr("engine.preview.check.measure", measure)
        report = check(recipe, field="measured").to_json()
    assert report["points"]["red"]["moved"] > max(0.1, 2 * report["points"][""]["moved"])


@pytest.mark.slow
@every_family
def test_a_resumed_run_ends_as_one_that_was_never_stopped(tiny, name, tmp_path):
    recipe = tiny.recipe(name, "red=blue|dot^plain|green--:mode=gem|#").changed(steps=3)

    def run_until(folder, **signs):
        def emit(event):
            if signs.items() <= event.items():
                raise KeyboardInterrupt

        (tmp_path / folder).mkdir(exist_ok=True)
        with pytest.raises(KeyboardInterrupt):
            run_training(tiny.model(name), recipe, tmp_path / folder, emit)

    run_until("whole", phase="drawing")
    run_until("resumed", step=2)
    run_until("resumed", event="verdict")
    whole, resumed = (load_file(tmp_path / folder / "lora.safetensors") for folder in ("whole", "resumed"))
    torch.testing.assert_close(whole, resumed, atol=0, rtol=0)
    assert (tmp_path / "resumed/grid.png").exists()


@every_family
def test_pictures_pass_gradients_to_their_latents_alone(tiny, name):
    model = tiny.model(name)
    latents = model.noise(2, seeded(0)).requires_grad_()
    model.render(latents).sum().backward()
    assert latents.grad.any()
    assert all(weight.grad is None for weight in model.pipeline.vae.parameters())
    assert [picture.size for picture in model.decode(latents.detach())] == [(32, 32)] * 2


@every_family
def test_a_prompt_is_named_just_when_its_last_word_is_lost(tiny, name):
    model = tiny.model(name, max_sequence_length=14)
    starts = ["dot " * count for count in range(16)]
    reds, blues = (model.encode([start + word for start in starts]) for word in ("red", "blue"))
    lost = [start + "red" for start, red, blue in zip(starts, reds, blues, strict=True) if torch.allclose(red, blue)]
    named = model.truncated(start + "red" for start in starts)
    if name in ("z-image", "klein", "qwen-image"):  # these lose their template's end first
        assert named[-len(lost) :] == lost
        assert len(model.spell(named[0])[0].ids) == 15
    elif name in ("anima", "flux", "sd3"):
        assert lost[0] in named[:2]
    else:
        assert named == lost
    assert "red" not in named


@every_family
def test_encoders_that_pass_through_a_layer_at_a_time_give_the_same_text(tiny, name):
    model = load_model(tiny.recipe(name), choose_device("cpu"))
    whole = model.encode(PROMPTS)
    model.encoders.by_layer = True
    with model.encoders.fetched():
        assert all(weight.is_meta for weight in model.pipeline.text_encoder.parameters())
    assert_same(model.encode(PROMPTS), whole)
    model.encoders.by_layer = False
    assert_same(model.encode(PROMPTS), whole)


@every_family
def test_a_setting_that_the_family_does_not_take_is_refused_by_name(tiny, name):
    foreign = {"true_cfg_scale": 2.0} if name == "sana" else {"use_resolution_binning": True}
    with pytest.raises(InputError, match=rf"pipeline\.{next(iter(foreign))}: .* has no such setting"):
        load_model(tiny.recipe(name, **foreign), choose_device("cpu"))
    with pytest.raises(InputError, match="must be multiples of"):
        tiny.model(name, height=36)


class HostTraffic(TorchFunctionMode):
    """Notes each call that makes a tensor from the host's numbers, or mixes in one that lives there."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_function__(self, function, _, args=(), options=None):
        hosted = any(isinstance(each, torch.Tensor) and each.is_cpu for each in args)
        if hosted or function in (torch.tensor, torch.as_tensor, torch.Tensor.new_tensor):
            self.calls.append(function)
        return function(*args, **options or {})


@pytest.mark.parametrize("name", [name for name in BASE if name != "z-image"])  # which is left plain for its shapes
def test_a_family_is_recorded_just_if_its_pass_needs_nothing_from_the_host(tiny, name):
    """On the meta device a pass that waited for a value would raise."""
    model = load_model(tiny.recipe(name), torch.device("meta"))
    text = model.collate([text.to("meta") for text in tiny.model(name).encode(PROMPTS)], 32)
    inputs = model.noise(3, seeded(0)), torch.ones(3, device="meta"), *text
    model.velocity(*inputs)  # plain passes come before any recording
    with HostTraffic() as traffic:
        model.velocity(*inputs)
    assert model.is_recordable == (not traffic.calls)


def distance(left, right):
    return float((left.float().cpu() - right.float().cpu()).norm() / right.float().norm())


@on_cuda
@pytest.mark.parametrize("by_layer", [False, True])
@every_family
def test_on_cuda_velocities_are_those_of_the_cpu_and_the_encoders_leave(tiny, name, by_layer):
    sides = []
    for device in ("cpu", "cuda"):
        # FLUX.1 embeds a thousand times its guidance, and bf16 would round the usual 3500.
        denoiser = stirred(tiny.denoiser(name, device, **({"guidance_scale": 1.0} if name == "flux" else {})))
        model = denoiser.model
        model.encoders.by_layer = by_layer and device == "cuda"
        queries = [Query(*row) for row in zip(PROMPTS, model.noise(3, seeded(0)), (1000.0, 500.0, 250.0), strict=True)]
        sides.append(denoiser.trained(queries))
    assert distance(*sides) < 0.08
    if not by_layer:
        denoiser.text.finish([])
    assert all(weight.is_cpu for weight in model.pipeline.text_encoder.parameters())


@on_cuda
@every_family
def test_on_cuda_recorded_passes_give_the_gradients_of_plain_ones(tiny, name):
    gradients = []
    for recording in (False, True):
        denoiser = stirred(tiny.denoiser(name, "cuda"))
        denoiser.graphs.enabled &= recording
        trainer = Trainer(TrainingContext(denoiser, parse_phrase("red++|#"), POOL, seed=0), 0.0)
        for _ in range(12):
            trainer.step()
        gradients.append(denoiser.adapter.gradient)
    assert bool(denoiser.graphs._recordings) == denoiser.model.is_recordable
    assert distance(*gradients) < 0.05


@on_cuda
@every_family
def test_on_cuda_a_run_makes_a_lora_that_the_stock_pipeline_follows(tiny, name, tmp_path):
    recipe = tiny.recipe(name, "red=blue", **guided_by(name, 1.0)).changed(steps=10, lr=1e-4)
    model = load_model(recipe, choose_device("cuda"))
    assert all(weight.is_cpu for weight in model.pipeline.vae.parameters())
    run_training(model, recipe, tmp_path, lambda _: None)
    stock = load_stock(tiny.folder(name))  # in fp32, as these models heed their prompts little more than bf16 rounds
    red, blue = (draw_stock(stock, prompt, 0, model.call) for prompt in ("red", "blue"))
    stock.load_lora_weights(tmp_path / "lora.safetensors")
    assert distance(draw_stock(stock, "red", 0, model.call), blue) < distance(red, blue)


def test_anima_gets_its_mask_channel_without_torchvision(tiny, tmp_path, monkeypatch):
    folder = save_tiny("anima", tmp_path, mask_channel=True)
    model = load_model(tiny.recipe("anima").changed(model=folder), choose_device("cpu"))
    ours = our_drawing(model, Denoiser(model, Adapter(model, rank=1, seed=0)).frozen)
    torchvision = SimpleNamespace(
        functional=SimpleNamespace(resize=lambda mask, size, interpolation: interpolate(mask, size)),
        InterpolationMode=SimpleNamespace(NEAREST=None),
    )
    monkeypatch.setattr(transformer_cosmos, "transforms", torchvision, raising=False)
    assert_same(ours, stock_drawing(load_stock(folder), model.call))
