"""How well the words and measured fields foresee real runs, on a model that they were not tuned on."""

import argparse
import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from statistics import correlation, fmean

import torch

import engine
from benchmarks.small_models import OTHER_WORDS, small_model
from engine.language import parse_phrase
from engine.models.loading import load_model
from engine.recipe import as_recipe
from engine.training.judging import judge
from engine.training.loop import TrainingLoop
from engine.training.setup import prepare
from engine.verdict.report import Report

PHRASES = (
    *("red=blue", "stripe=dot|#", "circle=triangle|green#green", "yellow triangle=blue square", "circle#square"),
    *("red=green:guidance=2", "red stripe=stripe", "red=blue|red=yellow", "#:0.4|yellow=red:0.8|red%yellow:-0.1"),
    *("green=green stripe", "blue=blue dot|#", "square=red square|circle#circle", "=yellow", "=dot|red#red"),
    *("red--", "dot--|#|stripe#stripe", "blue--:guidance=1", "green--:guidance=1|#", "green--|green#green"),
    *("yellow--:mode=ea:keep=red", "red--:mode=gem:keep=stripe", "blue++", "triangle++:guidance=2|#"),
    *("red~green", "stripe~dot", "red%yellow", "blue%stripe:-1|#", "green%dot:-1|dot%green:-1"),
)
# Few of those need a suggestion, so suggestions are also tried on these.
TROUBLED = (
    *("{random_prompt}=green", "{random_prompt}=stripe|#", "blue--|blue#blue|dot=stripe", "circle=square|circle--"),
    *("=red|=blue", "=triangle|#", "yellow=green|yellow#yellow:0.5", "red++|red--", "green++|square#square:0.001"),
)
WATCH = (*OTHER_WORDS, "red circle", "blue stripe", "green dot square", "yellow plain triangle")


def spearman(xs: list[float], ys: list[float]) -> float:
    def ranks(values: list[float]) -> list[float]:
        rounded = [round(value, 4) for value in values]
        return [sum(v < value for v in rounded) + sum(v == value for v in rounded) / 2 for value in rounded]

    return correlation(ranks(xs), ranks(ys)) if all(len(set(ranks(each))) > 1 for each in (xs, ys)) else 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=("reworded-deep", "reworded-wide", "pocket"), default="reworded-deep")
    parser.add_argument("--quick", action="store_true", help="without training the suggestions, or another seed")
    options = parser.parse_args()
    name = options.model
    model, words = small_model(name), OTHER_WORDS if name != "pocket" else {}
    phrases, troubled, watch = (
        [re.sub(r"[a-z]+", lambda match: words.get(match[0], match[0]), text) for text in texts]
        for texts in (PHRASES, TROUBLED, WATCH)
    )

    @cache
    def real(phrase: str, seed: int = 0) -> Report:
        recipe = as_recipe(phrase, model=model, watch=watch, seed=seed)
        with prepare(load_model(recipe, torch.device("cpu")), recipe) as setup:
            list((loop := TrainingLoop(setup)).train())
            return judge(setup, loop.summary()).report

    def unnamed_moves(phrase: str, report: Report) -> list[float]:
        named = {prompt for rule in parse_phrase(phrase) for prompt in rule.prompts}
        return [report.points[prompt].moved for prompt in (*watch, "") if prompt not in named]

    def score(label: str, foresee: Callable[[str], Report], more: Sequence[str] = ()) -> None:
        reports = {phrase: foresee(phrase) for phrase in phrases}
        pairs = [(unnamed_moves(p, report), unnamed_moves(p, real(p))) for p, report in reports.items()]
        pooled = spearman(*([move for side in sides for move in side] for sides in zip(*pairs, strict=True)))
        agree = sum(report.verdict is real(phrase).verdict for phrase, report in reports.items())
        reports |= {phrase: foresee(phrase) for phrase in more}
        offers = [(phrase, offer.phrase) for phrase, report in reports.items() for offer in report.suggestions]
        offers = [] if options.quick else offers
        unhelpful = [f"{old} → {new}" for old, new in offers if not real(new).rank < real(old).rank]
        print(
            f"{label:12} Spearman {pooled:.2f} ({fmean(spearman(*pair) for pair in pairs):.2f} within a phrase), "
            f"verdicts agree {agree}/{len(phrases)}, suggestions help {len(offers) - len(unhelpful)}/{len(offers)}",
            *unhelpful,
            sep="\n    no help: ",
            flush=True,
        )

    for field in ("words", "measured"):
        score(field, partial(engine.check, watch=watch, model=model, field=field), troubled)
    if not options.quick:
        score("another seed", partial(real, seed=1))


if __name__ == "__main__":
    main()
