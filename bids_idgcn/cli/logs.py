"""Messages to the terminal and to a log file of this run's own."""

import logging
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from rich.logging import RichHandler

from bids_idgcn.core.terminal import OUTPUT_ACCEPTED, console


class _RunLog(logging.Handler):
    """Holds lines back until the output folder is accepted, so a refused call writes nothing."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.started = False
        self.waiting: list[str] = []
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))

    def emit(self, record: logging.LogRecord) -> None:
        self.started |= vars(record).items() >= OUTPUT_ACCEPTED.items()
        self.waiting.append(self.format(record) + "\n")
        self.flush()

    def flush(self) -> None:
        # A full disk is reported by the result that cannot be written, not by the log.
        with suppress(OSError):
            if self.waiting and self.started:
                self.path.parent.mkdir(exist_ok=True)
                with self.path.open("a", encoding="utf-8") as file:
                    file.writelines(self.waiting)
                self.waiting.clear()


@contextmanager
def logging_to(folder: Path | None, name: str, *, verbose: bool = False) -> Iterator[None]:
    """Show the package's messages, and keep them in a new file in ``folder``."""
    logger = logging.getLogger("bids_idgcn")
    handlers: list[logging.Handler] = [
        RichHandler(console=console, show_path=False, show_time=False)
        if console.is_terminal
        else logging.StreamHandler()
    ]
    if folder is not None:
        stamp = f"{datetime.now():%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:6]}"
        handlers.append(_RunLog(folder / f"{name}-{stamp}.log"))
    logger.setLevel(logging.DEBUG if verbose else logging.INFO)
    for handler in handlers:
        logger.addHandler(handler)
    try:
        yield
    except Exception as error:
        # The command prints it too, but a cluster job's terminal is often not kept.
        for handler in handlers[1:]:
            handler.emit(logging.makeLogRecord({"levelname": "ERROR", "msg": error}))
        raise
    finally:
        for handler in handlers:
            handler.flush()
            logger.removeHandler(handler)
