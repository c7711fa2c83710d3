"""A first update in closed form, after Unified Concept Editing (arXiv 2308.14761).

A transformer first meets a prompt in modules that read each token by itself: cross-attention's keys and values, or
the projection into joint attention. So much of an edit is one linear map that turns the trained prompts' tokens into
their targets' and leaves other tokens alone, and least squares gives it.
"""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import cycle, islice
from typing import Self

import torch
from torch import Tensor

from engine.language import Rule
from engine.models.base import Model
from engine.models.tokens import Stream, common_words, pieces_of
from engine.objective.locality import jump_target
from engine.objective.prompts import TEMPLATES, content_words
from engine.objective.staging import Scene, stage_rule
from engine.objective.terms import Match, compile_rule
from engine.sampling.denoiser import Denoiser
from engine.training.token_map import TokenMap, fit_map

KEPT_PROMPTS, KEPT_WORDS, KEPT_IN_TEMPLATES = 96, 512, 48
KEPT_IN_ONE = 16  # joined where that does no harm, as an encoder may put a long instruction before each
WIDE = 2048  # the fit for wider tokens would take a CPU seconds

Blend = tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Jump:
    maps: Mapping[str, TokenMap]  # by the modules whose inputs they change

    @classmethod
    @torch.no_grad()
    def solve(cls, denoiser: Denoiser, rules: Sequence[Rule], pool: Sequence[str]) -> Self | None:
        """None if the phrase asks for nothing that such a map can give."""
        model, goals = denoiser.model, _goals(rules, pool)
        terms = [term for rule in rules if rule.alpha and not rule.assists for term in compile_rule(rule)]
        # `%` and the hinge have no tokens to become. Theirs are only marked, which gives later steps a hold on them.
        marked = _word_pieces(model, [term.prompt for term in terms if not isinstance(term, Match)])
        if not marked and all(not prompt.strip() or blend == ((prompt, 1),) for prompt, blend in goals):
            return None
        edited = [term.prompt for term in terms if not term.is_pin]
        kept, hosts = _kept_prompts(model, edited, pool), set(_word_pieces(model, edited))
        streams = read_streams(denoiser, [*kept, *(p for prompt, blend in goals for p in (prompt, *dict(blend)))])

        sources, shifts = defaultdict(list), defaultdict(list)
        for (prompt, blend), weight in goals.items():
            for index, source in enumerate(streams[prompt]):
                goal = sum(share * _counterparts(source, streams[p][index], hosts) for p, share in blend)
                marks = torch.tensor([[piece == mark for mark in marked] for piece in source.pieces])
                shift = torch.cat([goal - source.vectors, marks * source.vectors.norm(dim=1, keepdim=True)], dim=1)
                sources[source.readers].append(weight**0.5 * source.vectors)
                shifts[source.readers].append(weight**0.5 * shift)
        maps = {}
        for readers in sources:
            still = [stream.vectors for prompt in kept for stream in streams[prompt] if stream.readers == readers]
            width = still[0].shape[1]
            device = model.device if width > WIDE and model.device.type == "cuda" else "cpu"
            halves = fit_map(*(torch.cat(rows).to(device) for rows in (sources[readers], shifts[readers], still)))
            if len(halves.read):
                maps[readers] = TokenMap(*(half[: denoiser.adapter.rank, :width].to(model.device) for half in halves))
        return cls(maps) if maps else None

    def apply(self, denoiser: Denoiser) -> Tensor:
        """Gives a mask of the adapter's weights that act on the edited tokens alone."""
        masks = [denoiser.adapter.map_inputs(readers, *halves) for readers, halves in self.maps.items()]
        return torch.stack(masks).sum(0)


