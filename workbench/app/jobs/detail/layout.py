"""Lays the panels out, off the UI thread, and holds back those that would flood a slow line."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from textual.geometry import Region
from textual.strip import Strip

from engine.jobs.store import State
from engine.models import is_instant
from engine.verdict import Report
from workbench.app.jobs.detail import panels
from workbench.app.jobs.detail.forecast import ForecastRequest, real_report
from workbench.app.jobs.detail.panels import Panel, spread
from workbench.app.jobs.strips import bytes_to_paint, strips
from workbench.app.jobs.text import name_text
from workbench.app.jobs.watcher import WatchedJob
from workbench.plots.pictures import ColourMode

BYTES_A_SECOND = 14_000  # for all panels together
TWO_ROWS = 24  # lines, from which panels also lie above one another
WIDTHS = {"losses": 24, "pictures": 28, "arrows": 56, "ranking": 44, "gallery": 28}  # the least, and the share


class View(StrEnum):
    OVERVIEW = "Overview"
    LOSS = "Loss"
    PICTURES = "Pictures"
    ARROWS = "Arrows"
    SWEEP = "Sweep"


@dataclass(frozen=True)
class Viewport:
    view: View
    width: int
    height: int
    colours: ColourMode
    forecasts: Mapping[ForecastRequest, Report | str]


@dataclass
class RenderedPanel:
    source: object
    lines: list[Strip]
    held_until: float = 0.0  # when it may change again


class PanelLayout:
    def __init__(self) -> None:
        self.question: ForecastRequest | None = None  # a forecast that a panel lacks
        self._rendered: dict[object, RenderedPanel] = {}

    def draw(
        self, shown: Sequence[WatchedJob], sweep: Sequence[WatchedJob], viewport: Viewport
    ) -> dict[Region, list[Strip]]:
        """The selected job is the last of `shown`."""
        self.question, before, self._rendered = None, self._rendered, {}
        if not shown or viewport.width < 12 or viewport.height < 3:
            return {}
        shown = shown[-1:] if viewport.view is View.SWEEP else shown
        columns, height = spread(viewport.width, [1] * len(shown)), viewport.height - (len(shown) > 1)
        plans = [
            self._plan(each, sweep, viewport, width, height) for each, (_, width) in zip(shown, columns, strict=True)
        ]
        budget = BYTES_A_SECOND / sum(len(row) for plan in plans for row in plan)
        is_changing = any(each.row.state is State.RUNNING for each in (*shown, *sweep))

        def paint(watched: WatchedJob, panel: Panel, *room: int) -> list[Strip]:
            key = watched, panel.name, room
            rendered, now = before.get(key), time.monotonic()
            is_held = rendered and now < rendered.held_until and is_changing
            if not rendered or (rendered.source != panel.source and not is_held):
                lines = panel.draw(*room)
                cost = bytes_to_paint(rendered.lines, lines) if rendered else 0
                rendered = RenderedPanel(panel.source, lines, now + cost / budget)
            self._rendered[key] = rendered
            return rendered.lines

        placed: dict[Region, list[Strip]] = {}
        for watched, plan, (left, width) in zip(shown, plans, columns, strict=True):
            top = viewport.height - height
            if top:
                placed[Region(left, 0, width, 1)] = strips(name_text(watched.job, width), width, 1)
            for row, rows in zip(plan, _heights(plan, height, len(sweep)), strict=True):
                for panel, (x, room) in zip(row, spread(width, [WIDTHS[panel.name] for panel in row]), strict=True):
                    placed[Region(left + x, top, room, rows)] = paint(watched, panel, room, rows)
                top += rows
        return placed

    def _plan(
        self, watched: WatchedJob, sweep: Sequence[WatchedJob], viewport: Viewport, width: int, height: int
    ) -> list[list[Panel]]:
        """Rows of panels."""
        is_tall = height >= TWO_ROWS
        match viewport.view:
            case View.LOSS:
                return [[panels.losses(watched)]]
            case View.PICTURES:
                return [[panels.pictures(watched, viewport.colours)]]
            case View.ARROWS:
                return [[self._arrows(watched, viewport)]]
            case View.SWEEP if sweep:
                ranking, gallery = panels.ranking(sweep, watched), panels.gallery(sweep, viewport.colours)
                if height >= len(sweep) + 10 or is_tall:
                    return [[ranking], [gallery]]
                return [[ranking, gallery] if _fit(width, "ranking", "gallery") else [ranking]]
        losses, pictures = panels.losses(watched), panels.pictures(watched, viewport.colours)
        if is_tall:
            return [
                [losses, self._arrows(watched, viewport)] if _fit(width, "losses", "arrows") else [losses],
                [pictures],
            ]
        if _fit(width, "losses", "pictures", "arrows"):
            return [[losses, pictures, self._arrows(watched, viewport)]]
        return [[losses, pictures] if _fit(width, "losses", "pictures") else [pictures]]

    def _arrows(self, watched: WatchedJob, viewport: Viewport) -> Panel:
        forecast: Report | str = "Its recipe cannot be read."
        if (real := real_report(watched)) and (recipe := watched.recipe):
            # A large model is not loaded for this, nor is any for a passing glance.
            may_measure = viewport.view is View.ARROWS and is_instant(recipe.model.id)
            quick, best = (ForecastRequest(watched.job.id, real.axes, measured, recipe) for measured in (False, True))
            forecast = viewport.forecasts.get(best) or viewport.forecasts.get(quick) or "Forecasting…"
            if best not in viewport.forecasts and (may_measure or quick not in viewport.forecasts):
                self.question = best if quick in viewport.forecasts else quick
        return panels.arrows(watched, forecast)


def _fit(width: int, *names: str) -> bool:
    return width >= sum(WIDTHS[name] + panels.GAP for name in names) - panels.GAP


def _heights(plan: Sequence[Sequence[Panel]], height: int, ranked: int) -> list[int]:
    if len(plan) == 1:
        return [height]
    upper = min(ranked + 2, height // 2) if plan[0][0].name == "ranking" else height * 9 // 20
    return [upper, height - upper]
