"""The jobs: settings above, and below them the list, and the selected job in words and in plots."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from threading import Event
from typing import ClassVar

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container, Vertical
from textual.widgets import Static

from engine.recipe import Recipe
from engine.verdict import Report
from workbench.app.jobs.actions import JobActions
from workbench.app.jobs.detail.forecast import Forecasted, ForecastRequest, forecast
from workbench.app.jobs.detail.layout import View, Viewport
from workbench.app.jobs.detail.tabs import ViewTabs
from workbench.app.jobs.launching import Launched, LaunchRefused, VocabularyChecked, check_vocabulary, try_launch
from workbench.app.jobs.monitor import Monitor, Polled, PollRequest
from workbench.app.jobs.settings import Settings
from workbench.app.jobs.strips import PanelArea, StripView, colour_mode_of
from workbench.app.jobs.table import JobTable
from workbench.app.keys import JOB_KEYS
from workbench.app.notices import complain
from workbench.app.worker import LatestWorker
from workbench.app.wrapped_text import WrappedText
from workbench.text import plain

POLL_SECONDS = 0.35
MOST_FORECASTS = 16


class JobsPane(Vertical):
    """`recipe` gives the one on the screen."""

    BORDER_TITLE = "Jobs"
    BINDINGS: ClassVar[list[BindingType]] = [*JOB_KEYS]

    def __init__(self, keys: Mapping[str, str], recipe: Callable[[], Recipe]) -> None:
        super().__init__(classes="pane")
        self.keys, self.recipe = keys, recipe
        self.settings, self.warning, self.gpus = Settings(), Static(id="warning"), Static(id="gpus")
        self.table = JobTable(f"No jobs yet. {keys['train']} trains a LoRA for the phrase.")
        self.outcome, self.tabs, self.detail = WrappedText("outcome"), ViewTabs(), PanelArea()
        self._closing_down = Event()
        self._monitor = LatestWorker(self, Monitor(keys).answer)
        self._forecaster = LatestWorker(self, partial(forecast, self._closing_down))
        self._vocabulary = LatestWorker(self, check_vocabulary)
        self._forecasts: dict[ForecastRequest, Report | str] = {}
        self._asked: ForecastRequest | None = None
        self._outcome, self._has_begun = Text(), False
        self._just_launched: int | None = None

    def compose(self) -> ComposeResult:
        yield from (self.settings, self.warning)
        yield Container(
            Container(self.table, self.outcome, id="listing"), Vertical(self.tabs, self.detail, id="detail"), id="runs"
        )
        yield self.gpus

    def on_mount(self) -> None:
        # The newest jobs are read at once, or they would wait for torch's import. All else follows the first paint.
        self._monitor.start()
        self._monitor.ask(self._request())
        self.call_after_refresh(self._begin)

    def _begin(self) -> None:
        self._has_begun = True
        self._forecaster.start()
        self._vocabulary.start()
        self.set_interval(POLL_SECONDS, self.poll)
        self.poll()

    def on_unmount(self) -> None:
        self._closing_down.set()

    def check_vocabulary(self, recipe: Recipe) -> None:
        self._vocabulary.ask(recipe)

    def launch(self, recipe: Recipe, axes: Sequence[str] = ()) -> None:
        """Start a job, or a sweep over `axes`, unless one is being started."""
        if not self.settings.train.disabled:
            self._set_launching(True)
            self._launch(recipe, axes, self.settings.typed("out"), self.settings.typed("device"))

    def action_job(self, command: str) -> None:
        async def act() -> None:
            await self._actions.run(command)
            self.poll()

        self.run_worker(act())

    def action_turn(self, by: int) -> None:
        self.tabs.turn(by)

    @on(JobTable.Moved)
    @on(StripView.Resized)
    def poll(self) -> None:
        if self._has_begun:
            self._monitor.ask(self._request())

    def _request(self) -> PollRequest:
        row, size = self.table.selected, self.detail.size
        viewport = Viewport(self.tabs.view, size.width, size.height, colour_mode_of(self.app), self._forecasts)
        return PollRequest(row.job.id if row else None, self.table.marked, viewport)

    @cached_property
    def _actions(self) -> JobActions:
        return JobActions(self, self.table, self.settings, self.keys, self.recipe, self.launch)

    @work(thread=True)
    def _launch(self, recipe: Recipe, axes: Sequence[str], out: str | None, device: str | None) -> None:
        self.post_message(try_launch(recipe, axes, out, device))

    def _set_launching(self, launching: bool) -> None:
        self.settings.train.disabled = launching
        self.border_title = "Jobs · starting one…" if launching else "Jobs"

    @on(Launched)
    def _follow_new_job(self, event: Launched) -> None:
        self._set_launching(False)
        self._just_launched = event.job.id
        if event.job.sweep:
            self.tabs.choose(View.SWEEP)
        self.poll()

    @on(LaunchRefused)
    def _show_refusal(self, event: LaunchRefused) -> None:
        self._set_launching(False)
        complain(self, "Cannot train", event.error)

    @on(VocabularyChecked)
    def _show_warning(self, event: VocabularyChecked) -> None:
        _update(self.warning, f"▲ {plain(event.warning)}" if event.warning else "")

    @on(ViewTabs.Turned)
    def _show_view(self) -> None:
        if self.tabs.view is View.ARROWS:  # the model may have been measured since
            self._forecasts, self._asked = {}, None
        self.poll()

    @on(Forecasted)
    def _take_forecast(self, event: Forecasted) -> None:
        self._forecasts = dict([*self._forecasts.items(), (event.question, event.answer)][-MOST_FORECASTS:])
        self._asked = None
        self.poll()

    @on(Polled)
    def _show_jobs(self, event: Polled) -> None:
        self.table.show(event.rows, select=self._just_launched)
        row = self.table.selected
        if row and row.job.id == self._just_launched:
            self._just_launched = None
        self.settings.stop.disabled = not row or not row.state.is_live
        self.tabs.offer([view for view in View if row and (row.job.sweep or view is not View.SWEEP)])
        self.detail.show(event.detail)
        if event.outcome != self._outcome:
            self._outcome = event.outcome
            self.outcome.show(event.outcome)
        self.set_class(bool(event.gpus), "-has-gpus")
        _update(self.gpus, event.gpus)
        if event.question and event.question != self._asked:
            self._asked = event.question
            self._forecaster.ask(event.question)
        if event.is_behind:
            self.poll()


def _update(line: Static, words: str) -> None:
    if Text(words) != line.content:
        line.update(Text(words), layout=False)
