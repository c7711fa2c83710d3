"""What is wrong with a setting, and where."""

import tomllib
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import reduce
from operator import getitem
from typing import get_args

from pydantic import BaseModel, ValidationError

from engine.errors import InputError


class SettingError(InputError):
    """Names the key, and never quotes the value, which may be a token in the wrong place."""

    def __init__(self, root: type[BaseModel], error: ValidationError) -> None:
        # A misspelt key also leaves the right one missing; the misspelling is the one to name.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        self.keys = [key for key in fault["loc"] if isinstance(key, str)]
        name = ".".join(self.keys)
        if fault["type"] == "extra_forbidden":
            cause = "no such setting" + (f"; did you mean {meant}?" if (meant := _nearest(root, self.keys)) else "")
        else:
            cause = "should be a table" if fault["type"] == "model_type" else fault["msg"].lower()
        super().__init__(f"{name}: {cause}")

    def line_in(self, text: str) -> int | None:
        """The last line that mentions the key and before which it is not yet set."""
        lines = text.split("\n")
        for number in reversed([number for number, line in enumerate(lines) if self.keys[-1] in line]):
            with suppress(tomllib.TOMLDecodeError):  # the mention is inside a value of several lines
                try:
                    reduce(getitem, self.keys, tomllib.loads("\n".join(lines[:number])))
                except (KeyError, TypeError):
                    return number + 1
        return None


def _nearest(root: type[BaseModel], keys: list[str]) -> str | None:
    """By the key's own name, so that one in the wrong table is found too. Its own table wins a tie."""
    settings = sorted(_settings(root), key=lambda each: each[:-1] == keys[:-1])
    names = {each[-1]: ".".join(each) for each in settings}
    return next((names[name] for name in get_close_matches(keys[-1].lower(), names, n=1, cutoff=0.7)), None)


def _settings(table: type[BaseModel]) -> Iterator[list[str]]:
    for name, field in table.model_fields.items():
        if name == "found":  # nobody means to type in it
            continue
        yield [name]
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from ([name, *keys] for keys in _settings(kind))
