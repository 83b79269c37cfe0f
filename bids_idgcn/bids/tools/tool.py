"""What a reader for an upstream tool consists of."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bids_idgcn.bids.names import File, RunFile

Metadata = dict[str, Any]


def named_columns(text: str) -> tuple[list[str], str]:
    """Split a table whose first line names its columns, as in BIDS."""
    first, _, rows = text.strip().partition("\n")
    return [name.strip() for name in next(csv.reader([first.rstrip()], delimiter="\t"))], rows


def _no_other_names(file: File) -> bool:
    return False


@dataclass(frozen=True)
class Tool:
    """One upstream tool.

    Attributes
    ----------
    wrote
        Whether a run, with its sidecar, is this tool's.
    describe
        What the tool did to the run, under this app's sidecar keys. None is unknown.
    split
        The text of its series as the columns' names and tab-separated rows.
    also_reads
        Whether a file is a run although its ``desc-`` or extension is not the usual one.
    """

    name: str
    wrote: Callable[[RunFile, Metadata], bool]
    describe: Callable[[RunFile, Metadata], Metadata]
    split: Callable[[str], tuple[list[str], str]] = named_columns
    also_reads: Callable[[File], bool] = _no_other_names
