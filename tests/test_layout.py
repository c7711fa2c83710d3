"""Packages use one another through their public names, and the first screen needs no torch."""

import ast
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
BY_PATH = {
    "objective": {"loss"},
    "verdict": {"gauge", "judge", "probe"},
    "models": {"base", "catalog", "hub", "loading", "tokens"},
    "scorers": {"scorer"},
    "lora": {"adapter", "files"},
    "jobs": {"devices", "errands", "events", "preflight", "runner", "store", "sweeps", "tickets"},
}
CLOSED = {*BY_PATH, "evaluation", "export", "fields", "runs", "sampling", "training"}


def test_no_package_reaches_into_another():
    deep = []
    for file in (*ROOT.glob("engine/**/*.py"), *ROOT.glob("workbench/**/*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            match node.module.split(".") if isinstance(node, ast.ImportFrom) else []:
                case ["engine", package, module, *_] if package in CLOSED and module not in BY_PATH.get(package, ()):
                    deep += [] if file.is_relative_to(ROOT / "engine" / package) else [f"{file.name}: {node.module}"]
    assert deep == []


def test_the_light_packages_and_the_app_import_no_torch():
    light = ", ".join(f"engine.{name}" for name in (*BY_PATH, "runs", "export", "jobs.runner", "jobs.errands"))
    script = f"import sys, workbench.app.app, {light}; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
