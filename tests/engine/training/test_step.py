from collections import Counter

import pytest
import torch

from engine.errors import RunError
from engine.language import parse_phrase
from engine.objective.pool import load_pool
from engine.training.context import TrainingContext
from engine.training.step import Trainer

MIXED = "red=red stripe|#|green%dot:-30|yellow--:mode=gem:keep=circle|dot^stripe|square++|blue%{random_prompt}:20"


def trainer_for(denoiser, phrase, pool=None):
    return Trainer(TrainingContext(denoiser, parse_phrase(phrase), pool or load_pool(), seed=0), 1e-3)


def before_each_pass(denoiser, hook):
    """`hook` gets the pass's latents, text and timesteps."""
    denoiser.model.transformer.register_forward_pre_hook(
        lambda _, args, kwargs: hook(args[0], kwargs["encoder_hidden_states"], kwargs["timestep"]), with_kwargs=True
    )


def gradient_of(denoiser):
    flat = denoiser.adapter.flat
    flat.add_(0.02 * torch.randn(len(flat), generator=torch.Generator().manual_seed(0)))
    losses = trainer_for(denoiser, MIXED).step()
    assert denoiser.adapter.gradient.any()
    return losses, denoiser.adapter.gradient


def test_a_step_is_one_frozen_and_one_trained_pass_over_distinct_rows(make_denoiser):
    denoiser, passes = make_denoiser(), []
    trainer = trainer_for(denoiser, "red=blue|red=blue:0.5|green=blue|blue#blue|#")

    def record(latents, text, _):
        rows = torch.cat([latents.flatten(1), text.flatten(1)], dim=1)
        passes.append((torch.is_grad_enabled(), len(rows.unique(dim=0)) == len(rows)))

    before_each_pass(denoiser, record)
    for _ in range(5):
        trainer.step()
    assert passes == [(False, True), (True, True)] * 5


def test_each_prompt_is_encoded_once_and_a_huge_pool_does_not_fill_the_cache(make_denoiser, monkeypatch):
    denoiser, encoded = make_denoiser(), Counter()
    encode = denoiser.model.encode
    monkeypatch.setattr(denoiser.model, "encode", lambda prompts: encoded.update(prompts) or encode(prompts))
    trainer = trainer_for(denoiser, "red++|blue%{random_prompt}", [f"thing {n}" for n in range(20_000)])
    denoiser.text.encode(list(trainer.prompts()))
    foreseen = len(encoded)
    for _ in range(30):
        trainer.step()
    assert len(encoded) == foreseen < 1000
    assert set(encoded.values()) == {1}


def test_a_random_prompt_is_filled_anew_at_each_step(make_denoiser, monkeypatch):
    denoiser, asked = make_denoiser(), []
    learning = denoiser.trained_with_gradient
    monkeypatch.setattr(denoiser, "trained_with_gradient", lambda queries: asked.extend(queries) or learning(queries))
    trainer = trainer_for(denoiser, "red%{random_prompt}", [f"{n}|a={{}}" for n in range(500)])
    for _ in range(12):
        trainer.step()
    fillers = [query.prompt for query in asked if query.prompt]
    assert all(filler.endswith("|a={}") for filler in fillers)
    assert len(set(fillers)) > 0.7 * len(fillers)


@pytest.mark.parametrize("batch", [1, 3])
def test_micro_batches_give_the_same_gradient(make_denoiser, batch):
    split = make_denoiser()
    split.batch = batch
    torch.testing.assert_close(gradient_of(split), gradient_of(make_denoiser()), atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize(("room", "batch", "checkpointing"), [(5, 4, False), (0.5, 1, True)])
def test_running_out_of_memory_costs_nothing_but_time(make_denoiser, room, batch, checkpointing):
    denoiser = make_denoiser()
    transformer = denoiser.model.transformer

    def run_out(latents, *_):
        if len(latents) * (1 if torch.is_grad_enabled() and not transformer.is_gradient_checkpointing else 0.5) > room:
            raise torch.OutOfMemoryError

    before_each_pass(denoiser, run_out)
    torch.testing.assert_close(gradient_of(denoiser), gradient_of(make_denoiser()), atol=1e-5, rtol=1e-3)
    assert denoiser.batch <= batch
    assert transformer.is_gradient_checkpointing == checkpointing


def test_no_room_for_one_row_is_a_clear_error(make_denoiser):
    def run_out(*_):
        raise torch.OutOfMemoryError

    denoiser = make_denoiser()
    before_each_pass(denoiser, run_out)
    with pytest.raises(RunError, match=r"out of memory.*pipeline\.height"):
        gradient_of(denoiser)


def test_a_hundred_rules_never_exceed_the_batch(make_denoiser):
    denoiser, rows = make_denoiser(), {True: [], False: []}
    denoiser.batch = 6
    before_each_pass(denoiser, lambda latents, *_: rows[torch.is_grad_enabled()].append(len(latents)))
    losses = trainer_for(denoiser, "|".join(f"red thing{n}=blue thing{n}" for n in range(100))).step()
    assert len(losses) == 100
    assert sum(rows[True]) >= 100
    assert max(rows[True]) == 6
    assert max(rows[False]) <= 4 * 6
