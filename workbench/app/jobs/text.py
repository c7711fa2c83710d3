"""A job in words."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.text import Text

from engine.jobs.devices import Gpu
from engine.jobs.store import Job, State
from engine.recipe import shared
from engine.runs import Result
from workbench.app.jobs.watcher import JobRow, WatchedJob
from workbench.text import BULLET, affected_lines, ending_text, one_line, path_name, plain, verdict_text

COLOURS = {
    State.QUEUED: "blue",
    State.RUNNING: "cyan",
    State.DONE: "green",
    State.STOPPED: "yellow",
    State.FAILED: "red",
    State.LOST: "red",
}
GIB = 2**30


def activity_text(row: JobRow) -> Text:
    """The verdict, or else the state or phase."""
    verdict = row.result.get("verdict")
    return verdict_text(verdict) if verdict else Text(plain(row.activity), COLOURS[row.state])


def name_text(job: Job, width: int) -> Text:
    number = f"job {job.id} "
    return Text.assemble(
        (number, "bold underline"), (one_line(job.variant or job.phrase, width - len(number)), "underline")
    )


def outcome_text(watched: WatchedJob, keys: Mapping[str, str]) -> Text:
    """How it goes or how it ended, and what can be done about that."""
    lora = watched.lora
    name, path = ("LoRA", lora) if lora else ("folder", watched.job.folder)
    lines = [*_news(watched, keys), Text.assemble((f"{name} ", "dim"), path_name(path))]
    result = watched.row.result
    lines += [Text(BULLET + plain(note)) for note in (*result.get("notes", ()), *affected_lines(result))]
    if lora and watched.row.state is State.DONE:
        uses = _hint("{try} tries it · {export} exports it · {use} shows this to copy:", keys)
        lines += [uses, Text(plain(watched.usage), "italic")]
    return Text("\n").join(lines)


def differences_text(marked: WatchedJob, selected: WatchedJob) -> Text:
    """Two jobs' results, and the settings in which they differ."""
    lines = []
    sides = [
        _flattened(shared(each.recipe.as_run()).model_dump()) if each.recipe else {} for each in (marked, selected)
    ]
    for each, ours, theirs in zip((marked, selected), sides, reversed(sides), strict=True):
        lines.append(Text.assemble((f"job {each.job.id} ", "bold"), activity_text(each.row), _merits(each.row.result)))
        own = [f"{key} {one_line(str(value), 200)}" for key, value in ours.items() if theirs.get(key) != value]
        lines += [Text(BULLET + ", ".join(own))] if own else []
    return Text("\n").join(lines)


def gpu_text(gpus: Sequence[Gpu], is_busy: bool) -> str:
    """While no job runs, only whole GiB of memory: others' load would keep the screen changing."""

    def reading(gpu: Gpu) -> str:
        memory = f"{gpu.used / GIB:.{int(is_busy and len(gpus) < 5)}f}/{gpu.total / GIB:.0f} GiB"
        return f"{memory} {gpu.load:.0%}" if is_busy and gpu.load is not None else memory

    if len(gpus) == 1:
        return f"GPU {plain(gpus[0].name)} · {reading(gpus[0])}{' load' * (is_busy and gpus[0].load is not None)}"
    return " · ".join(f"cuda:{index} {reading(gpu)}" for index, gpu in enumerate(gpus))


def _news(watched: WatchedJob, keys: Mapping[str, str]) -> Iterator[Text]:
    row, result = watched.row, watched.row.result
    next_steps = _hint("{log} shows the log · {resume} resumes it", keys)
    if error := result.get("error"):
        yield from (Text(f"✘ {one_line(error, 400)}", "red"), next_steps)
    elif verdict := result.get("verdict"):
        yield Text.assemble(verdict_text(verdict), _merits(result), (f"   {_ending(result)}", "dim"))
    elif row.state is State.STOPPED:
        yield from (Text("Stopped before it was judged."), next_steps)
    elif row.state is State.LOST:
        cause = row.job.why_lost() or "Its process went away without a result."
        yield from (Text(f"✘ {plain(cause)}", "red"), next_steps)
    elif row.slurm:
        yield Text(f"{'Waits in' if row.state is State.QUEUED else 'Runs on'} Slurm, as {plain(row.slurm)}.")
    elif row.state is State.QUEUED:
        yield Text("Waits for its device's runner.")
    if row.activity == "downloading":
        fetched, total = watched.status.fetched
        yield Text(f"Downloading {plain(row.job.model)}: {fetched / 1e6:,.0f} of {total / 1e6:,.0f} MB")
    elif row.activity == "indexing":
        indexed, total = watched.status.indexed
        yield Text(f"Indexing the model, once: {indexed:,} of {total:,} prompts")


def _hint(uses: str, keys: Mapping[str, str]) -> Text:
    """These keys are letters, which a text box would take, so the way to the list comes first."""
    return Text(f"{keys['jobs']}, then {uses.format_map(keys)}", "dim")


def _merits(result: Result) -> str:
    return f"   reached {result['reached']:.0%}  damage {result['damage']:.2f}" if "damage" in result else ""


def _ending(result: Result) -> str:
    ending, kept = ending_text(result), result.get("kept_step")
    return "; ".join(filter(None, [ending, f"kept step {kept}" if kept and kept != result.get("steps") else ""]))


def _flattened(tables: Mapping[str, Any]) -> dict[str, Any]:
    inner = {key: value for table in tables.values() if isinstance(table, dict) for key, value in table.items()}
    outer = {key: value for key, value in tables.items() if not isinstance(value, dict) and key != "notes"}
    named = outer | inner | {"model": tables["model"]["id"], "id": None, "scorer": tables["reward"]["model"]}
    return {key: value for key, value in named.items() if value is not None}
