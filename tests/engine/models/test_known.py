"""The facts that we keep about published checkpoints, against diffusers' own classes at full size."""

import inspect
import re
from pkgutil import resolve_name

import diffusers
import pytest
import torch

from engine.models import known
from engine.models.families import ANIMA, FAMILIES, QWEN_IMAGE
from engine.recipe import PipelineSettings
from scripts.tiny.published import full_size_transformer

DISTINCT = {(each.family, each.transformer): each for each in known.KNOWN_MODELS}


def millions(module):
    return round(sum(weight.numel() for weight in module.parameters()) / 1e6)


@pytest.mark.parametrize("checkpoint", DISTINCT.values(), ids=lambda each: each.id)
def test_sizes_and_lora_targets_hold_for_the_full_size_transformer(checkpoint):
    with torch.device("meta"):
        transformer = full_size_transformer(checkpoint)
    model = resolve_name(checkpoint.family.model)
    assert millions(transformer) == checkpoint.transformer
    assert model.extent(transformer.config) == (checkpoint.width, checkpoint.depth)

    def matches(pattern):
        return {name: module for name, module in transformer.named_modules() if re.fullmatch(pattern, name)}

    targets, readers, query_keys = map(matches, (model.lora_targets, model.text_readers, model.query_key_targets))
    assert {type(module) for module in targets.values()} == {torch.nn.Linear}
    blocks = {block[0] for name in targets if (block := re.match(r"\w+\.\d+\.", name))}
    assert len(blocks) == checkpoint.depth
    assert set() < readers.keys() < targets.keys()
    assert set() < query_keys.keys() < targets.keys()


def test_the_autoencoders_and_the_conditioner_have_the_sizes_of_their_classes():
    with torch.device("meta"):
        parts = diffusers.AutoencoderKLFlux2(), diffusers.AutoencoderKLQwenImage(), diffusers.AnimaTextConditioner()
    assert [*map(millions, parts)] == [known.FLUX_VAE, known.QWEN_VAE, known.ANIMA_CONDITIONER]


@pytest.mark.parametrize("family", dict.fromkeys(FAMILIES.values()), ids=lambda family: family.name)
def test_a_family_has_the_keys_and_defaults_of_its_stock_pipeline(family):
    pipeline = resolve_name(family.model).pipeline_class
    if family is ANIMA:
        stock = pipeline().default_call_parameters | {"guidance_scale": pipeline().guider.guidance_scale}
    else:
        stock = {name: each.default for name, each in inspect.signature(pipeline.__call__).parameters.items()}
    ignored = {"guidance_scale"} if family is QWEN_IMAGE else set()  # its pipeline takes that only to warn of it
    assert {*family.own_keys, *family.call} == (stock.keys() & PipelineSettings.model_fields) - ignored
    assert all(stock[key] == value or (stock[key] is None and not value.strip()) for key, value in family.call.items())
    assert family.distilled_call.keys() <= family.call.keys()
