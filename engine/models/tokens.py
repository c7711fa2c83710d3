"""Which word of a prompt each token spells, by character offsets, so that two prompts can be lined up."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Tensor

from engine.objective import WORD, words_in

BEFORE, AFTER, PADDING = "\0before", "\0after", "\0padding"  # stand for the word of a token that spells none
_WORD_OR_SIGN = re.compile(rf"{WORD.pattern}|\S")


class Piece(NamedTuple):
    """A token's name, which is the same in any prompt that has its word."""

    word: str  # in lower case
    place: int  # in the word, counted from its end


class Spelling(NamedTuple):
    """A prompt as one encoder gets it: all its `ids`, with the pipeline's template, and the `room` for them."""

    tokenizer: Any
    ids: list[int]
    pieces: list[Piece]
    room: int

    def without(self, dropped: slice) -> "Spelling":
        ids, pieces = self.ids.copy(), self.pieces.copy()
        del ids[dropped], pieces[dropped]
        return self._replace(ids=ids, pieces=pieces)


class Stream(NamedTuple):
    """Part of an encoded prompt, as the modules that match `readers` receive it. They read each vector by itself."""

    readers: str
    pieces: Sequence[Piece]  # one for each vector
    vectors: Tensor
    is_causal: bool = True  # a token has seen only those before it

    def last_place(self, name: str) -> int:
        """Of the name's last token, which in a causal encoder is the first to have seen the whole of it.

        Where the name has none, as in a pooled vector or a prompt that was cut short, it is the last of all.
        """
        word, places = words_in(name)[-1:], range(len(self.pieces))
        return max((place for place in places if self.pieces[place].word in word), default=places[-1])

    def head(self, name: str) -> Tensor:
        return self.vectors[self.last_place(name)]


def spell(tokenizer: Any, prompt: str, room: int, before: str = "", after: str = "") -> Spelling:
    """`before` and `after` are the pipeline's template."""
    encoded = tokenizer(before + prompt + after, return_offsets_mapping=True, verbose=False)
    words = list(_WORD_OR_SIGN.finditer(prompt))
    ends, owners = [word.end() for word in words], list[int]()
    for start, end in encoded["offset_mapping"]:
        if start == end:  # a mark that the tokenizer adds
            owners.append(len(words) if owners else -1)
        else:  # a space belongs to the next word
            owners.append(-1 if end <= len(before) else bisect_right(ends, start - len(before)))
    names, left = [*(word[0].casefold() for word in words), AFTER, BEFORE], Counter(owners)
    pieces = []
    for owner in owners:
        left[owner] -= 1
        pieces.append(Piece(names[owner], left[owner]))
    return Spelling(tokenizer, encoded["input_ids"], pieces, room)


def spell_chat(tokenizer: Any, prompt: str, room: int, thinking: bool) -> Spelling:
    """The prompt as a user's turn, with the start of the answer."""
    turn = [{"role": "user", "content": "\0"}]
    chat = tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True, enable_thinking=thinking)
    return spell(tokenizer, prompt, room, *chat.split("\0"))


def spelt_stream(readers: str, spelling: Spelling, vectors: Tensor, is_causal: bool) -> Stream:
    """Where padding is attended to, it has seen the prompt too. A few places of it stand for the hundreds."""
    pieces = spelling.pieces[: len(vectors)]
    padding = [2**power - 1 for power in range((len(vectors) - len(pieces)).bit_length())]
    places = [*range(len(pieces)), *(len(pieces) + offset for offset in padding)]
    return Stream(readers, [*pieces, *(Piece(PADDING, offset) for offset in padding)], vectors[places], is_causal)


def first_words(tokenizer: Any, tokens: int) -> list[str]:
    """Those among the first `tokens` of the vocabulary, where tokenizers keep the commonest."""
    pieces = tokenizer.batch_decode([[token] for token in range(min(len(tokenizer), tokens))])
    return [word for word in map(str.strip, pieces) if word.isalpha() and len(word) > 2]
