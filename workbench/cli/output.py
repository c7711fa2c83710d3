"""Where the command line writes. Markup is off, as phrases and paths hold brackets."""

import json
import os
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.text import Text

from workbench.text import plain

FAILED, BAD_INPUT = 1, 2


class Output(Console):
    def on_broken_pipe(self) -> None:
        """Go on unheard. Rich would exit, and so end a run whose output was piped to `head`."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


stdout = Output(markup=False, emoji=False, highlight=False, soft_wrap=True)
stderr = Output(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

AsJson = Annotated[bool, typer.Option("--json", help="Print one line of JSON for each.")]
Device = Annotated[str | None, typer.Option(help="cuda, cuda:N, mps or cpu; by default the best here.")]
RecipeFile = Annotated[str | None, typer.Option("--recipe", metavar="FILE", help="A recipe; arguments override it.")]
Watch = Annotated[list[str] | None, typer.Option(metavar="PROMPT", help="A prompt that should stay; may repeat.")]
Follow = Annotated[
    list[str] | None, typer.Option(metavar="PROMPT", help="A prompt that should change too; may repeat.")
]


def print_json(record: dict[str, Any]) -> None:
    print(json.dumps(record), flush=True)


def complain(severity: str, message: str) -> None:
    stderr.print(Text.assemble((f"{severity}: ", "bold red" if severity == "error" else "yellow"), plain(message)))
