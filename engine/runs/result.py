"""Reading result.json, which anything may have damaged."""

import json
from pathlib import Path
from types import NoneType
from typing import Any

ENDED = "done", "stopped", "failed"
NUMBER, TEXT = (int, float), (str, NoneType)
KINDS: dict[str, Any] = {"steps": int, "verdict": TEXT, "error": str, "ending": TEXT, "notes": list, "points": dict}
KINDS |= {"train_seconds": NUMBER, "reached": NUMBER, "damage": NUMBER, "affected": list}


def blank_result() -> dict[str, Any]:
    """What a run has before its verdict."""
    return {"train_seconds": 0.0, "verdict": None, "notes": [], "points": {}, "checked": None, "affected": []}


def read_result(path: Path) -> dict[str, Any]:
    """Raises `OSError`, or `ValueError` unless its keys have the types that lists of jobs rely on."""
    result = json.loads(path.read_bytes())
    if not isinstance(result, dict) or result.get("state") not in ENDED or "steps" not in result:
        raise ValueError(f"{path} is no result")
    if not all(isinstance(result[key], kind) for key, kind in KINDS.items() if key in result):
        raise ValueError(f"{path} has a value of the wrong type")
    return result | {key: value for key, value in blank_result().items() if key not in result}
