"""Tables that this app writes: TSV, with every column described in a JSON sidecar."""

import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from bids_idgcn.core.atomic import write_json, write_text
from bids_idgcn.core.records import MISSING

# What a spreadsheet would compute or run. Signed numbers and words such as "+ve" stay as they are.
_FORMULA = re.compile(r"^(?==|[-+@].*[(|!])")


def as_text(cell: str) -> str:
    """Mark users' text that looks like a formula with an apostrophe, as spreadsheets do."""
    return _FORMULA.sub("'", cell)


def write_table(
    path: Path,
    table: pd.DataFrame,
    columns: Mapping[str, str | Mapping[str, object]],
    metadata: Mapping[str, object] | None = None,
) -> None:
    """Write ``path`` and then its sidecar. ``columns`` gives a description or a whole entry."""
    described = {
        name: {"Description": entry} if isinstance(entry := columns[name], str) else entry
        for name in table.columns
    }
    texts = table.select_dtypes(exclude=["number", "bool"])
    table = table.copy()
    table[texts.columns] = texts.map(lambda cell: as_text(cell) if isinstance(cell, str) else cell)
    text = table.to_csv(
        sep="\t", index=False, na_rep=MISSING, float_format="%.7g", lineterminator="\n"
    )
    write_text(path, text)
    write_json(path.with_suffix(".json"), {**described, **(metadata or {})})
