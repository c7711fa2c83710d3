"""Lays the panels out on the stage, off the UI thread, and holds back those that would flood a slow line."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from textual.geometry import Region
from textual.strip import Strip

from engine.jobs.job import State
from engine.models.builtin import is_instant
from engine.verdict.report import Report
from workbench.app.jobs import panels
from workbench.app.jobs.forecast import Question, real_report
from workbench.app.jobs.panels import Panel, spread
from workbench.app.jobs.roster import Follower
from workbench.app.jobs.sheet import bytes_to_paint, strips
from workbench.app.jobs.wording import name_text
from workbench.plots.pictures import Ink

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
class Scene:
    view: View
    width: int
    height: int
    ink: Ink
    forecasts: Mapping[Question, Report | str]


@dataclass
class Painting:
    source: object
    lines: list[Strip]
    dry_at: float = 0.0  # when it may change again


class Easel:
    def __init__(self) -> None:
        self.question: Question | None = None  # a forecast that the stage lacks
        self._paintings: dict[object, Painting] = {}

    def draw(self, shown: Sequence[Follower], sweep: Sequence[Follower], scene: Scene) -> dict[Region, list[Strip]]:
        """The selected job is the last of `shown`."""
        self.question, before, self._paintings = None, self._paintings, {}
        if not shown or scene.width < 12 or scene.height < 3:
            return {}
        shown = shown[-1:] if scene.view is View.SWEEP else shown
        columns, height = spread(scene.width, [1] * len(shown)), scene.height - (len(shown) > 1)
        plans = [self._plan(each, sweep, scene, width, height) for each, (_, width) in zip(shown, columns, strict=True)]
        budget = BYTES_A_SECOND / sum(len(row) for plan in plans for row in plan)
        is_changing = any(each.row.state is State.RUNNING for each in (*shown, *sweep))

        def paint(follower: Follower, panel: Panel, *room: int) -> list[Strip]:
            key = follower, panel.name, room
            painting, now = before.get(key), time.monotonic()
            is_wet = painting and now < painting.dry_at and is_changing
            if not painting or (painting.source != panel.source and not is_wet):
                lines = panel.draw(*room)
                cost = bytes_to_paint(painting.lines, lines) if painting else 0
                painting = Painting(panel.source, lines, now + cost / budget)
            self._paintings[key] = painting
            return painting.lines

        staged: dict[Region, list[Strip]] = {}
        for follower, plan, (left, width) in zip(shown, plans, columns, strict=True):
            top = scene.height - height
            if top:
                staged[Region(left, 0, width, 1)] = strips(name_text(follower.job, width), width, 1)
            for row, rows in zip(plan, _heights(plan, height, len(sweep)), strict=True):
                for panel, (x, room) in zip(row, spread(width, [WIDTHS[panel.name] for panel in row]), strict=True):
                    staged[Region(left + x, top, room, rows)] = paint(follower, panel, room, rows)
                top += rows
        return staged

    def _plan(
        self, follower: Follower, sweep: Sequence[Follower], scene: Scene, width: int, height: int
    ) -> list[list[Panel]]:
        """Rows of panels."""
        is_tall = height >= TWO_ROWS
        match scene.view:
            case View.LOSS:
                return [[panels.losses(follower)]]
            case View.PICTURES:
                return [[panels.pictures(follower, scene.ink)]]
            case View.ARROWS:
                return [[self._arrows(follower, scene)]]
            case View.SWEEP if sweep:
                ranking, gallery = panels.ranking(sweep, follower), panels.gallery(sweep, scene.ink)
                if height >= len(sweep) + 10 or is_tall:
                    return [[ranking], [gallery]]
                return [[ranking, gallery] if _fit(width, "ranking", "gallery") else [ranking]]
        losses, pictures = panels.losses(follower), panels.pictures(follower, scene.ink)
        if is_tall:
            return [
                [losses, self._arrows(follower, scene)] if _fit(width, "losses", "arrows") else [losses],
                [pictures],
            ]
        if _fit(width, "losses", "pictures", "arrows"):
            return [[losses, pictures, self._arrows(follower, scene)]]
        return [[losses, pictures] if _fit(width, "losses", "pictures") else [pictures]]

    def _arrows(self, follower: Follower, scene: Scene) -> Panel:
        forecast: Report | str = "Its recipe cannot be read."
        if (real := real_report(follower)) and (recipe := follower.recipe):
            # A large model is not loaded for this, nor is any for a passing glance.
            may_measure = scene.view is View.ARROWS and is_instant(recipe.model.id)
            quick, best = (Question(follower.job.id, real.axes, measured, recipe) for measured in (False, True))
            forecast = scene.forecasts.get(best) or scene.forecasts.get(quick) or "Forecasting…"
            if best not in scene.forecasts and (may_measure or quick not in scene.forecasts):
                self.question = best if quick in scene.forecasts else quick
        return panels.arrows(follower, forecast)


def _fit(width: int, *names: str) -> bool:
    return width >= sum(WIDTHS[name] + panels.GAP for name in names) - panels.GAP


def _heights(plan: Sequence[Sequence[Panel]], height: int, ranked: int) -> list[int]:
    if len(plan) == 1:
        return [height]
    upper = min(ranked + 2, height // 2) if plan[0][0].name == "ranking" else height * 9 // 20
    return [upper, height - upper]
