"""Thousands of prompts as a model's text readers receive them: encoded once for each model, and kept on disk.

Their second moment tells a closed-form edit what to leave alone, and one matrix product tells which of them it moves.
"""

import hashlib
import json
import math
import random
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor
from torch.nn.functional import normalize

from engine.files import cache_home, replacing
from engine.models.base import Model
from engine.models.loading import quietly
from engine.models.tokens import Stream, first_words
from engine.objective import content_words, load_pool, load_vocabulary

METHOD = 1  # raise it when what is stored changes
SHIPPED = Path(__file__).with_name("statistics")  # those of the built-in models
OWN_TOKENS = 1000  # a tokenizer's first words are added, as a small one may know none of ours
CARRIERS = "{}", "{}", "a photo of {}", "this is {}"
OVERHEAD = 32  # tokens of template or padding for each word; where a prompt costs more, words share one
CONTEXT_VECTORS = 2  # kept of each prompt's other tokens: its template, its padding, its small words
WIDE = 2048  # products for wider tokens would take a CPU seconds
OUTSIZED = 4  # times the usual length. An encoder's first token can be a hundred times longer, and would drown the rest

OnIndexed = Callable[[int, int], None]
"""Hears how many prompts are done, and of how many."""


@dataclass(frozen=True)
class Tokens:
    """What one kind of text reader receives, on the CPU."""

    vectors: Tensor  # (tokens, width)
    owners: Tensor  # (tokens, 2): the range of prompts that each has seen; a word's own tokens have its alone
    device: torch.device  # for products of width × width

    @cached_property
    def mean(self) -> Tensor:
        """A token that names nothing in particular."""
        return (self.vectors * self.damping(self.vectors)).mean(0)

    @cached_property
    def gram(self) -> Tensor:
        """`Σ x xᵀ`, (width, width)."""
        return self.gram_of(self.vectors).cpu()

    def gram_of(self, vectors: Tensor, weights: Tensor | float = 1.0) -> Tensor:
        vectors = (vectors * (self.damping(vectors) * weights**0.5)).to(self.device)
        return vectors.T @ vectors

    def damping(self, vectors: Tensor) -> Tensor:
        """A factor for each vector, which is 1 unless it is outsized."""
        return torch.clamp(OUTSIZED * self._usual_length / vectors.norm(dim=1, keepdim=True), max=1)

    def seen_by(self, places: Collection[int]) -> Tensor:
        """Which vectors have seen any of these prompts."""
        wanted = self.owners.new_tensor(sorted(places))
        before, through = (torch.searchsorted(wanted, ends.contiguous()) for ends in self.owners.T)
        return through > before

    def likeness(self, others: Tensor) -> Tensor:
        """(tokens, others): cosines, about the mean."""
        others = normalize(others - self.mean)
        return (self.vectors @ others.T - others @ self.mean) / self.spreads

    def greatest(self, values: Tensor) -> Tensor:
        """(tokens, columns) → (prompts, columns): the greatest among the tokens that are each prompt's own, or 0."""
        first, end = self.owners.T
        own = values.where(self.is_own[:, None], 0)
        zeros = values.new_zeros(int(end.max()), values.shape[1])
        return zeros.scatter_reduce_(0, first[:, None].expand_as(own), own, "amax")

    @cached_property
    def is_own(self) -> Tensor:
        """Which vectors belong to one prompt alone."""
        return self.owners[:, 1] - self.owners[:, 0] == 1

    @cached_property
    def spreads(self) -> Tensor:
        """Each vector's distance from the mean, (tokens, 1)."""
        return torch.cdist(self.vectors, self.mean[None]).clamp(min=1e-12)

    @cached_property
    def _usual_length(self) -> Tensor:
        return torch.median(self.vectors.norm(dim=1))


@dataclass(frozen=True)
class TextStatistics:
    prompts: Sequence[str]
    tokens: dict[str, Tokens]  # by the pattern of their readers

    def mentions(self, name: str) -> set[int]:
        """The places of the prompts that have all of its words."""
        return set.intersection(*(self._places.get(word, set()) for word in content_words(name)))

    @cached_property
    def _places(self) -> dict[str, set[int]]:
        places = defaultdict(set)
        for place, prompt in enumerate(self.prompts):
            for word in content_words(prompt):
                places[word].add(place)
        return places


def load_statistics(model: Model, on_indexed: OnIndexed | None = None) -> TextStatistics:
    name = file_name(model)
    for folder in (SHIPPED, cache_home() / "text"):
        with suppress(OSError, SafetensorError, LookupError, ValueError, zlib.error):  # missing, or damaged
            return _decode((folder / name).read_bytes(), model.device)
    with quietly():  # CLIP warns of each prompt that it cuts short
        content = encode_statistics(model, on_indexed)
    with suppress(OSError):  # a run can do without the cache
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(folder / name) as draft:
            draft.write_bytes(content)
    return _decode(content, model.device)


