"""The `phrasebench` command. The workbench opens without the argument parser, which would delay its first paint."""

import os
import sys

from engine.errors import InputError, RunError

COMMANDS = ("describe", "check", "atlas", "train", "sample", "export", "models", "jobs", "doctor")


def main() -> None:
    try:
        match sys.argv[1:]:
            case [] if "_PHRASEBENCH_COMPLETE" not in os.environ:  # which a shell sets when it asks for completions
                _open_workbench(None)
            case [recipe] if recipe not in COMMANDS and not recipe.startswith("-"):
                _open_workbench(recipe)
            case arguments:
                from workbench.cli.commands import app

                app(arguments, prog_name="phrasebench")
    except (InputError, RunError, OSError) as error:
        from workbench.cli.output import BAD_INPUT, FAILED, complain

        complain("error", str(error))
        sys.exit(BAD_INPUT if isinstance(error, InputError) else FAILED)


def _open_workbench(recipe: str | None) -> None:
    from engine.files import user_path
    from engine.recipe import load_recipe

    path = user_path(recipe) if recipe else None
    if path and not os.path.lexists(path):
        raise InputError(f"{recipe} is neither a recipe file nor a command; see phrasebench --help")
    loaded = load_recipe(path) if path else None
    if not sys.stdin.isatty():
        raise InputError("the workbench needs a terminal (over SSH, use ssh -t); see phrasebench --help for commands")
    if not sys.stderr.isatty():
        message = "the workbench draws on standard error, so that must be the terminal: leave out the 2>"
        print(f"error: {message}")  # where it will be seen
        raise InputError(message)

    from workbench.app import Workbench

    (app := Workbench(loaded, path)).run()
    sys.exit(app.return_code)
