import json
import shutil

import pytest
import torch
from PIL import Image
from transformers import AutoTokenizer, CLIPImageProcessorPil, CLIPModel

from engine.errors import InputError
from engine.recipe import as_recipe
from engine.scorers.catalog import BUILT_IN_SCORERS, PICKSCORE, find_scorer, scorer_id
from engine.scorers.scorer import Scorer
from scripts.pocket.scorer import SYNONYMS
from scripts.pocket.shapes import COLOURS, OUTLINES, draw


@pytest.fixture(scope="module")
def scorer():
    return Scorer("pocket", torch.device("cpu"))


def as_pixels(pictures):
    return 2 * pictures.permute(0, 3, 1, 2) - 1


@pytest.mark.parametrize("size", [(32, 32), (128, 128), (200, 97), (97, 200), (20, 24)])
def test_pictures_are_prepared_and_scored_as_by_the_stock_parts(scorer, size):
    torch.manual_seed(0)
    picture = Image.fromarray((255 * draw(1)[0][0]).byte().numpy()).resize(size, Image.Resampling.NEAREST)
    pixels = as_pixels(torch.tensor(bytearray(picture.tobytes())).view(1, size[1], size[0], 3) / 255)
    stock = CLIPImageProcessorPil.from_pretrained(BUILT_IN_SCORERS["pocket"])(picture, return_tensors="pt").pixel_values
    assert (scorer.prepare(pixels) - stock).abs().mean() < 1 / 255 / 0.26  # one level of a byte, once normalised

    text = AutoTokenizer.from_pretrained(BUILT_IN_SCORERS["pocket"])("a red circle", return_tensors="pt")
    logit = CLIPModel.from_pretrained(BUILT_IN_SCORERS["pocket"])(**text, pixel_values=stock).logits_per_image.item()
    assert scorer.sharpness * scorer(pixels, "a red circle").item() == pytest.approx(logit, abs=0.1)


@pytest.mark.parametrize("words", [list(COLOURS), list(OUTLINES)])
def test_the_pocket_scorer_tells_shapes_apart_by_either_name(scorer, words):
    torch.manual_seed(1)
    pictures, shapes = draw(60)
    for names in (words, [SYNONYMS[word] for word in words]):
        best = torch.stack([scorer(as_pixels(pictures), name) for name in names]).argmax(0)
        assert sum(words[index] in shape for index, shape in zip(best, shapes, strict=True)) >= 58


def test_the_default_scorer_follows_the_model():
    assert scorer_id(as_recipe(";red")) == "pocket"
    assert scorer_id(as_recipe(";red", model="owner/name")) == PICKSCORE


def test_a_folder_that_is_no_clip_or_has_no_safetensors_is_refused(tmp_path):
    folder = shutil.copytree(BUILT_IN_SCORERS["pocket"], tmp_path / "scorer")
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"no \.safetensors"):
        find_scorer(str(folder))
    (folder / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(InputError, match="is a bert model"):
        find_scorer(str(folder))
