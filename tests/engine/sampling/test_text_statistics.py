import shutil

import pytest
import torch

from engine import train
from engine.models.loading import load_model
from engine.models.registry import BUILT_IN
from engine.recipe import as_recipe
from engine.sampling import text_statistics as module
from engine.sampling.text import TextCache
from engine.sampling.text_statistics import SHIPPED, file_name, load_statistics
from scripts.tiny.pipelines import SETTINGS, save_tiny


def loaded(model, **pipeline):
    return load_model(as_recipe("", model=model, pipeline=pipeline), torch.device("cpu"))


def test_the_built_in_models_ship_theirs_and_emoji_stays_small():
    files = {name: SHIPPED / file_name(loaded(name)) for name in BUILT_IN}
    assert set(files.values()) == set(SHIPPED.iterdir())
    assert sum(file.stat().st_size for file in (files["emoji"], *BUILT_IN["emoji"].parts.rglob("*"))) < 12e6


def test_the_shipped_tokens_are_those_that_the_model_reads():
    model = loaded("emoji")
    statistics = load_statistics(model)
    tokens, (stream,) = statistics.tokens[model.text_readers], TextCache(model).streams(["a penguin"])["a penguin"]
    stored = tokens.vectors[tokens.seen_by([statistics.prompts.index("a penguin")])]
    assert torch.cosine_similarity(stored - tokens.mean, stream.head("penguin")[None] - tokens.mean).max() > 0.98


def test_they_are_made_once_with_progress_and_a_damaged_file_heals(tmp_path, home):
    recipe = as_recipe("red=blue", model=save_tiny("z-image", tmp_path), pipeline=SETTINGS | {"num_inference_steps": 2})

    def indexed():
        events = []
        train(recipe, steps=1, on_event=events.append)
        return [(event["prompts"], event["total"]) for event in events if event.get("phase") == "indexing"]

    first = indexed()
    assert first == sorted(set(first))
    assert 0 == first[0][0] < first[-1][0] < first[-1][1]
    assert not indexed()
    (file,) = (home / "cache/text").iterdir()
    whole = file.read_bytes()
    file.write_bytes(whole[:100])
    assert indexed() == first
    assert file.read_bytes() == whole


def test_their_name_follows_what_makes_the_tokens_and_not_the_path_or_the_precision(tmp_path):
    folder = save_tiny("sana", tmp_path)
    model, name = loaded(shutil.copytree(folder, tmp_path / "moved")), file_name(loaded(folder))
    model.transformer.proj_out.weight.data += 1
    model.pipeline.text_encoder.bfloat16()
    assert file_name(model) == name == file_name(loaded(folder, guidance_scale=2.0))
    assert file_name(loaded(folder, complex_human_instruction=["red"])) != name
    model.transformer.caption_projection.linear_1.weight.data += 0.1
    assert file_name(model) != name


@pytest.mark.parametrize("name", ["klein", "flux"])
def test_where_each_prompt_costs_hundreds_of_tokens_words_share_one(tmp_path, monkeypatch, name):
    model, rows = loaded(save_tiny(name, tmp_path), **SETTINGS | {"max_sequence_length": 256}), []
    encode = model.encode
    monkeypatch.setattr(module, "load_pool", lambda: ["a lake"])
    monkeypatch.setattr(model, "encode", lambda prompts: rows.extend(prompts) or encode(prompts))
    statistics = load_statistics(model)
    assert len(rows) < 0.6 * len(statistics.prompts)
    tokens = statistics.tokens[model.text_readers]
    own = tokens.greatest(tokens.vectors.norm(dim=1, keepdim=True))[:, 0]
    assert min(own[statistics.prompts.index(prompt)] for prompt in ("a red", "a blue", "a circle")) > 0
