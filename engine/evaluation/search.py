"""The search for prompts that an edit moves and should not.

The text statistics rank thousands of prompts. The likeliest suspects are put to the model: the frozen one tells which
of them mean what was edited, and the trained one how far the others moved. Those that moved most are then drawn.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from statistics import fmean
from typing import NamedTuple

import torch
from torch import Tensor

from engine.evaluation.adherence import DrawnPictures
from engine.evaluation.probes import FixedLatents
from engine.evaluation.relations import Relation, Relations
from engine.evaluation.suspects import Suspects
from engine.language import Rule
from engine.objective import content_words, is_name
from engine.recipe import Recipe
from engine.sampling import Denoiser, TextStatistics
from engine.thresholds import (
    ADHERENCE_LOST,
    FAINT_PROMPT,
    FIRMNESS_FADE,
    FRAGILE,
    IN_SCOPE,
    LEANING_COSINE,
    LEAST_FIRMNESS,
    NOTABLE,
    PARTLY_SHOWN,
    UNHARMED,
    VISIBLE,
)
from engine.verdict import Affected, Effect
from engine.verdict.gauge import above
from engine.verdict.probe import rms

SUSPECTS, MOST_SUSPECTS = 8, 96  # from one ranking: the first number, and two more for each edited prompt
VARIED = 32  # further suspects, once weights that every prompt passes through are trained
DRAWN, MOST_DRAWN = 4, 16  # prompts at a time, and in one search, beside one for each edited prompt
MOST_LISTED = 24  # of each kind

RIVALS = 2  # edited concepts that are looked for in it


class Drawn(NamedTuple):
    """For each of a prompt's frozen pictures."""

    adherence: Tensor
    shows_edited: Tensor

    def loss(self, adherence: Tensor | float) -> float:
        """A picture that showed an edited concept is meant to change, and does not count."""
        return float(((self.adherence - adherence) * ~self.shows_edited).mean())


class SearchResult(NamedTuple):
    """What a search found of the adapter: how far each examined prompt moved, and those of them that are damaged."""

    moved: dict[str, float]
    damaged: dict[str, float]


