"""When the field is retrained, and what follows a verdict once the typing pauses: suggestions, measuring, history."""

from collections.abc import Mapping, Sequence
from functools import partial

from rich.text import Text
from textual import on

from engine.language import Reading, Rule
from engine.models import is_instant
from engine.preview import FIELDS
from engine.preview.axes import settled_axes, steady_axes
from engine.recipe import Recipe
from engine.verdict import Report, Verdict
from workbench.app.field.findings import Offer
from workbench.app.field.history import Attempt, History, HistoryPicker
from workbench.app.field.measuring import Measured, Measurer
from workbench.app.field.pinning import Pin, PinTried
from workbench.app.field.plot import NO_POINTS
from workbench.app.field.preview import Advised, Previewed, PreviewFailed, Request, try_mends, try_phrase
from workbench.app.field.view import FieldView
from workbench.app.field.warming import warm_up
from workbench.app.notices import tell
from workbench.app.worker import LatestWorker
from workbench.text import verdict_text

EMPTY = "As you type, the phrase is tried on\na tiny stand-in for the model,\nand arrows show what it moves."
NEEDS_A_RUN = "Only a real run can judge this.\n{train} trains it."
PATIENCE = 0.25  # seconds for which a verdict on an earlier phrase may pass for the current one
PAUSE = 0.3  # in the typing, before advice and measuring begin
SETTLED = 1.0  # before the phrase counts as tried, and the axes may turn
LONG_PAUSE = 1.0  # before a large model is measured: the user may only be passing through its field


