"""Worker processes that stay within the CPUs and memory which this job may use."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from typing import TypeVar

import joblib
from rich.progress import MofNCompleteColumn, Progress
from threadpoolctl import ThreadpoolController

from bids_idgcn.core.errors import IDGCNError
from bids_idgcn.core.settings import RunSettings
from bids_idgcn.core.terminal import console

Item = TypeVar("Item")
Result = TypeVar("Result")

WORKER_MB = 500


def cpus(running: RunSettings) -> int:
    """The CPUs to use, given affinity, container limits and ``--nprocs``."""
    available = joblib.cpu_count()
    return min(available, running.nprocs or available)


def worker_count(running: RunSettings, megabytes_each: int = WORKER_MB) -> int:
    """One worker for each CPU, or as many as fit in ``--mem-mb``."""
    if running.mem_mb is None:
        return cpus(running)
    return max(1, min(cpus(running), running.mem_mb // megabytes_each))


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], *, workers: int, description: str
) -> Iterator[Result]:
    """Yield ``function(item)`` in order, with a progress bar. Each call gets one thread.

    ``function`` is sent along with each batch of items, so keep what it holds small.
    """
    work = list(items)
    workers = min(workers, len(work))
    results = _in_workers(function, work, workers) if workers > 1 else _here(function, work)
    with progress(description, len(work)) as advance:
        for result in results:
            advance()
            yield result


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[], None]]:
    """Show a progress bar on a terminal, and yield the call that advances it."""
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda: bar.advance(task)


def _here(function: Callable[[Item], Result], items: list[Item]) -> Iterator[Result]:
    for count, item in enumerate(items):
        if count < 2:  # The first call may load further libraries; looking for them is slow.
            pools = ThreadpoolController()
        with pools.limit(limits=1):
            result = function(item)
        yield result


def _in_workers(
    function: Callable[[Item], Result], items: list[Item], workers: int
) -> Iterator[Result]:
    # Workers that lingered would hold memory which the next step counts on.
    with joblib.parallel_config("loky", inner_max_num_threads=1, idle_worker_timeout=2):
        parallel = joblib.Parallel(workers, return_as="generator")
    try:
        yield from parallel(joblib.delayed(function)(item) for item in items)
    except BrokenExecutor as error:
        raise IDGCNError(
            "A worker was killed, most likely for lack of memory. Pass --nprocs 1, or give the job "
            "more memory. Finished work is kept."
        ) from error
