"""What the frozen model makes of a prompt, beside those that a phrase edits.

It is asked at pure noise, where the prompt alone decides the velocity, so that a prompt costs one pass. A prompt's
direction is `f(prompt) − f(∅)` there.
"""

from collections.abc import Sequence
from enum import Enum, auto
from itertools import chain, product

import torch
from torch import Tensor

from engine.evaluation.probes import FixedLatents
from engine.evaluation.suspects import parts_of
from engine.language import RANDOM_PROMPT, Rule
from engine.objective import (
    Row,
    compile_rule,
    content_words,
    edited_prompts,
    is_name,
    is_set_name,
    leading,
    with_article,
    words_in,
)
from engine.recipe import Recipe
from engine.sampling import Denoiser, Pass
from engine.thresholds import ALIKE_COSINE, PART_DISTANCE, SCOPED_COSINE, SHOWS_SHARE, SYNONYM_DISTANCE
from engine.verdict.probe import rms


class Relation(Enum):
    SYNONYM = auto()  # it means the same, and is edited too
    SHOWS = auto()  # it shows an edited concept among other things, or faintly, and is left free
    BYSTANDER = auto()  # it must stay


class Relations(dict[str, Relation]):
    """By prompt. It starts with those of the recipe, where the user's word overrules the model's."""

    def __init__(self, denoiser: Denoiser, latents: FixedLatents, rules: Sequence[Rule], recipe: Recipe) -> None:
        self._denoiser, self._latents = denoiser, latents
        self.edited = edited = edited_prompts(rules)
        self.frozen: dict[str, Tensor] = {}
        named = [prompt for rule in rules for prompt in rule.prompts if RANDOM_PROMPT not in prompt]
        terms = [term for rule in rules for term in compile_rule(rule)]
        parts = {name: parts_of(name) for name in edited}
        words = {prompt: [*map(with_article, words_in(prompt))] for prompt in recipe.follow if edited}
        self._evaluate(["", *named, *recipe.watch, *recipe.follow, *chain(*parts.values(), *words.values())])
        self.unit = float(rms(self.directions(named or [""])[None])) or 1.0
        # How far each edited prompt is from its target, or from ∅ if that is nearer.
        ends = {term.prompt: leading(term.target) for term in terms if term.prompt in edited}
        ends = {name: end if end in self.frozen and end != name else "" for name, end in ends.items()}
        self.lengths = {name: min(self._distance(name, ""), self._distance(name, end)) for name, end in ends.items()}

        self.synonyms: dict[str, str] = {}  # with the edited prompt that each stands for
        self.followed: dict[str, str] = {}  # the same for the recipe's `follow`
        for prompt in (prompt for prompt in words if prompt not in edited):
            self._follow(prompt, words[prompt])
        self.asked = list(self.synonyms)  # those that `follow` made
        self.concepts = [*edited, *self.asked]  # what the model draws as one of these goes along with it
        for name in self.asked:
            self.lengths[name] = min(self._distance(name, ""), self._distance(name, ends[self.synonyms[name]]))
        spoken_for = {*edited, *recipe.follow}
        # Names whose parts are much like the whole, and yet must stay: "huge dog", but not "hot dog" or "palm tree",
        # unless the target keeps one of its words.
        self.scoped: dict[str, list[str]] = {}
        for name in edited:
            others = [
                part for part in parts[name] if part not in spoken_for and not self._is_same(part, name, PART_DISTANCE)
            ]
            kept_words = content_words(name) & content_words(ends[name])
            if (kept_words or not is_set_name(name)) and any(
                self.cosine(part, name) > SCOPED_COSINE for part in others
            ):
                self.scoped[name] = others
        pinned = [term.prompt for term in terms if term.is_pin and term.prompt in named]
        self.kept = [prompt for prompt in (*recipe.watch, *pinned) if prompt not in spoken_for]
        targets = [prompt for prompt in named if prompt not in spoken_for and not self.mentioned(prompt)]
        self.update(dict.fromkeys([*self.kept, *targets, *chain(*self.scoped.values())], Relation.BYSTANDER))
        self.add([*chain(*parts.values())])

    def add(self, prompts: Sequence[str]) -> None:
        self._evaluate(prompts)
        mentions = []
        for prompt in sorted(dict.fromkeys(prompts), key=lambda prompt: len(words_in(prompt))):
            if prompt in self or prompt in self.edited:
                continue
            self[prompt] = Relation.BYSTANDER
            if not self.edited:
                continue
            nearest, mentioned = self._nearest(prompt), self.mentioned(prompt)
            # "dog food" needs no edit of its own, which would fall on "food".
            if is_name(prompt) and not mentioned and self._is_same(prompt, nearest):
                self[prompt], self.synonyms[prompt] = Relation.SYNONYM, self.synonyms.get(nearest, nearest)
            elif self._is_same(prompt, nearest) or any(
                self.cosine(prompt, e) > ALIKE_COSINE for e in self.alike(prompt)[:1]
            ):
                self[prompt] = Relation.SHOWS
            else:
                mentions += [Row(edited, prompt) for edited in mentioned]
        if mentions:
            self.update(dict.fromkeys(self._showing(mentions), Relation.SHOWS))

    def unscoped_synonyms(self) -> dict[str, str]:
        return {name: edited for name, edited in self.synonyms.items() if edited not in self.scoped}

    def mentioned(self, prompt: str) -> list[str]:
        """The edited prompts that it names, by their own words or a synonym's."""
        names, words = {edited: edited for edited in self.edited} | self.synonyms, content_words(prompt)
        return list(dict.fromkeys(edited for name, edited in names.items() if content_words(name) <= words))

    def alike(self, prompt: str) -> list[str]:
        """The `concepts` that are not scoped, the most like it first."""
        if not self.edited:
            return []
        cosines = torch.cosine_similarity(self.directions(self.concepts), self.directions([prompt]))
        order = (self.concepts[place] for place in cosines.argsort(descending=True, stable=True).tolist())
        return [edited for edited in order if edited not in self.scoped]

    def cosine(self, prompt: str, other: str) -> float:
        return float(torch.cosine_similarity(self.directions([prompt]), self.directions([other])))

    def directions(self, prompts: Sequence[str]) -> Tensor:
        return torch.stack([self.frozen[prompt] for prompt in prompts]) - self.frozen[""]

    def at_noise(self, velocities: Pass, prompts: Sequence[str]) -> Tensor:
        return velocities([self._latents.start._replace(prompt=prompt) for prompt in prompts]).flatten(1)

    def _follow(self, prompt: str, names: Sequence[str]) -> None:
        """Of "a puppy in the snow", it is "a puppy" that is edited: whichever of `names` is most like an edited one."""
        self[prompt] = Relation.SHOWS
        if not (mentioned := self.mentioned(prompt)):
            name, edited = max(product(names, self.edited), key=lambda pair: self.cosine(*pair))
            # Where none is, a name such as "fire truck" is taken whole, and of a longer prompt its subject.
            if self.cosine(name, edited) < SCOPED_COSINE:
                name = prompt if is_name(prompt) and " ".join(words_in(prompt)) in prompt.casefold() else names[0]
            self[name], self.synonyms[name], mentioned = Relation.SYNONYM, edited, [edited]
        self.followed[prompt] = mentioned[0]

    def _showing(self, rows: Sequence[Row]) -> list[str]:
        """At noise, "tiny dog" is no more like "dog" than a fox is. Along the way to its own picture, it is."""
        contexts = [row.context for row in rows]
        velocities = self._latents.frozen([*rows, *map(Row, contexts, contexts), *(Row("", each) for each in contexts)])
        concept, own = (part - velocities[-len(rows) :] for part in velocities.chunk(3)[:2])
        shares = (concept * own).sum((1, 2)) / concept.square().sum((1, 2))
        shows = (shares > SHOWS_SHARE) | (torch.cosine_similarity(concept[:, -1], own[:, -1]) > ALIKE_COSINE)
        return [context for context, is_shown in zip(contexts, shows.tolist(), strict=True) if is_shown]

    def _evaluate(self, prompts: Sequence[str]) -> None:
        if new := [prompt for prompt in dict.fromkeys(prompts) if prompt not in self.frozen]:
            self._denoiser.text.encode(new)
            self.frozen.update(zip(new, self.at_noise(self._denoiser.frozen, new), strict=True))

    def _nearest(self, prompt: str) -> str:
        return self.concepts[int(rms(self.directions(self.concepts) - self.directions([prompt])).argmin())]

    def _is_same(self, prompt: str, edited: str, within: float = SYNONYM_DISTANCE) -> bool:
        return self._distance(prompt, edited) < within * self.lengths[edited]

    def _distance(self, prompt: str, other: str) -> float:
        return float(rms((self.frozen[prompt] - self.frozen[other])[None]))
