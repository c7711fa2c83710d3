"""Finding a word's tokens, with real tokenizers."""

import string

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models

from engine import train
from engine.language import parse_phrase
from engine.lora.adapter import Adapter
from engine.models.loading import load_model
from engine.models.registry import ENCODER
from engine.models.tokens import AFTER, BEFORE, Stream, spell
from engine.objective.pool import load_pool
from engine.objective.prompts import TEMPLATES, worded
from engine.recipe import as_recipe
from engine.sampling import text_statistics as statistics
from engine.sampling.denoiser import Denoiser
from engine.training.closed_form.edit import ClosedFormEdit, SearchFindings
from engine.training.closed_form.shifts import Goal, gather
from scripts.emoji import models as emoji_models
from scripts.emoji.pipelines import T5_ENCODER
from scripts.tiny import text
from scripts.tiny.pipelines import SETTINGS, save_tiny


def by_letter():
    letters = {letter: index for index, letter in enumerate(["<pad>", "<unk>", *string.ascii_lowercase, *" ,\n"])}
    backend = Tokenizer(models.BPE(letters, [], unk_token="<unk>"))
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="<pad>", chat_template="user\n{{ messages[0].content }}\nanswer"
    )


@pytest.fixture(scope="module")
def t5():
    return transformers.AutoTokenizer.from_pretrained(T5_ENCODER)


@pytest.fixture(scope="module")
def tokenizers(t5):
    return [t5, transformers.AutoTokenizer.from_pretrained(ENCODER), by_letter()]


def spelt(spelling, word):
    ids = [token for token, piece in zip(spelling.ids, spelling.pieces, strict=True) if piece.word == word]
    return "".join(spelling.tokenizer.decode(ids).split())


@given(st.lists(st.text(string.ascii_lowercase, min_size=1, max_size=9), min_size=1, max_size=6, unique=True))
def test_each_word_has_just_the_tokens_that_spell_it(tokenizers, words):
    for tokenizer in tokenizers:
        spelling = spell(tokenizer, " ".join(words), 99, before="say\n", after="\nend")
        assert [spelt(spelling, word) for word in words] == words
        assert spelt(spelling, BEFORE) == "say"
        assert spelt(spelling, AFTER).startswith("end")


def test_capitals_stay_and_the_a_of_giraffe_is_not_the_article(t5):
    spelling = spell(t5, "a giraffe by Picasso", 99)
    assert [spelt(spelling, word) for word in ("a", "giraffe", "picasso")] == ["a", "giraffe", "Picasso"]


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_longer_target_loses_none_of_its_words(t5, template):
    source, target = (worded(template, prompt) for prompt in ("Batman", "a tall thin man in a grey suit"))
    spellings = {prompt: spell(t5, prompt, 99) for prompt in (source, target)}
    words = sorted({piece.word for spelling in spellings.values() for piece in spelling.pieces})
    one_hot = dict(zip(words, torch.eye(len(words)), strict=True))
    streams = {
        prompt: [Stream("", each.pieces, torch.stack([one_hot[piece.word] for piece in each.pieces]), False)]
        for prompt, each in spellings.items()
    }
    tokens, _ = gather({Goal(source, "Batman", ((target, 1.0),)): 1}, streams, {"Batman": 1}, torch.zeros(len(words)))
    gained = dict(zip(words, tokens.shifts.sum(0).tolist(), strict=True))
    assert min(gained[word] for word in ("tall", "thin", "man", "grey", "suit")) > 0 > gained["batman"]


def test_a_capitalised_name_gets_a_rank_of_its_own_under_t5(monkeypatch):
    monkeypatch.setattr(statistics, "load_vocabulary", lambda: ["a dog", "a wolf", "Saturn"])
    monkeypatch.setattr(statistics, "load_pool", lambda: load_pool()[:16])
    monkeypatch.setattr(statistics, "OWN_TOKENS", 0)
    recipe = emoji_models.recipe("joint", "dog%Picasso")
    model = load_model(recipe, torch.device("cpu"))
    denoiser = Denoiser(model, Adapter(model, rank=8, seed=0))
    edit = ClosedFormEdit(denoiser, statistics.load_statistics(model), parse_phrase(recipe.phrase), load_pool())
    read = edit.solve(SearchFindings())[model.text_readers].read[0]
    (stream, _) = denoiser.text.streams(["a dog by Picasso"])["a dog by Picasso"]
    assert stream.pieces[(stream.vectors @ read).abs().argmax()].word == "picasso"
    assert 0 < edit.apply(SearchFindings()).float().mean() < 0.1


# A longer word moves every later token, which changes all of them under a random encoder.
@pytest.mark.slow
@pytest.mark.parametrize(("phrase", "least"), [("red=dot|#", 0.6), ("red=blue|#", 0.4)])
def test_a_tokenizer_that_spells_letter_by_letter_makes_its_edit(tmp_path, monkeypatch, phrase, least):
    monkeypatch.setattr(text, "chat_tokenizer", by_letter)
    settings = SETTINGS | {"max_sequence_length": 64, "num_inference_steps": 4}
    result = train(as_recipe(phrase, model=save_tiny("z-image", tmp_path), pipeline=settings), steps=30)
    assert result["reached"] > least
