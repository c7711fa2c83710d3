"""`describe` and `check`."""

import os
import re
from itertools import product
from typing import Annotated

import typer
from rich.cells import cell_len
from rich.text import Text

import engine
from engine.errors import InputError
from engine.language import Diagnostic, Reading, read_phrase
from engine.verdict import Report, Verdict
from workbench.cli.output import BAD_INPUT, FAILED, AsJson, Follow, Watch, complain, print_json, stderr, stdout
from workbench.text import plain, verdict_text

EXCERPT = 40  # characters of the phrase shown on each side of a fault
RECIPES = "A recipe; arguments override it. May repeat."
FAIL_ON = "Exit with 1 on this verdict or a worse one: needs-help, conflict, no-op, cannot-judge."
NO_REPORT: dict[str, object] = {
    "field": None,
    "verdict": None,
    "notes": [],
    "suggestions": [],
    "points": {},
    "checked": 0,
    "affected": [],
    "seconds": 0.0,
}


def describe(phrases: Annotated[list[str], typer.Argument(metavar="PHRASE...")], as_json: AsJson = False) -> None:
    """Parse phrases and say in plain words what they do."""
    readings = [read_phrase(phrase) for phrase in phrases]
    for reading in readings:
        if as_json:
            print_json(reading.to_json())
        else:
            _print_reading(reading, titled=len(readings) > 1)
    raise typer.Exit(0 if all(reading.ok for reading in readings) else BAD_INPUT)


def check(
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[PHRASE|FILE.toml]...")] = None,
    recipe: Annotated[list[str] | None, typer.Option(metavar="FILE", help=RECIPES)] = None,
    watch: Watch = None,
    follow: Follow = None,
    field: Annotated[str, typer.Option(help="auto, fixture, words or measured.")] = "auto",
    model: Annotated[str | None, typer.Option(help="pocket (the default), emoji, a folder or a hub id.")] = None,
    fail_on: Annotated[str | None, typer.Option(metavar="VERDICT", help=FAIL_ON)] = None,
    as_json: AsJson = False,
) -> None:
    """Train a stand-in field on each phrase or recipe, and print the verdict and the plot."""
    from engine.recipe import as_recipe, load_recipe, missing_files

    failing, status = _verdicts_from(fail_on), 0
    files = [*(recipe or []), *filter(names_a_recipe, arguments or [])]
    phrases: list[str | None] = [argument for argument in arguments or [] if not names_a_recipe(argument)]
    if not phrases and not files:
        raise InputError("give a phrase, or --recipe FILE")
    cases = list(product(files or [""], phrases or [None]))
    for file, phrase in cases:
        reading, report, named = read_phrase(phrase or ""), None, {"recipe": file} if file else {}
        if len(cases) > 1 and not as_json:
            stdout.print(Text(plain(": ".join(filter(None, [file, phrase]))), "bold"))
        try:
            base = load_recipe(file) if file else ""
            for warning in missing_files(file) if file else ():
                complain("warning", warning)
            settings = as_recipe(base, phrase=phrase, watch=watch, follow=follow, model=model)
            reading = read_phrase(settings.phrase)
            report = engine.check(settings, field=field) if reading.ok else None
        except InputError as error:
            if len(files) < 2:
                raise
            complain("error", str(error))  # and go on to the next file
            named["error"] = str(error)
        status = max(status, FAILED * (report.verdict in failing) if report else BAD_INPUT)
        if as_json:
            print_json(reading.to_json() | (report.to_json() if report else NO_REPORT) | named)
        elif "error" not in named:
            _print_reading(reading, titled=False)
            if report:
                _print_report(report)
    raise typer.Exit(status)


def names_a_recipe(argument: str) -> bool:
    return argument.endswith((".toml", ".safetensors")) and (os.path.lexists(argument) or not read_phrase(argument).ok)


def _verdicts_from(typed: str | None) -> list[Verdict]:
    """The named verdict, and all that are worse."""
    verdicts = list(Verdict)
    names = [verdict.replace(" ", "-") for verdict in verdicts]
    if typed is None:
        return []
    if (name := re.sub("[ _]", "-", typed.lower())) not in names[1:]:
        raise InputError(f"--fail-on takes one of {', '.join(names[1:])}")
    return verdicts[names.index(name) :]


def print_diagnostics(reading: Reading) -> None:
    for diagnostic in reading.diagnostics:
        complain(diagnostic.severity, diagnostic.message)
        if reading.text.strip():
            stderr.print(_pointer(reading.text, diagnostic))
        if diagnostic.fix and len(diagnostic.fix) <= 10 * EXCERPT:
            stderr.print(f"  fix: {plain(diagnostic.fix)}")


def _pointer(phrase: str, diagnostic: Diagnostic) -> str:
    """The faulty text with a little around it, underlined."""
    start, end = diagnostic.start, min(diagnostic.end, diagnostic.start + 2 * EXCERPT)
    parts = phrase[max(0, start - EXCERPT) : start], phrase[start:end], phrase[end : end + EXCERPT]
    before, fault, after = (plain(part).replace("\n", " ") for part in parts)
    return f"  {before}{fault}{after}\n  {' ' * cell_len(before)}{'^' * max(1, cell_len(fault))}"


def _print_reading(reading: Reading, titled: bool) -> None:
    if titled:
        stdout.print(Text(plain(reading.text), "bold"))
    print_diagnostics(reading)
    if reading.ok:
        stdout.print(plain(reading.description))


def _print_report(report: Report) -> None:
    from workbench.plots import arrow_plot

    if report.points:
        stdout.print(arrow_plot(report, min(stdout.width, 80), 19))
    stdout.print(Text(f"{report.field} · {report.seconds * 1000:.0f} ms", "dim"))
    stdout.print(verdict_text(report.verdict, report.notes))
    for suggestion in report.suggestions:
        stdout.print(Text.assemble("try ", (plain(suggestion.phrase), "bold"), f"\n    {plain(suggestion.reason)}"))
