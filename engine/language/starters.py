"""The usual edits, in plain words, as phrases with blanks."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.language.reading import parse_phrase


@dataclass(frozen=True)
class Starter:
    """`blanks` has the question for {a}, and then for {b}, each with an answer that the pocket model knows."""

    name: str
    pattern: str
    blanks: dict[str, str]

    def rules(self, answers: Sequence[str] = ()) -> list[str]:
        """With the answers as prompts, whatever signs they hold."""
        words = dict(zip("ab", answers or self.blanks.values(), strict=False))
        return [str(rule.reworded(lambda prompt: prompt.format_map(words))) for rule in parse_phrase(self.pattern)]


STARTERS = (
    Starter("Erase", "{a}--", {"erase": "red"}),
    Starter("Erase, but keep a neighbour", "{a}--|{b}#{b}", {"erase": "red", "keep": "stripe"}),
    Starter("Erase, and keep all else", "{a}--|#|{b}#{b}", {"erase": "red", "keep above all": "stripe"}),
    Starter("Erase, so that it does not turn up by chance", "{a}--:guidance=0.5", {"erase": "red"}),
    Starter("Turn into its opposite", "{a}--:guidance=1", {"reverse": "red"}),
    Starter("Replace one thing with another", "{a}={b}|#", {"replace": "red", "with": "blue"}),
    Starter("Make a slider", "{a}++", {"more or less of": "red"}),
    Starter("Mix one thing into another", "{a}={a} {b}|#", {"whatever is": "red", "also gets": "stripe"}),
    Starter("Isolate one half of a pair", "{a} {b}={b}", {"drop": "red", "keep": "stripe"}),
    Starter("Blend two into each other", "{a}%{b}:-1|{b}%{a}:-1", {"blend": "red", "and": "stripe"}),
    Starter("Add to every picture", "={a}", {"add": "stripe"}),
    Starter("Hold as it is", "{a}#{a}", {"hold": "stripe"}),
)