@lru_cache(maxsize=1)
def _decode(content: bytes, device: torch.device) -> TextStatistics:
    tensors, tokens = load(content), {}
    index = json.loads(zlib.decompress(tensors["index"].numpy().tobytes()))
    for n, readers in enumerate(index["readers"]):
        values, rows, columns, owners = (tensors[f"{n}.{part}"] for part in ("values", "rows", "columns", "owners"))
        is_wide = len(columns) > WIDE and device.type == "cuda"
        tokens[readers] = Tokens(values * rows * columns, owners.long(), device if is_wide else values.device)
    return TextStatistics(index["prompts"], tokens)


def file_name(model: Model) -> str:
    """From what makes the vectors, and not from where it is: a moved model or a fine-tune may share the file."""
    digest = hashlib.sha256(json.dumps([METHOD, model.family.name, load_vocabulary(), load_pool()]).encode())
    spellings = model.spell(" ".join(load_pool()[:8]))
    digest.update(repr([(each.ids, model.keeps_padding and each.room) for each in spellings]).encode())
    digest.update(repr(model.call.get("complex_human_instruction")).encode())
    for weight in model.text_weights():
        sample = weight.detach().flatten()[:: math.ceil(weight.numel() / 16)]
        digest.update(sample.bfloat16().cpu().view(torch.int16).numpy().tobytes())  # the same in either precision
    return f"{digest.hexdigest()[:32]}.safetensors"


@torch.no_grad()
def encode_statistics(model: Model, on_indexed: OnIndexed | None = None) -> bytes:
    """The file's content. Vectors are kept in 8 bits, with a scale for each row and each column."""
    rng, tokenizer = random.Random(0), model.tokenizers[0]
    words = _distinct(model, [*load_vocabulary(), *(f"a {word}" for word in first_words(tokenizer, OWN_TOKENS))])
    prompts, together = [*words, *_distinct(model, load_pool())], _words_in_a_prompt(model)
    groups = [range(start, min(start + together, len(words))) for start in range(0, len(words), together)]
    texts = {group: rng.choice(CARRIERS).format(", ".join(prompts[place] for place in group)) for group in groups}
    texts |= {range(place, place + 1): prompts[place] for place in range(len(words), len(prompts))}
    order = sorted(texts, key=lambda group: len(model.spell(texts[group])[0].ids))

    vectors, owners, done = defaultdict(list), defaultdict[str, list[tuple[int, int]]](list), 0
    size = model.encoding_batch
    for batch in (order[start : start + size] for start in range(0, len(order), size)):
        if on_indexed:
            on_indexed(done, len(prompts))
        for group, text in zip(batch, model.encode([texts[group] for group in batch]), strict=True):
            for stream in model.streams(texts[group], text):
                places, ranges = zip(*_sample(stream, group, prompts, rng), strict=True)
                vectors[stream.readers].append(stream.vectors[list(places)].float().cpu())
                owners[stream.readers] += ranges
        done += sum(map(len, batch))

    index = zlib.compress(json.dumps({"prompts": prompts, "readers": list(vectors)}).encode())
    tensors = {"index": torch.frombuffer(bytearray(index), dtype=torch.uint8)}
    for n, readers in enumerate(vectors):
        whole = torch.cat(vectors[readers])
        columns = whole.abs().mean(0).clamp(min=1e-12)
        rows = (whole / columns).abs().amax(1, keepdim=True).clamp(min=1e-12) / 127
        parts = {"values": (whole / columns / rows).round().char(), "rows": rows, "columns": columns}
        parts["owners"] = torch.tensor(owners[readers], dtype=torch.int16)
        tensors |= {f"{n}.{name}": part for name, part in parts.items()}
    return save(tensors)


def _distinct(model: Model, prompts: Sequence[str]) -> list[str]:
    """Without those that the model reads as it does an earlier one."""
    ids = model.tokenizers[0]([prompt.lower() for prompt in prompts]).input_ids
    firsts = {tuple(each): prompt for each, prompt in reversed([*zip(ids, prompts, strict=True)])}
    return list(reversed(firsts.values()))


def _words_in_a_prompt(model: Model) -> int:
    spellings = model.spell("a")
    instruction = model.tokenizers[0].encode("\n".join(model.call.get("complex_human_instruction", ())))
    cost = spellings[0].room if model.keeps_padding else len(spellings[0].ids) + len(instruction)
    return max(1, min(math.ceil(cost / OVERHEAD), *(each.room // 6 for each in spellings)))


def _sample(
    stream: Stream, group: range, prompts: Sequence[str], rng: random.Random
) -> Iterator[tuple[int, tuple[int, int]]]:
    """The places of the vectors to keep, each with the range of its owners."""
    owner_of = {word: place for place in group for word in content_words(prompts[place])}
    others = []
    for place, piece in enumerate(stream.pieces):
        if (owner := owner_of.get(piece.word)) is not None:
            yield place, (owner, owner + 1)
        else:
            others.append(place)
    for place in rng.sample(others, min(len(others), CONTEXT_VECTORS)):
        yield place, (group.start, group.stop)
