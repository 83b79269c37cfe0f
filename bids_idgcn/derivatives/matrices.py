"""A run's matrices as tables, and their edges in a form that needs no parsing.

Formatting each number in Python took a third of an extraction, so digits are looked up in bulk.
"""

import io
from collections.abc import Sequence
from functools import cache

import numpy as np

from bids_idgcn.connectivity.edges import edge_numbers
from bids_idgcn.core.records import MISSING, Array, Atlas, row_header

_DIGITS = 7
_PLACES = 10
_GROUP = 10 ** (_PLACES // 2)


def matrix_table(names: Sequence[str], matrix: Array) -> bytes:
    """A symmetric matrix as a TSV with a row and a column for each name."""
    numbers = edge_numbers(len(names))
    cells = _cells(matrix[np.triu_indices(len(names), k=1)])[numbers]
    np.fill_diagonal(cells, _cells(matrix.diagonal()))
    rows = [
        name.encode() + row.tobytes().translate(None, b"\0")
        for name, row in zip(names, cells, strict=True)
    ]
    return b"\n".join(["\t".join([row_header(names), *names]).encode(), *rows, b""])


def packed_edges(atlas: Atlas, matrices: Sequence[Array]) -> bytes:
    """An ``.npy`` file of (matrices, edges) float32, with the very numbers of their tables."""
    first, second = atlas.edges
    edges = np.array([matrix[first, second] for matrix in matrices])
    values = np.where(np.isnan(edges), np.nan, _in_last_places(edges) / 10**_PLACES)
    np.save(buffer := io.BytesIO(), values.astype(np.float32))
    return buffer.getvalue()


def _cells(values: Array) -> Array:
    """A tab and a number between -9 and 9, with null bytes wherever it needs no character."""
    whole, fraction = np.divmod(np.abs(units := _in_last_places(values)), 10**_PLACES)
    first, second = np.divmod(fraction, _GROUP)
    padded, stripped = _digit_groups()
    fields = np.zeros(len(values), dtype="u1, u1, u1, u1, S5, S5")
    fields["f0"] = ord("\t")
    fields["f1"] = (units < 0) * ord("-")
    fields["f2"] = whole + ord("0")
    fields["f3"] = (fraction > 0) * ord(".")
    fields["f4"] = np.where(second, padded[first], stripped[first])
    fields["f5"] = stripped[second]
    cells = fields.view(f"S{fields.itemsize}")
    cells[np.isnan(values)] = f"\t{MISSING}".encode()
    return cells


def _in_last_places(values: Array) -> Array:
    """Seven significant digits, as whole multiples of the last decimal place. NaN gives 0."""
    units = np.nan_to_num(values.astype(float)) * 10**_PLACES
    larger = 10.0 ** np.arange(_DIGITS, _PLACES + 1)
    step = (10 ** np.arange(len(larger) + 1))[np.searchsorted(larger, np.abs(units), "right")]
    rounded: Array = np.rint(units / step).astype(np.int64) * step
    return rounded


@cache
def _digit_groups() -> tuple[Array, Array]:
    """Every group of five digits, with and without its trailing zeros."""
    digits = np.indices((10,) * (_PLACES // 2), dtype=np.uint8).reshape(-1, _GROUP).T
    padded = np.ascontiguousarray(digits + ord("0")).view("S5").ravel()
    return padded, np.char.rstrip(padded, b"0")
