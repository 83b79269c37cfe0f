"""Tables of numbers, one row a volume or a region. A cohort has thousands, so these are lean."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bids_idgcn.bids.names import read_text
from bids_idgcn.core.atomic import write_text
from bids_idgcn.core.errors import DataError
from bids_idgcn.core.limits import MAX_VOLUMES
from bids_idgcn.core.records import MISSING, Array

NODE = "Node"


def read_numbers(path: Path) -> tuple[list[str], Array]:
    """The header and the (rows, columns) values of another tool's TSV; missing ones are NaN."""
    lines = [
        (number, line) for number, line in enumerate(read_text(path).split("\n"), 1) if line.strip()
    ]
    if len(lines) < 2:
        raise DataError(f"{path}: expected a header and a row for each volume, but it has no rows.")
    if len(lines) > MAX_VOLUMES + 1:
        raise DataError(f"{path}: {len(lines) - 1:,} volumes; the limit is {MAX_VOLUMES:,}.")
    (_, first), *rows = lines
    header = [name.strip().strip('"') for name in first.rstrip().split("\t")]
    if len(header) == 1 and ("," in first or ";" in first or not _is_row(rows[0][1])):
        raise DataError(f"{path}: the first line must name the columns, with tabs between them.")
    try:
        values = _parse([line for _, line in rows])
        if values.shape[1] == len(header):
            return header, values
    except ValueError:
        pass  # Read cell by cell, which allows for empty cells and can say where the fault is.
    return header, np.array([_cells(path, number, line, header) for number, line in rows])


def write_numbers(path: Path, names: Sequence[str], values: Array, *, nodes: bool = False) -> int:
    """Write a column for each name, and return the size. With ``nodes``, rows are named too."""
    form = "\t".join(["%.7g"] * values.shape[1])
    rows = [(form % tuple(row)).replace("nan", MISSING) for row in values.tolist()]
    header = "\t".join(names)
    if nodes:
        header = f"{NODE}\t{header}"
        rows = [f"{name}\t{row}" for name, row in zip(names, rows, strict=True)]
    return write_text(path, "\n".join([header, *rows, ""]))


def read_upper_triangle(path: Path, regions: int) -> Array:
    """The float32 edges of a matrix that `write_numbers` wrote, row by row."""
    rows = read_text(path).split("\n")[1:regions]
    try:
        upper = "\t".join(row.split("\t", skipped)[skipped] for skipped, row in enumerate(rows, 2))
        return _parse([upper]).reshape(regions * (regions - 1) // 2).astype(np.float32)
    except (IndexError, ValueError) as error:
        raise DataError(f"{path} is damaged. Delete it, and it will be made again.") from error


def _parse(rows: list[str]) -> Array:
    text = "\n".join(rows).replace(MISSING, "nan")
    return np.loadtxt(io.StringIO(text), delimiter="\t", comments=None, quotechar='"', ndmin=2)


def _is_row(line: str) -> bool:
    return len(line.split()) == 1


def _cells(path: Path, number: int, line: str, header: list[str]) -> list[float]:
    cells = [cell.strip().strip('"') for cell in line.split("\t")]
    if len(cells) < len(header) or any(cells[len(header) :]):
        raise DataError(
            f"{path}: line {number} has {len(cells)} cells, but the header has {len(header)}."
        )
    values = []
    for name, cell in zip(header, cells, strict=False):
        try:
            values.append(np.nan if cell.lower() in ("", MISSING, "na") else float(cell))
        except ValueError:
            raise DataError(
                f"{path}: line {number}, column {name!r} holds {cell[:40]!r}. Expected a number "
                f"with a decimal point, or {MISSING}."
            ) from None
    return values
