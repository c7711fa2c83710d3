"""The pool of unrelated prompts, from a file of lines, a table or JSON."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from engine.errors import InputError

BUILT_IN_POOL = Path(__file__).with_name("prompts.txt")
COLUMNS = "prompt", "prompts", "caption", "captions", "text"  # names under which a table or an object holds them
TITLE_ROWS = 10  # that may stand above a table's header
OTHER_FORMATS = ".yaml", ".yml", ".toml", ".rtf", ".html", ".xml"
AS_LINES = "or save it as a .txt file with one prompt on each line"

_JSON_START = re.compile(r'\s*[\[{][\s\[{]*"')  # and not "[cat] on a {red|blue} mat"
_NOT_SPACE = re.compile(r"\S")


def load_pool(path: str | Path | None = None) -> list[str]:
    """By default, the prompts that ship with the package. Raises `InputError`."""
    file = Path(path or BUILT_IN_POOL)
    try:
        prompts = _prompts_in(file.read_text(encoding="utf-8-sig"), file.suffix.lower())
    except OSError as error:
        raise InputError(f"cannot read the prompt pool {file}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"the prompt pool {file} is not UTF-8 text: save it as UTF-8") from None
    except (ValueError, csv.Error, RecursionError) as error:
        raise InputError(f"cannot read the prompt pool {file}: {error}") from None
    if pool := [prompt for each in prompts if (prompt := " ".join(each.splitlines()).strip())]:
        return pool
    raise InputError(f"the prompt pool {file} is empty; put one prompt on each line")


def _prompts_in(text: str, suffix: str) -> Iterable[str]:
    if "\0" in text:  # UTF-16 without its mark decodes, to junk
        raise UnicodeError
    if suffix in OTHER_FORMATS or text.startswith("{\\rtf"):
        raise ValueError(f"only lines, CSV and JSON are read; convert it, {AS_LINES}")
    if suffix in (".json", ".jsonl") or _JSON_START.match(text):
        return _from_json(list(_documents(text)))
    is_table = suffix in (".csv", ".tsv")
    for number, line in enumerate(text.split("\n")[: TITLE_ROWS if is_table else 1]):
        for delimiter in ",;\t|":
            header = next(csv.reader([line], delimiter=delimiter), [])
            # Programs put no space after a delimiter, so "prompt, caption" is a prompt. So is "text,watermark".
            is_sure = is_table and not number
            names = header if is_sure else [name for name in header if name.lower() != "text" and name[:1] != " "]
            if _column(names) is not None and (len(header) > 1 or (is_table and delimiter == "|")):
                return list(_cells(text, number + 1, delimiter if header[1:] else ",", header))
    if not is_table:
        return text.splitlines()
    cells = [row for row in csv.reader(io.StringIO(text), strict=True) if any(row)]
    is_split = any(cells[1:] and all(mark in row[0] for row in cells) for mark in ";\t|")
    if is_split or any(any(row[1:]) or row[0].isdecimal() for row in cells):
        raise ValueError(f'none of its columns is headed "prompt"; add that header, {AS_LINES}')
    return [row[0] for row in cells]


def _documents(text: str) -> Iterator[object]:
    """One, or one on each line."""
    decoder, end = json.JSONDecoder(), 0
    while start := _NOT_SPACE.search(text, end):
        document, end = decoder.raw_decode(text, start.start())
        yield document


def _from_json(data: object) -> list[str]:
    if isinstance(data, str):
        return [data.encode().decode()]  # which refuses half of a character
    if isinstance(data, list):
        return [prompt for each in data for prompt in _from_json(each)]
    if isinstance(data, dict) and (column := _column(list(data))) is not None:
        return _from_json(list(data.values())[column])
    raise ValueError(f'its JSON should be a list of strings, or of objects with a "prompt"; fix that, {AS_LINES}')


def _column(names: Sequence[str]) -> int | None:
    names = [name.strip().lower() for name in names]
    return next((names.index(name) for name in COLUMNS if name in names), None)


def _cells(text: str, skipped: int, delimiter: str, header: Sequence[str]) -> Iterator[str]:
    """The prompts of a table whose rows begin after so many lines."""
    column, is_spaced = _column(header) or 0, any(name.startswith(" ") for name in header)
    lines = islice(io.StringIO(text), skipped, None)
    rows = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=is_spaced)
    advice = f"put its prompt in double quotes, and double any within it, {AS_LINES}"
    try:
        for row in rows:
            is_cut = any(cell.startswith(" ") and cell.strip() for cell in row[column + 1 : column + 2])
            if is_cut or any(row[len(header) :]):
                raise ValueError(f"line {skipped + rows.line_num} has more cells than it should; {advice}")
            yield from row[column : column + 1]
    except csv.Error as error:
        raise ValueError(f"line {skipped + rows.line_num} has a quote out of place ({error}); {advice}") from None
