"""Write the prompts that every run keeps as they are, and searches for damage: python -m scripts.vocabulary

They are WordNet's commonest nouns, names and adjectives, mostly of things that can be seen. Words are ranked by
wordfreq, and compounds by a small language model. It needs Debian's wordnet-base, and `pip install wordfreq`.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

import torch
import transformers
from wordfreq import word_frequency

from engine.objective.prompts import COMPOUNDS, FUNCTION_WORDS, VOCABULARY, with_article

WORDNET = Path("/usr/share/wordnet")
RANKER = "HuggingFaceTB/SmolLM2-135M-Instruct"
# WordNet's files of animals, artefacts, body parts, food, places, natural objects, people, weather, plants, shapes
# and substances.
VISIBLE = {"05", "06", "08", "13", "15", "17", "18", "19", "20", "25", "27"}
OFFENSIVE = {(";u", offset) for offset in ("07124340", "06718862", "06717170")}  # obscenity, slur, disparagement
UNFIT = re.compile(r"offensive|obscene|vulgar|derogatory|insulting|sexual intercourse|adulterer|subnormal|sex organ")
UNMARKED = re.compile(  # no more fit to be drawn unasked, though WordNet does not say so
    r"\b(anus|bitch|boob|cripple|dildo|feces|gypsy|homo|midget|pedophile|penis|pervert|pimp|semen|sex|suicide|tit"
    r"|vagina|vibrator)\b"
)
SENSES = 2  # a noun is visible if one of its first senses is
MOST = {"visible": 5000, "other": 500, "names": 300, "adjectives": 600, "compounds": 800}
MOST_LOOKED_UP = 8000  # compounds, of which a run encodes those that hold a word of its phrase


def entries(name: str) -> Iterator[list[str]]:
    return (line.split() for line in (WORDNET / name).read_text(encoding="ascii").splitlines() if line[0] != " ")


def nouns() -> Iterator[tuple[str, bool]]:
    """Each in WordNet's own capitals, and whether it is visible."""
    synsets = {fields[0]: fields for fields in entries("data.noun")}
    for lemma, _, count, *rest in entries("index.noun"):
        senses = [synsets[offset] for offset in rest[-int(count) :][:SENSES]]
        visible = [sense for sense in senses if sense[1] in VISIBLE]
        spellings = (name for sense in visible or senses for name in sense[4::2] if name.lower() == lemma)
        yield max(spellings, key=str.islower).replace("_", " "), bool(visible)


def _gloss(sense: Sequence[str]) -> str:
    return " ".join(sense[sense.index("|") :]).partition('"')[0]


@cache
def offensive() -> set[str]:
    """A run shows and draws the prompts that it finds."""
    words = set()
    for kind in ("noun", "adj"):
        senses = list(entries(f"data.{kind}"))
        marked = {each[0] for each in senses if not OFFENSIVE.isdisjoint(pairwise(each)) or UNFIT.search(_gloss(each))}
        for lemma, _, count, *rest in entries(f"index.{kind}"):
            if not marked.isdisjoint(rest[-int(count) :][:4]):
                words.add(lemma.replace("_", " "))
    return words


def is_plain(name: str) -> bool:
    is_words = re.fullmatch(r"[A-Za-z][a-z]{2,}( [A-Za-z][a-z]{2,})?", name)
    return bool(is_words) and name not in FUNCTION_WORDS and name.lower() not in offensive()


def commonest(words: Iterable[str], kind: str) -> list[str]:
    return sorted(filter(is_plain, words), key=lambda word: -word_frequency(word, "en"))[: MOST[kind]]


@torch.no_grad()
def likeliest(compounds: Sequence[str]) -> list[str]:
    """Of those of up to three tokens, by their probability after "a"."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(RANKER)
    model = transformers.AutoModelForCausalLM.from_pretrained(RANKER, dtype=torch.bfloat16)
    names = [name for name in compounds if len(tokenizer.encode(f" {name.split()[1]}")) == 1]
    ids = dict(zip(names, tokenizer([f"\na {name}" for name in names]).input_ids, strict=True))
    losses: dict[str, float] = {}
    for tokens in (2, 3):
        alike = [name for name in names if len(ids[name]) == 2 + tokens]
        for part in (alike[start : start + 256] for start in range(0, len(alike), 256)):
            batch = torch.tensor([ids[name] for name in part])
            logits = model(batch[:, :-1], logits_to_keep=tokens).logits.float()
            each = torch.nn.functional.cross_entropy(logits.mT, batch[:, 2:], reduction="none")
            losses.update(zip(part, each.sum(1).tolist(), strict=True))
    return sorted(losses, key=losses.__getitem__)


def main() -> None:
    is_visible = {name: visible for name, visible in nouns() if is_plain(name)}
    words = [name for name in is_visible if " " not in name]
    compounds = likeliest([name for name in is_visible if " " in name and is_visible[name]])
    things = [
        *commonest((word for word in words if word.islower() and is_visible[word]), "visible"),
        *commonest((word for word in words if word.islower() and not is_visible[word]), "other"),
        *commonest((word for word in words if not word.islower() and is_visible[word]), "names"),
        *compounds[: MOST["compounds"]],
    ]
    adjectives = commonest((lemma for lemma, *_ in entries("index.adj") if lemma not in things), "adjectives")
    prompts = [*map(with_article, things), *(f"something {adjective}" for adjective in adjectives)]
    for file, lines in {VOCABULARY: prompts, COMPOUNDS: compounds[:MOST_LOOKED_UP]}.items():
        file.write_text("".join(f"{line}\n" for line in lines if not UNMARKED.search(line)), encoding="utf-8")


if __name__ == "__main__":
    main()