class DamageSearch:
    """Examines more prompts at each `extend`, and remembers what the frozen model makes of them."""

    def __init__(
        self,
        denoiser: Denoiser,
        latents: FixedLatents,
        statistics: TextStatistics,
        rules: Sequence[Rule],
        recipe: Recipe,
        floor: float = 0.0,
    ) -> None:
        self._denoiser, self._statistics, self._seed, self._floor = denoiser, statistics, recipe.train.seed, floor
        self.relations = Relations(denoiser, latents, rules, recipe)
        edited = self.relations.concepts
        self._suspects = Suspects(denoiser, statistics, edited)
        self._count = min(SUSPECTS + 2 * len(edited), MOST_SUSPECTS)
        alike = (p for p in self._suspects.alike() if not any(content_words(e) <= content_words(p) for e in edited))
        suspects = [*islice(self._suspects.spelt_alike(), MOST_SUSPECTS), *islice(alike, self._count)]
        # A small tokenizer reads many of them alike.
        distinct = {tuple(denoiser.model.spell(prompt)[0].ids): prompt for prompt in reversed(suspects)}
        self.relations.add(list(distinct.values())[::-1])
        self.relations.add(list(islice(self._suspects.contrasts(self.relations.scoped), MOST_SUSPECTS)))
        self._drawn: dict[str, Drawn] = {}
        self._firmness: dict[str, float] = {}
        # The batches so far, which a resumed run repeats.
        self.examined: list[list[str]] = []
        self.drawn: list[list[str]] = []

    @property
    def checked(self) -> int:
        return len({*self._statistics.prompts, *self.relations.frozen})

    def extend(self, is_local: bool = True) -> dict[str, float]:
        """Examine more suspects, and give `moved`. Unless the adapter `is_local` to some tokens, any may suffer."""
        relations = self.relations
        # One that names an edited prompt is not worth a place, bar the few that are spelt alike.
        fresh = (p for p in self._suspects.most_changed() if p not in relations.frozen and not relations.mentioned(p))
        ranked, count = list(islice(fresh, 3 * self._count)), self._count // (2 if self.examined else 1)
        # A long prompt takes several times as long to encode, and its words are in the vocabulary too.
        long = [prompt for prompt in ranked[:count] if not is_name(prompt)][: count // 4]
        varied = () if is_local else islice(self._suspects.varied(), VARIED)
        self.examine([*long, *islice(filter(is_name, ranked), count - len(long)), *varied])
        return self.moved()

    def examine(self, suspects: Sequence[str]) -> None:
        if new := [prompt for prompt in dict.fromkeys(suspects) if prompt not in self.relations.frozen]:
            self.examined.append(new)
            self.relations.add(new)

    def moved(self) -> dict[str, float]:
        """How far each examined prompt has moved, worst first. The unit is a named concept's direction, or its own."""
        relations = self.relations
        if not (prompts := list(relations)):
            return {}
        before = relations.directions(prompts)
        changes = relations.at_noise(self._denoiser.trained, prompts) - relations.frozen[""] - before
        pairs = zip(rms(changes).tolist(), rms(before).tolist(), strict=True)
        distances = [above(change, self._floor) / max(own, relations.unit) for change, own in pairs]
        return dict(sorted(zip(prompts, distances, strict=True), key=lambda pair: -pair[1]))

    def held(self) -> dict[str, float]:
        """The bystanders, each with how firmly to hold it, from 0 to 1."""
        relations, (start, end) = self.relations, FIRMNESS_FADE
        for prompt in relations.keys() - self._firmness.keys():
            is_leaning = any(
                relations.cosine(prompt, edited) > LEANING_COSINE for edited in relations.alike(prompt)[:1]
            )
            is_certain = prompt in relations.kept or relations.mentioned(prompt)  # by the user, or by its own pictures
            likeness = self._suspects.likeness(prompt) if is_leaning and not is_certain else 0
            self._firmness[prompt] = min(1, max(0, end - likeness) / (end - start)) ** 2
        return {prompt: self._firmness[prompt] for prompt in relations if relations[prompt] is Relation.BYSTANDER}

    def weighted_moves(self, result: SearchResult) -> dict[str, float]:
        """How far each bystander moved, times how firmly it is held. A damaged one is held fully."""
        return {p: max(firmness, p in result.damaged) * result.moved[p] for p, firmness in self.held().items()}

    def damaged(self, moved: Mapping[str, float], is_final: bool = False) -> dict[str, float]:
        """The bystanders whose pictures no longer follow them. Unless it `is_final`, the first few are enough.

        A prompt that the model can hardly draw anyway moves easily, and has little to lose. One that the user asked
        to keep needs no such proof.
        """
        relations = self.relations
        limits = dict.fromkeys(relations.kept, VISIBLE)
        for name, parts in relations.scoped.items():
            limits |= dict.fromkeys(parts, IN_SCOPE[is_final] * relations.lengths[name] / relations.unit)
        found = [prompt for prompt, most in limits.items() if moved[prompt] > most]
        held = {p for p, firmness in self.held().items() if firmness > LEAST_FIRMNESS[is_final and is_name(p)]}
        suspects = (prompt for prompt in moved if prompt in held and moved[prompt] > self._unharmed(prompt))
        queue, most = sorted(suspects, key=is_name, reverse=True), MOST_DRAWN + len(relations.edited)
        for start in range(0, min(len(queue), most), DRAWN):
            if is_final or not found:
                found += self._losing_adherence(queue[start : start + DRAWN])
        found = found or [prompt for prompt in queue[most:] if moved[prompt] > VISIBLE and is_name(prompt)]
        return {prompt: moved[prompt] for prompt in found}

    def affected(self, moved: Mapping[str, float], damaged: Collection[str]) -> list[Affected]:
        """Worst first."""
        held = self.held()

        def effect(prompt: str) -> Effect:
            if prompt in damaged:
                return Effect.DAMAGED
            was_drawn_as_edited = prompt in self._drawn and self._drawn[prompt].shows_edited.float().mean() > 0.5
            follows = held.get(prompt, 0) < 0.5 or was_drawn_as_edited
            return Effect.FOLLOWS if follows and prompt not in self.relations.kept else Effect.CHANGED

        found = [Affected(p, moved[p], effect(p)) for p in moved if moved[p] > NOTABLE or p in damaged]
        return [each for kind in Effect for each in islice((each for each in found if each.kind is kind), MOST_LISTED)]

    def draw_frozen(self, prompts: list[str]) -> None:
        self.drawn.append(prompts)
        pictures = DrawnPictures(self._denoiser, self._denoiser.frozen, prompts, self._seed)
        own = pictures.adherence(prompts)
        shows = torch.zeros_like(own, dtype=torch.bool)
        for concepts in zip(*(self.relations.alike(prompt)[:RIVALS] for prompt in prompts), strict=True):
            shows |= pictures.adherence(concepts) > PARTLY_SHOWN * own
        self._drawn.update(zip(prompts, map(Drawn, own, shows), strict=True))

    def _unharmed(self, prompt: str) -> float:
        """How far it may move without being drawn."""
        is_faint = float(rms(self.relations.directions([prompt]))) < FAINT_PROMPT * self.relations.unit
        return VISIBLE if is_faint else FRAGILE if is_name(prompt) else UNHARMED

    def _losing_adherence(self, prompts: Sequence[str]) -> list[str]:
        edited = self.relations.edited[:DRAWN]
        if new := [prompt for prompt in (*edited, *prompts) if prompt not in self._drawn]:
            self.draw_frozen(new)
        usual, limits = fmean(float(self._drawn[prompt].adherence.mean()) for prompt in edited), {}
        for prompt, drawn in ((prompt, self._drawn[prompt]) for prompt in prompts):
            if drawn.loss(0) > (
                limit := ADHERENCE_LOST * max(float(drawn.adherence.mean()), usual)
            ):  # it has that much to lose
                limits[prompt] = limit
        if not limits:
            return []
        after = DrawnPictures(self._denoiser, self._denoiser.trained, list(limits), self._seed).adherence(list(limits))
        return [p for p, each in zip(limits, after, strict=True) if self._drawn[p].loss(each) > limits[p]]
