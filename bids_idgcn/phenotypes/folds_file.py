"""A user's own cross-validation folds."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.ids import match_ids
from bids_idgcn.phenotypes.columns import ID_COLUMNS
from bids_idgcn.phenotypes.rows import find_id_column
from bids_idgcn.phenotypes.spreadsheets import columns_named, read_spreadsheet


def read_folds(
    path: Path,
    participant_ids: Sequence[str],
    everyone: Sequence[str] = (),
    id_column: str | None = None,
) -> pd.DataFrame:
    """The fold of each participant (rows, in the order given) in each repeat (columns).

    Ids are matched against ``everyone`` on disk too, so that nobody gets another's row.
    """
    chosen = [id_column] if id_column else []
    table = read_spreadsheet(path, chosen + ID_COLUMNS)
    match = partial(match_ids, ids=[*participant_ids, *everyone], where=path)
    cells = table.pop((columns_named(table, chosen) or [find_id_column(table, path, match)])[0])
    people = cells.map(match(cells))
    # Whole numbers in a column such as age or site would otherwise pass for one more repeat.
    repeats = [name for name in table if re.search(r"(?i)fold|rep|split|cv", name)] or list(table)
    if not repeats:
        raise DataError(
            f"{path} has no column of folds. Add one for each repeat: repeat1, repeat2 and so on."
        )
    folds: dict[str, tuple[int, list[int]]] = {}
    for line, person in people[people.isin(participant_ids)].items():
        numbers = [_fold(path, line, repeat, table.at[line, repeat]) for repeat in repeats]
        first_line, first = folds.setdefault(person, (line, numbers))
        if first != numbers:
            raise DataError(
                f"{path}: lines {first_line} and {line} put {person} in different folds. "
                "Keep one row for each participant."
            )
    if missing := [name for name in dict.fromkeys(participant_ids) if name not in folds]:
        raise DataError(
            f"{path} has no row for {listing(missing)}. Add them, or select only those who have "
            "one with --participant-label."
        )
    index = pd.Index(participant_ids, name="participant_id")
    return pd.DataFrame([folds[name][1] for name in index], index, repeats, dtype=int)


def _fold(path: Path, line: int, repeat: str, cell: str) -> int:
    number = float(pd.to_numeric(cell.replace(",", "."), errors="coerce"))
    if not (number.is_integer() and 0 <= number < 2**31):
        raise DataError(
            f'{path}: line {line} has "{cell}" in column "{repeat}", where a fold belongs. '
            "Number the folds with whole numbers, from 0 or 1."
        )
    return int(number)
