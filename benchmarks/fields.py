"""Milliseconds to a verdict from Python, and the fixture against a plain loop over the rules."""

import time
from collections.abc import Callable, Sequence
from statistics import median

import torch

from engine.fields.fixture.field import ADAM, FROZEN, LATENT, RANK, STEPS, TEXT, embed
from engine.language import Rule, parse_phrase
from engine.objective.loss import Objective
from engine.objective.terms import compile_rule
from engine.preview.check import Preview
from engine.recipe import Recipe

THREE_RULES = ("red--|#|stripe#stripe", "red=blue:0.8|stripe#stripe|dot++", "#:0.4|red=stripe:0.8|stripe%red:-0.1")


def many_rules(count: int) -> str:
    shapes = ("old thing{0}=new thing{0}x", "blur{0}--", "detail{0}++:0.1", "keep{0}#keep{0}", "a{0}%b{0}:-0.1")
    return "|".join(shapes[index % len(shapes)].format(index) for index in range(count))


def plain_loop(rules: Sequence[Rule]) -> None:
    """The fixture's training alone, with no verdict: a pass for each rule, autograd and the stock optimiser."""
    a = (0.05 * torch.randn(RANK, TEXT)).double().requires_grad_()
    b = FROZEN.new_zeros(LATENT, RANK, requires_grad=True)
    optimizer = torch.optim.Adam([a, b], ADAM["lr"])
    prepared = []
    for rule in rules:
        objective = Objective([compile_rule(rule)], like=FROZEN)
        frozen, text = (
            embed([row.prompt for row in rows])[:, None] for rows in (objective.frozen_rows, objective.trained_rows)
        )
        prepared.append((rule.alpha, objective, objective.targets(frozen @ FROZEN.T), text))
    for _ in range(STEPS):
        optimizer.zero_grad()
        weights = FROZEN + b @ a
        torch.cat(
            [alpha * each.losses(targets, text @ weights.T) for alpha, each, targets, text in prepared]
        ).sum().backward()
        torch.nn.utils.clip_grad_norm_([a, b], 1.0)
        optimizer.step()


def milliseconds(work: Callable[[str], object], phrase: str, repeats: int = 15) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work(phrase)
        times.append(time.perf_counter() - started)
    return 1000 * median(times)


def main() -> None:
    torch.set_num_threads(1)

    def verdict(phrase: str) -> object:
        return Preview(Recipe(phrase=phrase)).verdict()

    for phrase in THREE_RULES:
        ours, plain = milliseconds(verdict, phrase), milliseconds(lambda p: plain_loop(parse_phrase(p)), phrase)
        print(f"fixture {phrase:40}{plain / ours:4.1f}×  {ours:.1f} ms, plain loop {plain:.1f} ms")
    for count in (3, 10, 100, 500):
        print(f"words, {count} rules: {milliseconds(verdict, many_rules(count), repeats=3):.0f} ms")


if __name__ == "__main__":
    main()