class FieldPane(FieldView):
    def __init__(self, keys: Mapping[str, str]) -> None:
        super().__init__(keys)
        self._keys = keys
        self._previewer, self._adviser = LatestWorker(self, try_phrase), LatestWorker(self, self._advise)
        self._measurer, self._pin, self._history = Measurer(self), Pin(self), History(self)
        self._choice = FIELDS[0]
        self._recipe = Recipe(phrase="")  # the last one that could be read
        self._rules: list[Rule] = []  # those of its rules that a field judges
        self._wanted: Request | None = None
        self._answered: Request | None = None
        self._shown: Previewed | None = None

    def on_mount(self) -> None:
        self._ask()
        self.call_after_refresh(self._previewer.start, warm_up)
        self._adviser.start()
        self._measurer.start()
        self._pin.start()
        self.set_timer(SETTLED, self._history.recall)

    def on_unmount(self) -> None:
        self._wanted = None  # which ends the advice under way
        self._measurer.reset()

    def preview(self, draft: Recipe, reading: Reading) -> None:
        """Retrain on `draft`. If its phrase has an error, the last one that had none stays, dimmed."""
        last, is_faulty = self._recipe, not reading.ok and bool(draft.phrase.strip())
        if abs(len(draft.phrase) - len(last.phrase)) > 1 and self._is_about(last.phrase):  # more than a keystroke
            self._history.add(self._shown)
        self._recipe = draft.changed(notes="", phrase=last.phrase if is_faulty else draft.phrase)
        if not is_faulty:
            self._rules = [rule for rule in reading.rules if not rule.needs_pictures]
        self.dim("-faulty", is_faulty and self._wanted is not None)
        if (draft.model, draft.pipeline) != (last.model, last.pipeline):
            self._measurer.reset()
        if draft.model != last.model and self._choice == "measured":
            self._choice = "auto"  # or each half-typed id would be downloaded
        if self._recipe != last:
            self.table.select(None)
            self._ask()

    def action_switch(self) -> None:
        self._choice = FIELDS[(FIELDS.index(self._choice) + 1) % len(FIELDS)]
        if self._measurer.failure or not is_instant(self._recipe.model.id):
            self._measurer.reset()
        self._ask()

    def action_pin(self) -> None:
        if self._pin.attempt or self._shown:
            self._set_pin(None if self._pin.attempt else self._history.add(self._shown))
        else:
            tell(self, "There is no verdict to pin yet.")

    async def pick_from_history(self) -> str | None:
        self._history.add(self._shown)
        picker = HistoryPicker(await self._history.attempts(), self._set_pin, self._keys["pin"])
        attempt = await self.app.push_screen_wait(picker)
        return attempt.phrase if attempt else None

    def point_at(self, phrase: str, offset: int) -> None:
        """Select the rule that was typed at `offset`; of a swap, its write."""
        if self._is_about(phrase):
            there = (n for n, rule in enumerate(self._rules) if rule.span[0] <= offset <= rule.span[1])
            self.table.select(next((number for number in there if not self._rules[number].assists), None))

    def suggestion_for(self, phrase: str) -> Offer | None:
        """The suggestion, but only if it was made for `phrase`."""
        return self.verdict.suggestion if self._is_about(phrase) else None

    def _is_about(self, phrase: str) -> bool:
        return self._shown is not None and self._shown.request.recipe.phrase == phrase == self._recipe.phrase

    def _ask(self, axes: Sequence[str] = ()) -> None:
        if not self._recipe.phrase.strip():
            self._wanted = None
            self._clear([], hint=EMPTY)
            return
        axes = axes or steady_axes(self._shown.report.axes if self._shown else (), self._rules)
        self._wanted = Request(self._recipe, self._choice, axes)
        self._previewer.ask(self._wanted)
        self.set_timer(PATIENCE, partial(self._admit_delay, self._wanted))

    def _admit_delay(self, request: Request) -> None:
        if request is self._wanted and request is not self._answered:
            self.dim("-behind", True)
            self._entitle("training…")

    @on(Previewed)
    def _show_verdict(self, event: Previewed) -> None:
        if event.request is not self._wanted:
            return
        self._answered, self._shown, report = event.request, event, event.report
        will_measure = self._measurer.accepts(event.unmeasured)
        self.dim("-behind", False)
        self._draw(event)
        self._show_findings(event, report)
        self._entitle("measuring…" if will_measure else f"{report.seconds * 1000:.0f} ms")
        self.set_timer(PAUSE, partial(self._seek_advice, event))
        if will_measure:
            self.set_timer(PAUSE if is_instant(self._recipe.model.id) else LONG_PAUSE, partial(self._measure, event))

    def _show_findings(self, shown: Previewed, report: Report) -> None:
        self.verdict.show_report(report, self._measurer.failure if shown.unmeasured else None, shown.better_model)

    def _draw(self, shown: Previewed) -> None:
        self._pin.follow(shown)
        self.show_plot(shown.report, self._pin, NO_POINTS if self._rules else NEEDS_A_RUN.format_map(self._keys))

    def _seek_advice(self, previewed: Previewed) -> None:
        if previewed.request is self._wanted:
            self._pin.catch_up()
            self._adviser.ask(previewed)
            self.set_timer(SETTLED - PAUSE, partial(self._settle, previewed))

    def _advise(self, previewed: Previewed) -> Advised | None:
        return try_mends(previewed, is_wanted=lambda: previewed.request is self._wanted)

    def _settle(self, previewed: Previewed) -> None:
        if previewed.request is self._wanted:
            self._history.add(self._shown)
            report = previewed.report
            axes = settled_axes(report.axes, self._rules)
            if report.field != "fixture" and axes not in (list(report.axes), previewed.request.axes):
                self._ask(axes)

    def _set_pin(self, attempt: Attempt | None) -> None:
        self._pin.set(attempt)
        if self._shown:
            self._draw(self._shown)
            self._pin.catch_up()

    @on(PinTried)
    def _show_pinned(self, event: PinTried) -> None:
        if self._pin.take(event) and self._shown:
            self._draw(self._shown)

    def _measure(self, previewed: Previewed) -> None:
        if previewed.request is self._wanted:
            self._measurer.ask(previewed.request.recipe, previewed.unmeasured)

    @on(Advised)
    def _show_advice(self, event: Advised) -> None:
        if event.request is self._wanted and self._shown and event.report != self._shown.report:
            self._show_findings(self._shown, event.report)

    @on(Measured)
    def _upgrade(self, event: Measured) -> None:
        if self._measurer.take(event):
            self._ask()

    @on(PreviewFailed)
    def _show_failure(self, event: PreviewFailed) -> None:
        if event.request is self._wanted:
            self._answered = event.request
            heading = Verdict.CANNOT_JUDGE if event.is_bad_input else "the field failed"
            self._clear(list(verdict_text(heading, [event.reason]).split()), hint="")

    def _clear(self, lines: list[Text], hint: str) -> None:
        self._shown = None
        self.show_nothing(lines, hint)
        self._entitle("")

    def _entitle(self, status: str) -> None:
        name = self._shown.report.field if self._shown else self._choice
        choice = "" if name == self._choice else f" ({self._choice})"
        self.border_title = " · ".join(filter(None, ["Field", name + choice, status]))
