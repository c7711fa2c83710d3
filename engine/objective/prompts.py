"""The text that a run adds to the user's own: templates and a vocabulary."""

import re
from functools import cache
from pathlib import Path

# A causal encoder sees only what comes before a word, so that is what differs most.
TEMPLATES = (
    "{}",
    "a photo of {}",
    "{} style",
    "the {} at dusk",
    "a painting of a {}",
    "a {}, studio lighting",
    "one strange {} on a street",
    "outdoors, a colorful {}",
    "she drew her {} in a room",
    "a small {} in a field",
    "close-up, detailed, {}",
    "it rained, and there was a {}",
)
PLAIN = "a {}"  # in which the vocabulary names its things
UNSEEN_TEMPLATES = "our old {} last year", "this image clearly shows the {}"  # for probes, and never trained

VOCABULARY, COMPOUNDS = (Path(__file__).with_name(name) for name in ("vocabulary.txt", "compounds.txt"))

_DETERMINER = re.compile(r"\b(an?|the|one|her)( \w+)? $")
FUNCTION_WORDS = frozenset({"a", "an", "and", "as", "at", "by", "for", "from", "in", "of", "on", "the", "to", "with"})
# Not \w+, which would cut words at combining marks and drop emoji.
WORD = re.compile(r"[^\s,.;:!?()\[\]\"/、。，]+")


@cache
def load_vocabulary() -> list[str]:
    """Thousands of short prompts, each of which names one thing or quality."""
    return VOCABULARY.read_text(encoding="utf-8").splitlines()


def compounds_with(word: str) -> list[str]:
    """Names of two words of which it is one, commonest first: "hot dog" for "dog"."""
    return re.findall(rf"(?im)^(?:{re.escape(word)} .+|.+ {re.escape(word)})$", COMPOUNDS.read_text(encoding="utf-8"))


def is_set_name(name: str) -> bool:
    """Whether its words name one thing together, as a dictionary's compound or a proper name does."""
    words = [word for word in name.split() if word.casefold() not in FUNCTION_WORDS]
    return bool(words) and (
        words[0][0].isupper() or " ".join(words).lower() in map(str.lower, compounds_with(words[0]))
    )


def worded(template: str, prompt: str) -> str:
    """People write both "cat" and "a cat", and the second needs no article of the template's."""
    before, after = template.split("{}")
    if not prompt:  # the wording alone, about nothing in particular
        prompt = "thing" if _DETERMINER.search(before) else "something" if before or after else ""
    elif prompt.lower().startswith(("a ", "an ", "the ")):
        before = _DETERMINER.sub("", before)
    return before + prompt + after


def with_article(noun: str) -> str:
    return noun if noun[:1].isupper() else f"{'an' if noun.startswith(tuple('aeiou')) else 'a'} {noun}"


def words_in(prompt: str) -> list[str]:
    """The words that say something, in order and in any script; failing those, the prompt itself."""
    prompt = prompt.casefold().strip()
    return [word for word in WORD.findall(prompt) if word not in FUNCTION_WORDS] or prompt.split()


def is_name(prompt: str) -> bool:
    """Whether it is short enough to name one thing."""
    return len(words_in(prompt)) <= 2


def content_words(prompt: str) -> set[str]:
    """The words by which two prompts count as related."""
    return set(words_in(prompt))
