"""The subcommands, put together. Each imports what is slow only when it runs."""

from collections import Counter
from typing import Any

import typer
from typer.core import TyperCommand

from workbench.cli.atlas import atlas
from workbench.cli.doctor import doctor, version
from workbench.cli.export import export
from workbench.cli.jobs import jobs
from workbench.cli.models import models
from workbench.cli.output import complain
from workbench.cli.phrases import check, describe
from workbench.cli.sample import sample
from workbench.cli.train import train


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Of an option that takes one value, the parser keeps the last, and says nothing."""
        *_, given = self.make_parser(ctx).parse_args(args=list(args))
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple and not ctx.resilient_parsing:
                complain("warning", f"{option.opts[0]} is given {count} times, and only the last counts")
        return super().parse_args(ctx, args)


app = typer.Typer(
    help="Edit text-to-image models with words alone. With no command, opens the workbench: phrasebench [RECIPE]",
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (describe, check, atlas, train, sample, export, models, doctor):
    app.command(cls=Command)(command)
app.callback()(version)
app.add_typer(jobs, name="jobs")
