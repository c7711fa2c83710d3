"""The panels of the detail area. Each draws one side of a job, under a heading, to fit its room."""

import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise

from rich.cells import set_cell_size
from rich.text import Text
from textual.strip import Strip

from engine.runs import PREVIEW
from engine.verdict import Report
from workbench.app.jobs.detail.forecast import real_report
from workbench.app.jobs.strips import strips
from workbench.app.jobs.text import activity_text
from workbench.app.jobs.watcher import WatchedJob
from workbench.plots import arrow_plot, loss_plot
from workbench.plots.arrows import frame_for
from workbench.plots.canvas import GREY
from workbench.plots.pictures import ColourMode, Pair, pairs_in, picture_plot
from workbench.text import one_line, plain, prompt_name, verdict_text

GAP = 2
MOST_PICTURED = 12  # of a sweep's jobs


@dataclass(frozen=True)
class Panel:
    name: str
    source: object  # it is drawn again when this changes
    draw: Callable[[int, int], list[Strip]]


def spread(width: int, weights: Sequence[int]) -> list[tuple[int, int]]:
    """The left edges and the widths of parts that fill `width`, with gaps between them."""
    edges = [(width + GAP) * before // sum(weights) for before in accumulate(weights, initial=0)]
    return [(left, right - left - GAP) for left, right in pairwise(edges)]


def losses(watched: WatchedJob) -> Panel:
    status = watched.status

    def draw(width: int, height: int) -> list[Strip]:
        plot = loss_plot(status.curves, width, height - 1, status.step)
        heading = Text.assemble(("loss", "bold"), "" if status.loss is None else f" {status.loss:.3g}")
        return _headed(heading, plot or _lack(watched, "steps", status.step, width), width, height)

    return Panel("losses", (status.step, watched.row.state), draw)


def pictures(watched: WatchedJob, colours: ColourMode) -> Panel:
    preview = watched.status.preview

    def draw(width: int, height: int) -> list[Strip]:
        pairs = _pairs(watched)
        plot = picture_plot(pairs, width, height - 1, colours) or _lack(watched, "pictures", len(pairs), width)
        heading = Text.assemble(("frozen │ trained", "bold"), (f"  step {preview['step']}" if preview else "", GREY))
        return _headed(heading, plot, width, height)

    return Panel("pictures", (preview, watched.row.state, colours), draw)


def arrows(watched: WatchedJob, forecast: Report | str) -> Panel:
    """On one scale. Instead of a forecast, there may be the reason for its lack."""
    real = real_report(watched)

    def draw(width: int, height: int) -> list[Strip]:
        if not real:
            return _headed(Text("arrows", "bold"), _lack(watched, "arrows", 0, width), width, height)
        (_, left), (_, right) = spread(width, (1, 1))
        frame = frame_for(real, pinned=forecast if isinstance(forecast, Report) else None)
        plot, heading = partial(arrow_plot, height=height - 1, frame=frame), Text.assemble(("forecast ", "bold"))
        if isinstance(forecast, Report):
            heading += Text.assemble((f"{forecast.field} ", GREY), verdict_text(forecast.verdict))
        foreseen = plot(forecast, right) if isinstance(forecast, Report) else _hint(forecast, right)
        verdict = watched.row.result.get("verdict")
        title = Text.assemble(("real run ", "bold"), verdict_text(verdict) if verdict else "")
        sides = _headed(title, plot(real, left), left, height), _headed(heading, foreseen, right, height)
        return [Strip.join([ours, Strip.blank(GAP), theirs]) for ours, theirs in zip(*sides, strict=True)]

    return Panel("arrows", (real, forecast, watched.row.state), draw)


def ranking(sweep: Sequence[WatchedJob], selected: WatchedJob) -> Panel:
    def draw(width: int, height: int) -> list[Strip]:
        room = min(max(len(each.job.variant) for each in sweep), max(width - 34, 8))
        lines = []
        for place, each in enumerate(sweep, start=1):
            row, name = each.row, set_cell_size(one_line(each.job.variant, room), room)
            is_judged = "damage" in row.result
            figures = f"{row.result['reached']:7.0%} {row.result['damage']:6.2f}" if is_judged else " " * 14
            cells = f"{'▸' if each is selected else ' '}{place if is_judged else '':>2} {name} {figures}  "
            lines.append(Text.assemble((cells, "bold" if each is selected else ""), activity_text(row)))
        first = max(sweep.index(selected) - height + 2, 0)
        heading = Text(f"{'best first':{room + 4}} reached damage", "bold")
        return _headed(heading, Text("\n").join(lines[first:]), width, height)

    return Panel("ranking", ([(each.job.id, each.row.activity) for each in sweep], selected.job.id), draw)


def gallery(sweep: Sequence[WatchedJob], colours: ColourMode) -> Panel:
    """The first prompt, as each job of a sweep draws it."""
    pictured = [each for each in sweep[:MOST_PICTURED] if each.status.preview]

    def draw(width: int, height: int) -> list[Strip]:
        firsts = [(each, pair) for each in pictured for pair in _pairs(each)[:1]]
        plot = picture_plot(
            [pair._replace(caption=each.job.variant) for each, pair in firsts], width, height - 1, colours
        )
        prompt = one_line(firsts[0][1].caption, width) if firsts else ""
        heading = Text.assemble(("frozen │ trained  ", "bold"), (prompt, GREY))
        return _headed(heading, plot or _lack(sweep[-1], "pictures", len(firsts), width), width, height)

    return Panel("gallery", ([(each.job.id, each.status.preview) for each in pictured], colours), draw)


def _pairs(watched: WatchedJob) -> list[Pair]:
    if prompts := watched.status.preview.get("prompts"):
        from PIL import Image

        with suppress(OSError, ValueError, SyntaxError), Image.open(watched.job.folder / PREVIEW) as sheet:
            return pairs_in(sheet, [prompt_name(prompt) for prompt in prompts])
    return []


def _headed(heading: Text, body: Text, width: int, height: int) -> list[Strip]:
    return strips(Text("\n").join([heading, body]), width, height)


def _lack(watched: WatchedJob, what: str, count: int, width: int) -> Text:
    return _hint("No room." if count else f"No {what}{' yet' * watched.row.state.is_live}.", width)


def _hint(words: str, width: int) -> Text:
    return Text(textwrap.fill(plain(words), max(width, 1)), GREY)
