"""Where the work runs: the device, and the CPU threads."""

import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import torch
from threadpoolctl import threadpool_limits

from bids_idgcn.core.errors import UsageError
from bids_idgcn.core.records import Array

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def choose_device(wanted: str) -> tuple[torch.device, str]:
    """The device for ``auto``, ``cpu`` or ``cuda``, and the reason for it."""
    if wanted == "cpu":
        return torch.device("cpu"), "it was asked for"
    obstacle = _cuda_obstacle()
    if obstacle is None:
        return torch.device("cuda"), f"a trial kernel ran on {torch.cuda.get_device_name()}"
    if wanted == "cuda":
        raise UsageError(
            f"--device cuda was asked for, but {obstacle}. --device cpu needs no card."
        )
    return torch.device("cpu"), obstacle


@cache
def _cuda_obstacle() -> str | None:
    if torch.version.cuda is None:
        return "this build of torch has no CUDA support"
    if not torch.cuda.is_available():
        return (
            "no CUDA device with a suitable driver is visible (in a container, pass --gpus all "
            "to Docker or --nv to Apptainer)"
        )
    try:
        # A card that the build has no kernels for is still listed as available.
        trial = torch.ones(8, 8, device="cuda")
        # This also loads torch's linear algebra, which two threads must not do at once.
        torch.linalg.inv_ex(trial @ trial).inverse.sum().item()
    except torch.OutOfMemoryError:
        return "the card's memory is full; wait for its other jobs to end"
    except RuntimeError as error:
        return f"a trial kernel failed ({str(error).splitlines()[0]})"
    return None


def fetch(tensor: torch.Tensor) -> Array:
    """Read a result back from its device."""
    return tensor.detach().cpu().numpy()


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep each numerical call on one thread, and in full float32 (no TF32).

    Work is spread over whole jobs and blocks of rows instead. That is faster for matrices this
    small, and rounding, which training amplifies, does not then depend on the number of CPUs.
    """
    threads, precision = torch.get_num_threads(), torch.get_float32_matmul_precision()
    torch.set_num_threads(1)
    torch.set_float32_matmul_precision("highest")
    try:
        with threadpool_limits(1, user_api="blas"), _warning_filters_kept():
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_float32_matmul_precision(precision)


@contextmanager
def _warning_filters_kept() -> Iterator[None]:
    """scikit-learn resets the process's warning filters for each of its jobs, with no lock.

    On several threads that loses the caller's filters, and every later job then warns about it.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    with warnings.catch_warnings():
        show = warnings.showwarning

        def show_others(message: Warning | str, *more: Any, **named: Any) -> None:
            if "sklearn.utils.parallel.delayed" not in str(message):
                show(message, *more, **named)

        warnings.showwarning = show_others
        yield


def thread_map(
    function: Callable[[Item], Outcome], items: Iterable[Item], workers: int
) -> Iterator[Outcome]:
    """Map in order, on threads that share the cohort's memory."""
    if workers == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)
