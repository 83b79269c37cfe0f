"""The ``bids-idgcn`` command. Heavy imports come after the arguments are read."""

import atexit
import gc
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from bids_idgcn.cli.arguments import parse
from bids_idgcn.core.errors import (
    INTERRUPTED,
    TERMINATED,
    IDGCNError,
    MissingInputError,
    OutputError,
)
from bids_idgcn.core.settings import Settings

# torch, threads and the loader of shared libraries have no MemoryError, and say it in words.
_NO_MEMORY = re.compile(
    r"out of memory|can't allocate|cannot allocate|bad_alloc|ALLOC_FAILED|"
    r"can't start new thread|failed to map segment",
    re.IGNORECASE,
)


_GRACE_SECONDS = 5


class _Terminated(KeyboardInterrupt):
    """SIGTERM, as an interrupt: that stops the workers and removes unfinished files."""


def main(argv: Sequence[str] | None = None) -> int:
    return exit_code(lambda: run(parse(argv)))


def run(settings: Settings) -> None:
    with import_module("bids_idgcn.cli.logs").logging_to(
        settings.output_dir / "logs", settings.level, verbose=settings.running.verbose
    ):
        try:
            with _memory_explained():
                import_module(f"bids_idgcn.workflows.{settings.level}").run(settings)
        except PermissionError as error:
            output = Path(str(error.filename)).is_relative_to(settings.output_dir)
            raise (OutputError if output else MissingInputError)(
                f"Cannot reach {error.filename}: {error.strerror}. Check the permissions of the "
                "folders above it."
            ) from error


def exit_code(command: Callable[[], None]) -> int:
    """Run a command; a user's mistake becomes one message and its exit code."""
    # Importing torch and scipy makes a million objects that never become garbage. Searching them
    # during the imports and again at exit would take a quarter of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        with _memory_explained(), _sigterm_raised():
            command()
    except IDGCNError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt as stop:
        print("Interrupted. Run the same command again to go on.", file=sys.stderr)
        return TERMINATED if isinstance(stop, _Terminated) else INTERRUPTED
    return 0


@contextmanager
def _sigterm_raised() -> Iterator[None]:
    # A fold that is being trained on a thread cannot be interrupted, and may take long.
    deadline = threading.Timer(_GRACE_SECONDS, os._exit, [TERMINATED])

    def stop(*_: object) -> None:
        # Schedulers may send it again, which must not break off the tidying up.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        deadline.start()
        raise _Terminated

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        deadline.cancel()
        signal.signal(signal.SIGTERM, before)


@contextmanager
def _memory_explained() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError, OSError, ImportError) as error:
        if not (isinstance(error, MemoryError) or _NO_MEMORY.search(str(error))):
            raise
        remedy = "Pass --device cpu" if "CUDA" in str(error) else "Pass --nprocs 1"
        raise IDGCNError(
            f"Out of memory. {remedy}, or give the job more memory. Finished work is kept."
        ) from error
