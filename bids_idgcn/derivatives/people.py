"""What a model found for each visit, in a file of its own, so that any number of jobs can add."""

import json
import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from bids_idgcn.core.atomic import write_text

logger = logging.getLogger(__name__)

Tables = Mapping[str, pd.DataFrame]
VISIT = ["participant_id", "session_id"]


def visit_names(table: pd.DataFrame) -> list[str]:
    return [f"{p}_{s}" if isinstance(s, str) else p for p, s in table[VISIT].to_numpy()]


def save_people(folder: Path, visits: Collection[str], tables: Tables) -> None:
    """Store each of the ``visits``' rows of each table, in place of those that it had."""
    parts: dict[str, dict[str, Any]] = {visit: {} for visit in visits}
    for name, table in tables.items():
        types, rows = table.dtypes.astype(str).to_dict(), defaultdict(list)
        cells = table.astype(object).where(table.notna(), None).to_numpy().tolist()
        for visit, row in zip(visit_names(table), cells, strict=True):
            rows[visit].append(row)
        for visit, part in parts.items():
            part[name] = {"Columns": types, "Rows": rows[visit]}
    for visit, part in parts.items():
        write_text(folder / f"{visit}.json", json.dumps(part))


def everyone(folder: Path) -> Iterator[Tables]:
    """The tables of all stored visits, and again for as long as other jobs change them.

    A job that publishes whatever this yields needs no lock: the last one to write has looked once
    more afterwards, and found nobody missing.
    """
    published = None
    while (stored := {p: p.read_bytes() for p in sorted(folder.glob("sub-*.json"))}) != published:
        yield _joined(_parts(stored))
        published = stored


def _parts(stored: Mapping[Path, bytes]) -> Iterator[dict[str, Any]]:
    for path, content in stored.items():
        try:
            yield json.loads(content)
        except ValueError:
            logger.warning("%s is damaged. Apply the model to that participant again.", path)


def _joined(parts: Iterable[dict[str, Any]]) -> Tables:
    rows: dict[str, dict[Any, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for part in parts:
        for name, table in part.items():
            rows[name][tuple(table["Columns"].items())] += table["Rows"]
    return {
        name: pd.concat(
            pd.DataFrame(own, columns=list(dict(types)), dtype=object).astype(dict(types))
            for types, own in by_columns.items()
        ).sort_values(VISIT, kind="stable", ignore_index=True)
        for name, by_columns in rows.items()
    }
