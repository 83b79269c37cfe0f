"""The ``bids-idgcn`` command. Heavy imports come after the arguments are read."""

import atexit
import gc
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path

from bids_idgcn.cli.arguments import parse
from bids_idgcn.core.errors import INTERRUPTED, IDGCNError, MissingInputError, OutputError
from bids_idgcn.core.settings import Settings


def main(argv: Sequence[str] | None = None) -> int:
    return exit_code(lambda: run(parse(argv)))


def run(settings: Settings) -> None:
    with import_module("bids_idgcn.cli.logs").logging_to(
        settings.output_dir / "logs", settings.level, verbose=settings.running.verbose
    ):
        try:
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
        command()
    except IDGCNError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        print("Interrupted. Run the same command again to go on.", file=sys.stderr)
        return INTERRUPTED
    return 0
