"""Whole commands, as a user waits for them."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.fields import many_rules

IMPORTS = "import engine.training.run, engine.models.loading, engine.models.families.sana"


def timed(*arguments: str, home: str) -> tuple[float, float]:
    """Seconds, and peak gigabytes."""
    started = time.perf_counter()
    environment = os.environ | {"PHRASEBENCH_HOME": home}
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([sys.executable, *arguments], env=environment, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - started, usage.ru_maxrss / 1e6


def main() -> None:
    with TemporaryDirectory() as home:
        imports, _ = timed("-c", IMPORTS, home=home)
        print(f"importing torch and diffusers: {imports:.1f} s")
        runs = [["red=blue"], ["red=red stripe|#"], ["=green"], ["red++"], ["red=blue", "--steps", "1000"]]
        runs += [[many_rules(count), "--steps", "10"] for count in (10, 100)]
        for number, arguments in enumerate(runs):
            out = Path(home, str(number))
            seconds, memory = timed("-m", "workbench", "train", *arguments, "--out", str(out), home=home)
            result = json.loads((out / "result.json").read_bytes())
            name = arguments[0] if len(arguments[0]) < 20 else f"{arguments[0].count('|') + 1} rules"
            print(
                f"train {name:18}{seconds:5.1f} s in all ({seconds / imports:.1f}× the imports), {memory:.2f} GB; "
                f"{result['steps']} steps in {result['train_seconds']:.1f} s",
                flush=True,
            )
        for arguments in (["--help"], ["describe", "cat=dog"], ["jobs"], ["check", "cat=dog"], ["check", "green--"]):
            print(f"{' '.join(arguments):24}{timed('-m', 'workbench', *arguments, home=home)[0]:5.2f} s")


if __name__ == "__main__":
    main()
