"""Every benchmark, each in a process of its own."""

import subprocess
import sys

NAMES = "fields app commands jobs ssh language time_to_edit full_size families stopping joint methods forecast"

for name in NAMES.split():
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
