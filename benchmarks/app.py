"""How soon the real app paints, in a pseudo-terminal: after its start, and after a keystroke. And what it costs."""

import json
import os
import pty
import re
import select
import shutil
import statistics
import subprocess
import sys
import tempfile
import termios
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import psutil
from rich.console import Console
from rich.table import Table

from workbench.app.home import home

STARTS, KEYSTROKES = 5, 6
IDLE_SECONDS, EDITS, WARMING_EDITS = 10, 10_000, 2_000
ROWS, COLUMNS = 36, 120
PATIENCE = 60.0
PAUSES = (0.03, 0.1, 0.31)  # before a key; after the longest, it meets the last verdict's advice under way
TARGETS = (
    "Targets: first paint 0.5 s, first verdict 1.5 s, a letter 50 ms; "
    "p95 of a verdict 100 ms for long phrases, 1 s for 100 rules."
)

PHRASEBENCH = [str(Path(sys.executable).with_name("phrasebench"))]
BARE = [
    sys.executable,
    "-c",
    "from textual.app import App; from textual.widgets import Static\n"
    "class Bare(App):\n    def compose(self): yield Static('red=blue')\n"
    "Bare().run()",
]
LONG_PHRASES = (Path(__file__).parents[1] / "tests/cases/long-phrases.txt").read_text(encoding="utf-8").splitlines()
KINDS = ("old", "tiny", "wooden", "golden", "misty", "wild", "broken", "frozen", "painted", "glowing")
THINGS = ("castle", "horse", "boat", "forest", "lamp", "bridge", "owl", "teapot", "garden", "violin")
FORMS = ("{0} {1}={0} {2}", "{0} {1}--", "{0} {1}#{0} {1}", "{0} {1}++:0.1", "{0} {1}%{2}:0.1")
HUNDRED_RULES = "|".join(FORMS[n % 5].format(KINDS[n // 10], THINGS[n % 10], THINGS[n % 7 - 3]) for n in range(100))

FIRST_SCREEN = "red=blue"
# Only a new verdict paints its time in the title. An old one may be painted again, dimmed or with advice.
VERDICT = r"(?s)· \d+ ms.*(✔ right|▲ needs help|✘ conflict|≡ no-op)"
LETTER = "ж"  # on no screen until it is typed
BACKSPACE, LEFT, SELECT_ALL = "\x7f", "\x1b[D", "\x1b[18~"


@dataclass(frozen=True)
class Terminal:
    descriptor: int
    process: psutil.Process

    def send(self, keys: str) -> None:
        os.write(self.descriptor, keys.encode())

    def wait_for(self, *patterns: str) -> list[float]:
        """Read what is painted. Gives the seconds until each pattern in turn matched."""
        painted, started, seconds = b"", time.perf_counter(), []
        for pattern in patterns:
            while not re.search(pattern.encode(), painted):
                if time.perf_counter() > started + PATIENCE:
                    raise TimeoutError(f"the app never painted {pattern!r}")
                painted += self._read(0.1)
            seconds.append(time.perf_counter() - started)
        return seconds

    def press(self, keys: str, *patterns: str) -> list[float]:
        started = time.perf_counter()
        self.send(keys)
        sent = time.perf_counter() - started
        return [sent + seconds for seconds in self.wait_for(*patterns)]

    def paste_over(self, phrase: str) -> None:
        for keys in (SELECT_ALL, f"\x1b[200~{phrase}\x1b[201~"):
            self.pause(0.05)
            self.send(keys)
        self.wait_for(VERDICT)

    def pause(self, seconds: float) -> int:
        """Gives the bytes that were painted meanwhile."""
        deadline, painted = time.perf_counter() + seconds, 0
        while (left := deadline - time.perf_counter()) > 0:
            painted += len(self._read(left))
        return painted

    def _read(self, timeout: float) -> bytes:
        return os.read(self.descriptor, 1 << 16) if select.select([self.descriptor], [], [], timeout)[0] else b""


@contextmanager
def running(command: Sequence[str]) -> Iterator[Terminal]:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (ROWS, COLUMNS))
    shutil.rmtree(home() / "autosave", ignore_errors=True)  # or it would open on the last run's phrase
    process = psutil.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs)
    try:
        yield Terminal(ours, process)
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


@contextmanager
def training(terminal: Terminal) -> Iterator[None]:
    job = phrasebench("train", "red=blue", "--steps", "1000000", "--device", "cpu", "--detach")
    try:
        terminal.wait_for(r" step \d")
        yield
        if job_state() != "running":
            raise RuntimeError("the job ended before the measuring did")
    finally:
        if job_state() == "running":
            phrasebench("jobs", "stop", job)
        while job_state() == "running":
            terminal.pause(0.2)


def phrasebench(*arguments: str) -> str:
    return subprocess.run([*PHRASEBENCH, *arguments], capture_output=True, text=True, check=True).stdout.strip()


def job_state() -> str:
    return str(json.loads(phrasebench("jobs", "--json"))["state"])


def start(command: Sequence[str], *patterns: str) -> list[float]:
    started = time.perf_counter()
    with running(command) as terminal:
        spawned = time.perf_counter() - started
        return [spawned + seconds for seconds in terminal.wait_for(*patterns)]


def early_keys() -> list[float]:
    """Letters typed straight after the first paint, while torch is being imported."""
    with running(PHRASEBENCH) as terminal:
        terminal.wait_for(FIRST_SCREEN)
        seconds = []
        for letter in "бвгджзилпфцчшщэюя":
            terminal.pause(0.06)
            seconds += terminal.press(letter, letter)
        return seconds


def typing(terminal: Terminal, load: str) -> dict[str, list[float]]:
    """Add a letter to each phrase's last word, and take it away, in turns."""
    samples: dict[str, list[float]] = defaultdict(list)
    for name, phrase in [*(("long phrases", phrase) for phrase in LONG_PHRASES), ("100 rules", HUNDRED_RULES)]:
        *_, word = re.finditer(r"\b[a-z]+\b", phrase)
        terminal.paste_over(phrase)
        terminal.send(LEFT * (len(phrase) - word.end()))
        terminal.pause(0.1)
        for key, pause in zip([LETTER, BACKSPACE] * (KEYSTROKES // 2), cycle(PAUSES)):
            terminal.pause(pause)
            *echo, verdict = terminal.press(key, *[LETTER] * (key == LETTER), VERDICT)
            samples[f"key → its letter, {name}, {load}"] += echo
            samples[f"key → verdict, {name}, {load}"].append(verdict)
    return samples


def idling(terminal: Terminal) -> str:
    terminal.paste_over("cat=dog")
    terminal.pause(3)
    before = sum(terminal.process.cpu_times()[:2])
    painted = terminal.pause(IDLE_SECONDS)
    share = (sum(terminal.process.cpu_times()[:2]) - before) / IDLE_SECONDS
    return f"Idle for {IDLE_SECONDS} s: {share:.1%} of a core (target: under 1%), and {painted} bytes painted."


def growth(terminal: Terminal) -> str:
    """Types ten digits that were never typed before, and deletes them."""
    terminal.paste_over("cat=dog")
    megabytes = []
    for edits in (range(0, WARMING_EDITS, 20), range(WARMING_EDITS, WARMING_EDITS + EDITS, 20)):
        for number in edits:
            terminal.press(f"{number:010}"[::-1], VERDICT)
            terminal.press(BACKSPACE * 10, VERDICT)
        terminal.pause(2)
        megabytes.append(terminal.process.memory_info().rss / 1e6)
    return f"Memory: {megabytes[0]:.1f} MB after {WARMING_EDITS:,} edits, and {megabytes[1]:.1f} MB {EDITS:,} later."


def measure() -> tuple[dict[str, list[float]], list[str]]:
    start(PHRASEBENCH, VERDICT)  # writes the bytecode
    # In turns, so that both meet the same load.
    starts = [(*start(PHRASEBENCH, FIRST_SCREEN, VERDICT), *start(BARE, FIRST_SCREEN)) for _ in range(STARTS)]
    paint, verdict, bare = map(list, zip(*starts, strict=True))
    samples = {"start → first paint": paint, "the same, for a bare Textual app": bare, "start → first verdict": verdict}
    samples["key → its letter, while torch loads"] = early_keys()
    with running(PHRASEBENCH) as terminal:
        terminal.wait_for(VERDICT)
        costs = [idling(terminal)]
        samples |= typing(terminal, "idle")
        with training(terminal):
            samples |= typing(terminal, "a job trains")
    with running(PHRASEBENCH) as terminal:
        terminal.wait_for(VERDICT)
        return samples, [*costs, growth(terminal)]


def main() -> None:
    console = Console(width=100)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.update(PHRASEBENCH_HOME=folder, TERM="xterm-256color", COLORTERM="truecolor")
        os.environ.update(COLUMNS=str(COLUMNS), LINES=str(ROWS))
        samples, costs = measure()
    app, bare, *_ = map(statistics.median, samples.values())
    caption = f"The first paint takes {app / bare:.2f} × a bare app's. {TARGETS}"
    table = Table("", "median", "p95", "worst", "runs", caption=caption)
    for name, seconds in samples.items():
        p95 = statistics.quantiles(seconds, n=20, method="inclusive")[-1]
        figures = (f"{each * 1000:.0f} ms" for each in (statistics.median(seconds), p95, max(seconds)))
        table.add_row(name, *figures, str(len(seconds)))
    console.print(table, *costs, sep="\n")


if __name__ == "__main__":
    main()
