"""Whole tables, small enough to lie in a page whose script searches and sorts them.

A column becomes its distinct texts, numbers in ascending order, and a code for each row. So the
script formats nothing, and half a million edges take a few bytes each.
"""

from base64 import b64encode
from typing import Any

import numpy as np
import pandas as pd

from bids_idgcn.core.records import MISSING, Array
from bids_idgcn.report.blocks import Column, Table
from bids_idgcn.report.text.wording import number


def pack(table: Table) -> dict[str, Any]:
    return {
        "length": len(table),
        "shown": table.shown,
        "columns": [_column(column) for column in table.columns],
        "facts": [_column(column) for column in table.facts],
        "owners": None if table.owners is None else _codes(np.asarray(table.owners)),
    }


def _column(column: Column) -> dict[str, Any]:
    more = {"detail": column.details, "link": column.links}
    return {
        "numeric": bool(column.spec),
        "text": _coded(column.values, column.spec),
        **{name: _coded(values) for name, values in more.items() if values is not None},
    }


def _coded(values: Any, spec: str = "") -> dict[str, Any]:
    """Code 0 is a missing value. Ranks need no texts: the code is the number."""
    series = pd.Series(values)
    if spec:
        series = _rounded(series.astype(float), spec)
    codes, distinct = pd.factorize(series, sort=bool(spec))
    if spec == ".0f" and np.array_equal(distinct, np.arange(1, len(distinct) + 1)):
        return _codes(codes + 1)
    texts = [number(value, spec) if spec else str(value) for value in distinct]
    return _codes(codes + 1) | {"texts": [MISSING, *texts]}


def _rounded(values: pd.Series, spec: str) -> pd.Series:
    if spec == "p":
        return values.round(3).mask(values < 0.001, 0)
    return values.round(int(spec[-2]) + 2 * spec.endswith("%"))


def _codes(codes: Array) -> dict[str, Any]:
    size = np.min_scalar_type(codes.max(initial=0)).itemsize
    return {"size": size, "codes": b64encode(codes.astype(f"<u{size}").tobytes()).decode()}
