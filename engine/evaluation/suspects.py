"""The prompts that an edit is likeliest to catch, chosen from the text alone."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice, zip_longest

import torch
from torch import Tensor

from engine.models.tokens import Stream
from engine.objective import PLAIN, compounds_with, content_words, is_name, with_article, worded, words_in
from engine.sampling import Denoiser, TextStatistics
from engine.thresholds import SUSPICIOUS

COMPOUNDS = 6  # for each edited word
NEIGHBOURS, VARIED = 4, 16  # words that take the place of one in a longer name


class Suspects:
    """Each ranking gives the likeliest first. `edited` are the prompts that the phrase moves."""

    def __init__(self, denoiser: Denoiser, statistics: TextStatistics, edited: Sequence[str]) -> None:
        self._denoiser, self._prompts, self._edited = denoiser, statistics.prompts, edited
        self._readers = denoiser.model.text_readers
        self._tokens = statistics.tokens[self._readers]

    def alike(self) -> Iterator[str]:
        """The names whose tokens are most like each edited one's, in turn: its synonyms are among them."""
        columns = self._tokens.greatest(self._likeness).T
        return _in_turn((p for p in self._ranked(column) if is_name(p)) for column in columns)

    def spelt_alike(self) -> Iterator[str]:
        """Compounds with an edited word."""
        return _in_turn(_compounds(name) for name in self._edited if not parts_of(name))

    def contrasts(self, names: Iterable[str]) -> Iterator[str]:
        """Each name with one of its words swapped."""
        return _in_turn(map(self._contrasts, names))

    def most_changed(self) -> Iterator[str]:
        """Those whose tokens the adapter changes, though they are unlike the edited ones."""
        changes = self._denoiser.adapter.output_change(self._readers, self._tokens.vectors)
        if not self._edited:
            return self._ranked(self._tokens.greatest(changes[:, None])[:, 0])
        least = SUSPICIOUS * float(self._denoiser.adapter.output_change(self._readers, self._heads).median())
        unlike = 1 - self._likeness.amax(1).clamp(min=0) ** 2
        return self._ranked(self._tokens.greatest((changes * unlike * self._salience)[:, None])[:, 0], least)

    def varied(self) -> Iterator[str]:
        """Each as far as can be from those before it, so that a few stand for all that the model can draw."""
        tokens = self._tokens
        likeness = tokens.likeness(self._heads).amax(1) if self._edited else torch.zeros(len(tokens.vectors))
        reach = tokens.spreads[:, 0] * tokens.damping(tokens.vectors)[:, 0] ** 2 * tokens.is_own
        for _ in self._prompts:
            place = int((reach * (1 - likeness)).argmax())
            yield self._prompts[int(tokens.owners[place, 0])]
            likeness = likeness.maximum(tokens.likeness(tokens.vectors[place, None])[:, 0])

    def likeness(self, prompt: str) -> float:
        """The greatest cosine between one of its tokens and the last of an edited name."""
        own, heads = (vectors - self._tokens.mean for vectors in (self._stream(prompt).vectors, self._heads))
        return float(torch.cosine_similarity(own[:, None], heads, dim=2).max()) if len(own) else 0.0

    def _contrasts(self, name: str) -> Iterator[str]:
        words = _own_words(name)

        def swapped(word: str, others: Iterable[str], count: int) -> Iterator[str]:
            singles = (each[0] for each in map(_named_words, others) if len(each) == 1 and each[0] not in words)
            return (_with_word(name, word, other) for other in islice(singles, count))

        def neighbours(word: str) -> Iterator[str]:
            stream = self._stream(worded(PLAIN, name))
            return self._ranked(self._tokens.greatest(self._tokens.likeness(stream.head(word)[None]))[:, 0])

        swaps = (swapped(word, neighbours(word), NEIGHBOURS) for word in words)
        return _in_turn([*swaps, swapped(words[-1], islice(self.varied(), 4 * VARIED), VARIED)])

    @cached_property
    def _salience(self) -> Tensor:
        """How much the model's own weights make of each token, beside the usual one: a word that it knows has more."""
        tokens = self._tokens
        gains = self._denoiser.adapter.frozen_output(self._readers, tokens.vectors - tokens.mean) / tokens.spreads[:, 0]
        return (gains / gains.median().clamp(min=1e-12)).clamp(max=2) ** 4

    @cached_property
    def _heads(self) -> Tensor:
        return torch.stack([self._stream(worded(PLAIN, name)).head(name) for name in self._edited])

    @cached_property
    def _likeness(self) -> Tensor:
        return self._tokens.likeness(self._heads) if self._edited else torch.zeros(len(self._tokens.vectors), 0)

    def _stream(self, prompt: str) -> Stream:
        return self._denoiser.text.streams([prompt])[prompt][0]

    def _ranked(self, values: Tensor, least: float = 0.0) -> Iterator[str]:
        order = values.argsort(descending=True, stable=True)[: int((values > least).sum())]
        return (self._prompts[place] for place in order.tolist())


def parts_of(name: str) -> list[str]:
    """A longer name without each of its words in turn."""
    words = _own_words(name)
    return [_with_word(name, word, "") for word in words] if len(words) > 1 else []


def _compounds(name: str) -> list[str]:
    return [with_article(each) for each in compounds_with(words_in(name)[0])[:COMPOUNDS]]


def _own_words(name: str) -> list[str]:
    return [word for word in name.split() if content_words(word) & content_words(name)]


def _with_word(name: str, old: str, new: str) -> str:
    return worded(PLAIN, " ".join(filter(None, (new if word == old else word for word in name.split()))))


def _named_words(prompt: str) -> list[str]:
    return words_in(prompt.removeprefix("something "))


def _in_turn(rankings: Iterable[Iterable[str]]) -> Iterator[str]:
    return filter(None, chain.from_iterable(zip_longest(*rankings)))
