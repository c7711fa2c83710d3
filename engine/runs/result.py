"""Reading result.json, which anything may have damaged."""

import json
from pathlib import Path
from types import NoneType
from typing import Any

ENDED = "done", "stopped", "failed"
NUMBER, TEXT = (int, float), (str, NoneType)
REQUIRED: dict[str, Any] = {"steps": int, "train_seconds": NUMBER, "verdict": TEXT, "notes": list, "points": dict}
OPTIONAL: dict[str, Any] = {"error": str, "ending": TEXT, "reached": NUMBER, "damage": NUMBER, "affected": list}


def read_result(path: Path) -> dict[str, Any]:
    """Raises `OSError`, or `ValueError` unless its keys have the types that lists of jobs rely on."""
    result = json.loads(path.read_bytes())
    if not isinstance(result, dict) or result.get("state") not in ENDED or not REQUIRED.keys() <= result.keys():
        raise ValueError(f"{path} is no result")
    if not all(isinstance(result[key], kind) for key, kind in (REQUIRED | OPTIONAL).items() if key in result):
        raise ValueError(f"{path} has a value of the wrong type")
    return result