def _kept_prompts(model: Model, edited: Sequence[str], pool: Sequence[str]) -> list[str]:
    """Text whose tokens the map should leave alone: the pool, and the model's own words, which the pool may lack."""
    words = content_words(" ".join(edited))
    stems = tuple(word for word in words if len(word) > 2)  # "cats" may go the way of "cat"

    def is_kept(prompt: str) -> bool:
        return not any(word in words or word.startswith(stems) for word in content_words(prompt))

    usual, prompts = common_words(model.tokenizers[0]), list(islice(filter(is_kept, pool), KEPT_PROMPTS))
    if model.ends_with_prompt:
        drawn = random.Random(0).choices([*filter(is_kept, usual), "the"], k=KEPT_WORDS)
        return _joined([*prompts, *_joined(drawn, " ", 8)], ", ", KEPT_IN_ONE)
    # What follows a prompt takes on its sense, so each is kept by itself, and some look just like the trained ones.
    # They are sifted after the draw, so that every phrase uses the same few encodings.
    drawn = random.Random(0).choices([*usual, "the"], k=KEPT_WORDS)
    alike = map(str.format, cycle(TEMPLATES), drawn[:KEPT_IN_TEMPLATES])
    return ["", *prompts, *filter(is_kept, [*alike, *_joined(drawn, " ", 8)])]


@torch.no_grad()
def read_streams(denoiser: Denoiser, prompts: Sequence[str]) -> dict[str, list[Stream]]:
    """Each prompt as the jump sees it, on the CPU."""
    model, prompts = denoiser.model, list(dict.fromkeys(prompts))
    return {
        prompt: [stream._replace(vectors=stream.vectors.float().cpu()) for stream in model.streams(prompt, text)]
        for prompt, text in zip(prompts, denoiser.text.encode(prompts), strict=True)
    }


def _goals(rules: Sequence[Rule], pool: Sequence[str]) -> Mapping[tuple[str, Blend], float]:
    """The weight of each (prompt, the blend of prompts that it should become), over all templates."""
    goals: dict[tuple[str, Blend], float] = defaultdict(float)
    heaviest = max(abs(rule.alpha) for rule in rules)
    for index, template in enumerate(TEMPLATES):
        for rule in rules:
            for term in stage_rule(rule, Scene(template, pool[index % len(pool)])):
                if rule.alpha > 0 and (blend := jump_target(term)):
                    goals[term.prompt, tuple(blend.items())] += rule.alpha / heaviest * term.scale
                elif rule.alpha and not isinstance(term, Match):
                    goals[term.prompt, ((term.prompt, 1),)] += 0.0
    # A prompt that is only marked stays as it is, but must not hold back a rule that moves it.
    moved = {prompt for (prompt, _), weight in goals.items() if weight}
    return {goal: weight or 1.0 for goal, weight in goals.items() if weight or goal[0] not in moved}


def _counterparts(source: Stream, target: Stream, hosts: Set[str]) -> Tensor:
    """What each source token should become, by a diff of the two prompts.

    A dropped token becomes one that names nothing. Added ones ride on the nearest of the `hosts`.
    """
    nothing = target.vectors[target.idle]
    result = torch.zeros_like(source.vectors)
    places = [place for place, piece in enumerate(source.pieces) if piece in hosts]
    diff = SequenceMatcher(None, source.pieces, target.pieces, False)
    for _, start, end, other_start, other_end in diff.get_opcodes():
        theirs = target.vectors[other_start:other_end] - nothing
        # Lined up by the end: in a causal encoder, the last token of a name has seen the whole of it.
        paired = min(end - start, len(theirs))
        result[end - paired : end] += theirs[len(theirs) - paired :]
        if len(theirs) > paired and places:
            result[min(places, key=lambda place: abs(place - (end - 1)))] += theirs[: len(theirs) - paired].mean(0)
    return result + nothing


def _word_pieces(model: Model, prompts: Sequence[str]) -> list[str]:
    """Of the prompts' words, each once; "a" and "the" are everyone's."""
    words = "".join(f" {word}" for prompt in prompts for word in sorted(content_words(prompt)))
    spelt = (pieces_of(each, each.encode(words, add_special_tokens=False, verbose=False)) for each in model.tokenizers)
    return list(dict.fromkeys(piece for pieces in spelt for piece in pieces if piece))


def _joined(parts: Sequence[str], separator: str, count: int) -> list[str]:
    return [separator.join(parts[start : start + count]) for start in range(0, len(parts), count)]
