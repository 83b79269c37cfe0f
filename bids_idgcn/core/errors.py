"""Mistakes that a user can mend, with exit codes from the draft BIDS execution specification.

A message says what was found, where, and what to do.
"""

from collections.abc import Iterable

INTERRUPTED, TERMINATED = 130, 143


class IDGCNError(Exception):
    """The run could not finish."""

    exit_code = 1


class DatasetError(IDGCNError):
    """The input is not a usable dataset."""

    exit_code = 16


class LevelError(IDGCNError):
    """The analysis level is unknown."""

    exit_code = 17


class NoMatchError(IDGCNError):
    """The filters matched nothing."""

    exit_code = 18


class UsageError(IDGCNError, ValueError):
    """The options are wrong or contradict each other."""

    exit_code = 64


class DataError(IDGCNError, ValueError):
    """An input file holds bad data."""

    exit_code = 65


class MissingInputError(IDGCNError):
    """An input is missing or cannot be read."""

    exit_code = 66


class OutputError(IDGCNError):
    """The output cannot be written."""

    exit_code = 73


def listing(items: Iterable[object], most: int = 8) -> str:
    """Name the first few items for a message: ``a, b and 5 more``."""
    names = [str(item) for item in items]
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown
