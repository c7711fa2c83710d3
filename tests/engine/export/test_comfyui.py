"""comfyui.jsonl has, for each kind of module, the matrix of ComfyUI 0.30.0 that holds it, its first row there, and
that matrix's shape at full size."""

import json
import re
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest
import torch
from diffusers.loaders.lora_conversion_utils import _convert_non_diffusers_anima_lora_to_diffusers

from engine.errors import InputError
from engine.export.comfyui import PLACES, for_comfyui
from engine.models.families import ANIMA, FAMILIES, FLUX, SANA
from engine.models.known import KNOWN_MODELS
from scripts.tiny.published import full_size_transformer

FACTS = [json.loads(line) for line in (Path(__file__).parents[2] / "cases/comfyui.jsonl").read_text().splitlines()]
CHECKED = [each for each in KNOWN_MODELS if each.id in {fact["model"] for fact in FACTS}]


def random_lora(transformer, targets):
    rng = np.random.default_rng(0)
    return {
        name: (rng.random((2, module.in_features), "f"), rng.random((module.out_features, 2), "f"))
        for name, module in transformer.named_modules()
        if re.fullmatch(targets, name)
    }


def test_every_family_but_sana_is_covered():
    assert {each.family for each in CHECKED} == PLACES.keys() == set(FAMILIES.values()) - {SANA}


@pytest.mark.parametrize("checkpoint", CHECKED, ids=lambda each: each.family.name)
def test_each_trained_module_changes_its_own_rows_of_comfyuis_matrix_and_no_others(checkpoint):
    with torch.device("meta"):
        transformer = full_size_transformer(checkpoint)
    facts = {fact["module"]: fact for fact in FACTS if fact["model"] == checkpoint.id}
    model = resolve_name(checkpoint.family.model)
    for targets in (model.lora_targets, model.query_key_targets):
        lora, expected = random_lora(transformer, targets), {}
        for name, (a, b) in lora.items():
            block = re.search(r"(?<=\.)\d+(?=\.)|$", name)[0]
            fact = facts[name.replace(f".{block}.", ".#.", 1)]
            rows, columns = fact["shape"]
            change = expected.setdefault(fact["theirs"].replace("#", block), np.zeros(rows))
            change[fact["row"] : fact["row"] + len(b)] += b @ (a @ np.arange(columns))
        exported = for_comfyui(lora, checkpoint.family)
        for module, change in expected.items():
            a, b = (exported.pop(f"diffusion_model.{module}.lora_{half}.weight") for half in "AB")
            assert np.allclose(b @ (a @ np.arange(a.shape[1])), change), module
        assert not exported


def test_diffusers_reads_animas_native_names_back():
    """ComfyUI has no table for Anima to compare with, but diffusers has one the other way."""
    rng = np.random.default_rng(0)
    lora = {name.replace("#", "7"): (rng.random((1, 4)), rng.random((4, 1))) for name in PLACES[ANIMA]}
    back = _convert_non_diffusers_anima_lora_to_diffusers(for_comfyui(lora, ANIMA))
    assert all((back[f"transformer.{name}.lora_B.weight"] == b).all() for name, (_, b) in lora.items())


def test_a_module_without_a_place_is_refused_rather_than_dropped():
    with pytest.raises(InputError, match=r"transformer_blocks\.0\.ff\.net\.2"):
        for_comfyui({"transformer_blocks.0.ff.net.2": (np.ones((1, 4)), np.ones((4, 1)))}, FLUX)
