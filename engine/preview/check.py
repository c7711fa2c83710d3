"""A phrase's verdict, in the stages that a screen shows: first the verdict, then the advice."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from engine.errors import InputError
from engine.fields import Cast, FeatureCache, Fixture, Forecast, Trial, try_rules, unjudged, words_geometry
from engine.fields import unknown_words as unknown_to_fixture
from engine.jobs.errands import measure
from engine.jobs.preflight import refuse_watched_and_followed
from engine.language import Rule, parse_phrase
from engine.models import edits_unknown_words, is_instant, pipeline_settings, vocabulary_warning
from engine.models.catalog import fingerprint
from engine.objective import load_pool
from engine.preview import FIELDS
from engine.preview.axes import edited_prompts
from engine.preview.suggestions import suggest
from engine.preview.vocabulary import with_vocabulary
from engine.recipe import Recipe, as_recipe
from engine.torch_settings import threads
from engine.verdict import Report, Verdict

NO_PICTURES = "`^` and `;` rules are not judged: they need pictures, and a field has none"
ONCE_KNOWN = "on a model that knows the words"
FIXTURE_WORDS = "it knows only red, blue, stripe and dot"


def check(
    recipe: Recipe | str,
    *,
    watch: Sequence[str] | None = None,
    follow: Sequence[str] | None = None,
    model: str | Path | None = None,
    field: str = "auto",
) -> Report:
    """The verdict on a phrase or a recipe, with suggestions. Waits for any measuring. Raises `InputError`."""
    preview = Preview(as_recipe(recipe, watch=watch, follow=follow, model=model), field)
    if prompts := preview.unmeasured():
        measure(preview.recipe, prompts)
    report = preview.verdict()
    return preview.with_advice(report)


class Preview:
    """`axes` are the prompts that the plot should keep as its axes, if the phrase still has them."""

    def __init__(self, recipe: Recipe, field: str = "auto", axes: Sequence[str] = ()) -> None:
        if field not in FIELDS:
            raise InputError(f"there is no field {field!r}: use {', '.join(FIELDS)}")
        refuse_watched_and_followed(recipe)
        started = time.perf_counter()
        self.recipe, self._asked = recipe.anchored(Path.cwd()), field
        self._all_rules = parse_phrase(recipe.phrase)
        self._rules = [rule for rule in self._all_rules if not rule.needs_pictures]
        self._axes = [*axes, *edited_prompts(self._rules)]
        self._listed = [*recipe.watch, *recipe.follow]
        self._fits_fixture = not unknown_to_fixture([*_named(self._rules), *self._listed])
        self._trial: Trial | None = None
        self._setup_seconds = time.perf_counter() - started

    def unmeasured(self) -> list[str]:
        """The prompts to measure before `verdict` can use the measured field, where that is the one to use."""
        is_cheap = self._asked == "auto" and not self._fits_fixture and is_instant(self.recipe.model.id)
        if self._rules and (self._asked == "measured" or (is_cheap and not vocabulary_warning(self.recipe))):
            return self._missing(self._rules)
        return []

    def verdict(self) -> Report:
        """On the best field that is ready now. Never waits for a measurement."""
        started = time.perf_counter()
        if self._asked == "fixture" or (self._asked == "auto" and self._fits_fixture):
            name = "fixture"
        else:
            name = "words" if self._asked == "words" else self._best_forecast()
        self._trial = self._try(name, self._rules)
        # The words field, chosen by name, speaks of the phrase alone.
        report = with_vocabulary(self._trial, self.recipe, is_about_model=self._asked != "words")
        notes = [*report.notes, *self._omissions(name)]
        return replace(report, notes=notes, seconds=self._setup_seconds + time.perf_counter() - started)

    def with_advice(self, report: Report) -> Report:
        """The last `verdict`, with the fixture's second opinion, and with the suggestions that came out better."""
        if not self._trial or report.verdict is Verdict.CANNOT_JUDGE:
            return report
        trial, notes = self._trial, list(report.notes)
        if self._fits_fixture:
            other = self._try(self._best_forecast() if report.field == "fixture" else "fixture", self._rules).report
            if other.verdict is not report.verdict:
                notes.append(_disagreement(other))

        def compare(rules: Sequence[Rule]) -> tuple[Report, Report]:
            rules = [rule for rule in rules if not rule.needs_pictures]
            if report.field == "measured" and self._missing(rules):
                return self._try("words", self._rules).report, self._try("words", rules).report
            return trial.report, self._try(report.field, rules).report

        suggestions = suggest(self.recipe.phrase, self._all_rules, trial.judgement, compare)
        if edits_unknown_words(self.recipe):
            suggestions = [replace(each, reason=f"{each.reason}, {ONCE_KNOWN}") for each in suggestions]
        return replace(report, notes=notes, suggestions=suggestions)

    def _try(self, name: str, rules: Sequence[Rule]) -> Trial:
        if not rules:
            return unjudged(name, NO_PICTURES)
        watch, follow = self.recipe.watch, self.recipe.follow
        # A field's tensors are tiny, and on a busy machine waiting for a second thread takes 50 times as long.
        with threads(1):
            if name != "fixture":
                geometry = words_geometry if name == "words" else self._measurements.geometry
                forecast = Forecast(name, self._cast(rules), geometry, self.recipe.train.rank)
                return try_rules(forecast, rules, watch, follow, self._axes)
            # Judging only the known rules could call `cat=dog|#` a no-op.
            if unknown := unknown_to_fixture(_named(rules)):
                return unjudged(name, f"the fixture does not know {_some(unknown)}: {FIXTURE_WORDS}")
            return try_rules(Fixture(), rules, _on_fixture(watch), _on_fixture(follow))

    def _omissions(self, name: str) -> Iterator[str]:
        if self._rules and self._rules != self._all_rules:
            yield NO_PICTURES
        if name == "fixture" and (unknown := unknown_to_fixture(self._listed)):
            yield f"prompts with {_some(unknown)} are left off the fixture: {FIXTURE_WORDS}"

    def _best_forecast(self) -> str:
        # What the pocket model makes of words that it cannot read is no guide to any other model.
        is_blind = self._asked == "auto" and vocabulary_warning(self.recipe)
        return "words" if not self._rules or is_blind or self._missing(self._rules) else "measured"

    def _missing(self, rules: Sequence[Rule]) -> list[str]:
        return self._measurements.missing(self._cast(rules).prompts)

    def _cast(self, rules: Sequence[Rule]) -> Cast:
        return self._own_cast if rules is self._rules else Cast(rules, self._listed, self._pool)

    @cached_property
    def _own_cast(self) -> Cast:
        return Cast(self._rules, self._listed, self._pool)

    @cached_property
    def _pool(self) -> list[str]:
        return load_pool(self.recipe.train.prompts)

    @property
    def _measurements(self) -> FeatureCache:
        return FeatureCache(fingerprint(self.recipe.model.id), pipeline_settings(self.recipe))


def _disagreement(other: Report) -> str:
    if other.field == "fixture":
        return f'the linear fixture says "{other.verdict}" instead; it is not a forecast of the real run'
    return f'the {other.field} field, which forecasts the real run, says "{other.verdict}" instead'


def _named(rules: Sequence[Rule]) -> list[str]:
    return [prompt for rule in rules for prompt in rule.prompts]


def _on_fixture(prompts: Sequence[str]) -> list[str]:
    return [prompt for prompt in prompts if not unknown_to_fixture([prompt])]


def _some(words: Sequence[str]) -> str:
    return ", ".join(f'"{word}"' for word in words[:5]) + (" and more" if len(words) > 5 else "")
