"""Timing calls and commands, and printing the outcome."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

APP = (sys.executable, "-m", "bids_idgcn")


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def timed(call: Callable[[], object], rounds: int = 1) -> float:
    """The median wall time."""
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return sorted(times)[rounds // 2]


def run(*command: object, folder: Path | None = None) -> Cost:
    """Wall time, and the sampled peak of resident memory over the process and its workers."""
    peak, start = 0, time.perf_counter()
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen(list(map(str, command)), stdout=log, stderr=log, cwd=folder)
        while process.poll() is None:
            with suppress(psutil.Error):
                tree = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in tree))
            with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                process.wait(0.25)
        if process.returncode:
            log.seek(0)
            raise RuntimeError(log.read().decode())
    return Cost(time.perf_counter() - start, peak / 2**20)


def print_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Markdown, a row at a time, since rows can take minutes."""
    names = list(header)
    print(f"\n| {' | '.join(names)} |\n|{'---|' * len(names)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def compared(reference: float, ours: float) -> tuple[str, str, str]:
    return f"{reference:.2f} s", f"{ours:.2f} s", f"{reference / ours:.1f}x"
