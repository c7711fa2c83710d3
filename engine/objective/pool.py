"""The pool of unrelated prompts, from a file of lines, a table or JSON."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from engine.errors import InputError

BUILT_IN_POOL = Path(__file__).with_name("prompts.txt")
COLUMNS = "prompt", "prompts", "caption", "captions", "text"  # names under which a table or an object holds them
TITLE_ROWS = 10  # that may stand above a table's header
OTHER_FORMATS = ".yaml", ".yml", ".toml", ".rtf", ".html", ".xml"
AS_LINES = "or save it as a .txt file with one prompt on each line"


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
    lines = [line for line in text.splitlines() if line.strip()]
    if (data := _json(text, lines)) is not None:
        return _from_json(data)
    if suffix in (".json", ".jsonl"):
        return _from_json(json.loads(text))  # for its error, which names the line
    for delimiter in ",;\t":
        rows = csv.reader(io.StringIO(text), delimiter=delimiter)
        with suppress(csv.Error):
            # In a .txt file, only the very first line can be a header, and "text" alone is a prompt.
            for header in islice(rows, TITLE_ROWS if suffix in (".csv", ".tsv") else 1):
                if (column := _column(header)) is not None and len(header) > 1 and _is_table(header, suffix):
                    return [_cell(row, column, len(header), rows.line_num) for row in rows if any(row)]
    return _single_column(text) if suffix in (".csv", ".tsv") else lines


def _json(text: str, lines: Sequence[str]) -> object:
    """One document, or one on each line; None for anything else, such as "[cat] on a {red|blue} mat"."""
    if text.lstrip().startswith(("[", "{")):
        with suppress(json.JSONDecodeError):
            return json.loads(text)
        with suppress(json.JSONDecodeError):
            return [json.loads(line) for line in lines]
    return None


def _from_json(data: object) -> list[str]:
    if isinstance(data, str):
        return [data]
    if isinstance(data, list):
        return [prompt for each in data for prompt in _from_json(each)]
    if isinstance(data, dict) and (column := _column(list(data))) is not None:
        return _from_json(list(data.values())[column])
    raise ValueError(f'its JSON should be a list of strings, or of objects with a "prompt"; mend that, {AS_LINES}')


def _column(names: Sequence[str]) -> int | None:
    names = [name.strip().lower() for name in names]
    return next((names.index(name) for name in COLUMNS if name in names), None)


def _is_table(header: Sequence[str], suffix: str) -> bool:
    """Programs put no space after a delimiter, so "text, watermark, blurry" is a prompt."""
    return suffix in (".csv", ".tsv") or not any(name.startswith(" ") for name in header)


def _cell(row: Sequence[str], column: int, width: int, line: int) -> str:
    if any(row[width:]):
        raise ValueError(f"line {line} has more cells than the header; put its prompt in double quotes, {AS_LINES}")
    return row[column] if column < len(row) else ""


def _single_column(text: str) -> list[str]:
    rows = [row for row in csv.reader(io.StringIO(text)) if any(row)]
    if any(any(row[1:]) or "\t" in row[0] for row in rows) or (rows[1:] and all(";" in row[0] for row in rows)):
        raise ValueError(f'it has several columns, and none is headed "prompt"; add that header, {AS_LINES}')
    cells = [row[0] for row in rows]
    header = _column(cells[:TITLE_ROWS])
    return cells if header is None else cells[header + 1 :]
