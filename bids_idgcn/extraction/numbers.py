"""Tables of numbers, one row a volume or a region. A cohort has thousands, so these are lean."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from bids_idgcn.bids.names import read_text, without_hash
from bids_idgcn.bids.tools.tool import Tool, named_columns
from bids_idgcn.core.atomic import write_text
from bids_idgcn.core.errors import DataError
from bids_idgcn.core.limits import MAX_VOLUMES
from bids_idgcn.core.records import MISSING, Array


def read_numbers(path: Path, tool: Tool | None = None) -> tuple[list[str], Array]:
    """The header and the (rows, columns) values of another tool's TSV; missing ones are NaN."""
    header, rows = (tool.split if tool else named_columns)(read_text(path))
    if not rows:
        raise DataError(f"{path}: expected a header and a row for each volume, but it has no rows.")
    expected = "Expected a name for each column, numbers with a decimal point or n/a, and tabs."
    try:
        table = pd.read_csv(io.StringIO(rows), sep="\t", header=None, nrows=MAX_VOLUMES + 1)
    except ValueError as error:
        raise DataError(f"{path}: its rows differ in length. {expected}") from error
    if len(table) > MAX_VOLUMES:
        raise DataError(f"{path}: more volumes than the limit of {MAX_VOLUMES:,}.")
    try:
        values = table.to_numpy(dtype=float)
    except ValueError:
        wrong = table.notna() & table.apply(pd.to_numeric, errors="coerce").isna()
        row, column = np.unravel_index(wrong.to_numpy().argmax(), table.shape)
        cell = str(table.iloc[row, column])[:40]
        raise DataError(
            f"{path}: row {row + 1}, column {column + 1} holds {cell!r}. {expected}"
        ) from None
    if values.shape[1] < len(header) or not np.isnan(values[:, len(header) :]).all():
        raise DataError(f"{path}: {values.shape[1]} columns, but {len(header)} names. {expected}")
    return list(map(without_hash, header)), np.array(values[:, : len(header)], order="C")


def write_numbers(path: Path, names: Sequence[str], values: Array) -> None:
    """Write a column for each name."""
    form = "\t".join(["%.7g"] * values.shape[1])
    rows = [(form % tuple(row)).replace("nan", MISSING) for row in values.tolist()]
    write_text(path, "\n".join(["\t".join(names), *rows, ""]))
