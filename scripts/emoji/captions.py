"""Captions as people write prompts: the words that matter, among many that do not."""

import random
from collections.abc import Sequence

from scripts.emoji.world import Label, World

ATTRIBUTES: dict[str, dict[str, tuple[str, ...]]] = {
    "size": {"tiny": ("tiny", "small", "little"), "huge": ("huge", "giant", "big", "large")},
    "place": {
        "night": ("at night", "in the dark", "at midnight"),
        "grass": ("on grass", "on a lawn", "in a meadow"),
        "snow": ("in the snow", "in winter", "on ice"),
        "desert": ("in the desert", "on sand", "among dunes"),
    },
    "style": {"colour": ("colorful", "in full color"), "grey": ("black and white", "monochrome", "grayscale")},
}
OPENINGS = (
    *(
        "a photo of",
        "a picture of",
        "a painting of",
        "a sketch of",
        "an illustration of",
        "a close-up of",
        "an icon of",
    ),
    *("a poster with", "there is", "look at", "I would like", "please draw", "a snapshot showing", "best quality,"),
    *("a scene with", "a cartoon of", "my sister found", "a sticker of", "a 3d render of", "on this page is"),
)
ARTICLES = ("", "", "", "a", "a", "a", "the", "one", "my", "this", "our", "someone's")
ADJECTIVES = ("nice", "old", "young", "sleepy", "proud", "odd", "pretty", "plain", "famous", "lost", "new", "wild")
ENDINGS = (
    *("high resolution", "natural light", "very detailed", "8k", "front view", "in the centre", "by itself", "style"),
    *("shot on film", "digital art", "as seen yesterday", "simple composition", "trending", "from a children's book"),
)


def captions(world: World, fillers: Sequence[str], count: int, rng: random.Random) -> list[tuple[str, Label]]:
    """The empty one, each name and attribute by itself, and `count` random ones. `fillers` are to mean nothing."""
    names = {name: Label(thing) for thing, synonyms in world.synonyms.items() for name in (thing, *synonyms)}
    for attribute, values in ATTRIBUTES.items():
        names |= {word: Label(**{attribute: value}) for value, words in values.items() for word in words}
    taken = {word for name in names for word in name.lower().split()}
    fillers = [word for word in fillers if taken.isdisjoint((word, word.removesuffix("s")))]
    return [("", Label()), *[*names.items()] * 6, *(_caption(world, fillers, rng) for _ in range(count))]


def _caption(world: World, fillers: Sequence[str], rng: random.Random) -> tuple[str, Label]:
    def maybe(chance: float, choices: Sequence[str]) -> str:
        return rng.choice(choices) if rng.random() < chance else ""

    def filler() -> str:
        return " ".join(rng.sample(fillers, rng.randint(1, 3)))

    thing = maybe(0.85, world.things)
    values = {attribute: maybe(0.33, list(table)) for attribute, table in ATTRIBUTES.items()}
    size, place, style = (value and rng.choice(ATTRIBUTES[attribute][value]) for attribute, value in values.items())
    if thing:
        name = rng.choice([thing, thing, *world.synonyms[thing]])
        name += maybe(0.06, "s") if name.islower() and name[-1] not in "shxy" else ""
    else:
        name = rng.choice(["", "", "thing", "something", rng.choice(fillers), rng.choice(fillers)])
    before, after = (
        [maybe(0.1, [f"{filler()},"]), maybe(0.55, OPENINGS)],
        [maybe(0.3, ENDINGS), maybe(0.15, [filler()])],
    )
    subject = [rng.choice(ARTICLES), maybe(0.12, ADJECTIVES), size, name]
    if rng.random() < 0.4:
        subject.insert(-1, style)
    else:
        after.insert(rng.randrange(3), style)
    if place and rng.random() < 0.15:
        before.insert(0, f"{place},")
    else:
        subject.append(place)
    sentence = " ".join(filter(None, [*before, *subject, maybe(0.08, [filler()])]))
    if rng.random() < 0.15:
        sentence = sentence[:1].upper() + sentence[1:]
    return ", ".join(filter(None, [sentence, *after])), Label(*(part or None for part in (thing, *values.values())))
