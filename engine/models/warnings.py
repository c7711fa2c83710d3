"""What a recipe's model cannot do for it: words that it cannot read, and defaults that may not suit it. No torch."""

from collections.abc import Collection, Iterable
from functools import cache
from string import punctuation
from typing import TYPE_CHECKING

from engine.language import RANDOM_PROMPT, read_phrase
from engine.models.catalog import source_at_hand
from engine.models.families import FLUX
from engine.models.registry import BUILT_IN, ENGLISH_MODEL
from engine.objective import FUNCTION_WORDS, WORD, content_words
from engine.recipe import Recipe

if TYPE_CHECKING:
    from tokenizers import Tokenizer


def vocabulary_warning(recipe: Recipe) -> str | None:
    """Names the words of the phrase and the other prompts that the model cannot read, and any way out."""
    named = [prompt.replace(RANDOM_PROMPT, "") for rule in read_phrase(recipe.phrase).rules for prompt in rule.prompts]
    if words := unknown_words(recipe.model.id, [*named, *recipe.watch, *recipe.follow]):
        listed = ", ".join(f'"{word}"' for word in words[:12]) + (" and more" if len(words) > 12 else "")
        warning = f"the {recipe.model.id} model does not know {listed}, and reads all unknown words alike"
        return f"{warning}: use --model {ENGLISH_MODEL}" if edits_unknown_words(recipe) else warning
    return None


def defaults_warning(recipe: Recipe) -> str | None:
    """Says that a model is taken for a base one, where nothing tells whether it draws in a few steps."""
    source, chosen = None if recipe.model.id in BUILT_IN else source_at_hand(recipe.model.id), recipe.pipeline
    if not source or source.is_distilled is not None or not source.family.distilled_call or source.family is FLUX:
        return None  # FLUX.1's transformer tells
    left = {key: source.family.call[key] for key in source.family.distilled_call if getattr(chosen, key) is None}
    if not left:
        return None
    settings = " and ".join(f"{key} = {value:g}" for key, value in left.items())
    return (
        f"{source.name} is no known checkpoint, so it gets the base {source.family.name} defaults, {settings}: "
        "if it is distilled, set yours under [pipeline]"
    )


def edits_unknown_words(recipe: Recipe) -> bool:
    """Whether the model reads nothing of what a rule takes away, or of what it brings.

    An unknown word beside a known one, or on both sides, does no harm: `a photo of red=blue` works.
    """
    for rule in read_phrase(recipe.phrase).rules:
        a, b = (content_words(prompt.replace(RANDOM_PROMPT, "")) for prompt in (rule.a, rule.anchor or rule.b))
        if rule.alpha and any(reads_nothing_of(recipe.model.id, side) for side in (a - b, b - a)):
            return True
    return False


def unknown_words(model_id: str, prompts: Iterable[str]) -> list[str]:
    """The words that the model cannot read. Only a model with a word list has any, as others spell words out."""
    if not (tokenizer := _word_list(model_id)):
        return []
    unknown = tokenizer.token_to_id("<unk>")
    words = dict.fromkeys(word for prompt in prompts for word in WORD.findall(prompt) if word.strip(punctuation))
    # What gives no token at all, such as an emoji, is unknown too.
    ids = {word: tokenizer.encode(word, add_special_tokens=False).ids for word in words}
    return [word for word in words if not ids[word] or unknown in ids[word]]


def reads_nothing_of(model_id: str, words: Collection[str]) -> bool:
    """Whether some of the words are unknown to the model, and none of the rest means anything."""
    if not (tokenizer := _word_list(model_id)) or not unknown_words(model_id, words):
        return False
    return set(tokenizer.encode(" ".join(words), add_special_tokens=False).tokens) <= {"<unk>", *FUNCTION_WORDS}


@cache
def _word_list(model_id: str) -> "Tokenizer | None":
    """The tokenizer of a model that knows only some words."""
    if not (model := BUILT_IN.get(model_id)) or not model.has_word_list:
        return None
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(model.parts / "tokenizer" / "tokenizer.json"))
