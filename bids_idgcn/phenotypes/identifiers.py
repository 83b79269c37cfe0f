"""Ids and codes as people write them, matched to the folders on disk."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path

import pandas as pd

from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.phenotypes.spreadsheets import column_key, columns_named

# In order of preference.
ID_COLUMNS = (
    "participant_id",
    "participant_label",
    "participant",
    "bids_id",
    "subject_id",
    "sub_id",
    "subj_id",
    "subject",
    "sub",
    "subj",
    "id",
)
PREFIXES = {"sub": r"sub(?:ject|j)?", "ses": r"ses(?:sion|s)?"}
EMPTY = frozenset(
    {"", "n/a", "#n/a", "nan", "<na>", "null", "-", "--", "–", "—", ".", "?", "-9999"}
)
UNKNOWN = EMPTY | {"na", "n.a.", "unknown", "missing", "-999"}


def whole_number(cell: str) -> str:
    """Undo what a column of floats does to a code: ``50772.0`` and ``50772,0`` are ``50772``."""
    return re.sub(r"^([-+]?\d+)[.,]0{1,2}$", r"\1", cell)


def loose_key(cell: str) -> str:
    """A code without letter case, punctuation, or zeros at the start of a number."""
    return column_key(re.sub(r"(?<!\d)0+(?=\d)", "", whole_number(cell)))


def id_column(table: pd.DataFrame, path: Path, *namings: Mapping[str, str]) -> str:
    """The column that names the participants, where a running number may stand beside it."""
    columns = columns_named(table, ID_COLUMNS)
    if not columns:
        raise DataError(
            f"{path} has no column of participant ids; its header reads "
            f"{listing(map(repr, table.columns))}. Name that column participant_id, and separate "
            "columns with tabs, commas or semicolons."
        )
    if named := columns_named(table, ID_COLUMNS[:1]):
        columns = named
    else:
        columns = [name for name in columns if table[name].str.startswith("sub-").any()] or columns
    fits = cache(
        lambda name: set(table[name].map(match_ids(table[name], path, *namings)).dropna().items())
    )
    best = max(columns, key=lambda name: len(fits(name))) if len(columns) > 1 else columns[0]
    if rivals := [name for name in columns if name != best and not fits(name) <= fits(best)]:
        raise DataError(
            f"{path}: the columns {listing([best, *rivals])} all fit the participants on disk, "
            "but put them on different rows. Name the right one participant_id."
        )
    # A running number fits sub-01, sub-02 ... whoever the rows are about.
    if not named and _may_be_counted(table[best]):
        others = [
            name
            for name, cells in table.drop(columns=best).items()
            if (filled := (~cells.str.casefold().isin(EMPTY)).sum())
            and (name in columns or 2 * cells.str.startswith("sub-").sum() > filled)
        ]
        if others and not any(fits(name) and fits(name) <= fits(best) for name in others):
            raise DataError(
                f'{path}: "{best}" may be a running number, and {listing(others)} does not give '
                "the same participants. Name the column that has the folders' ids participant_id."
            )
    return best


def _may_be_counted(cells: "pd.Series[str]") -> bool:
    numbers = [int(cell) for cell in map(whole_number, cells) if re.fullmatch(r"\d{1,9}", cell)]
    return 2 * len(numbers) > len(cells) and min(numbers) <= min(len(cells), 99)


def match_ids(
    cells: Iterable[str], path: Path, *namings: Mapping[str, str], entity: str = "sub"
) -> dict[str, str]:
    """Map each cell that names one of the ids on disk to that id.

    A naming gives the name that each id may have in the table. The closest spelling wins, then the
    earlier naming; a cell that fits several ids equally well is an error.
    """

    def exact(text: str) -> str:
        return text.removeprefix(f"{entity}-")

    def bare(text: str) -> str:
        return whole_number(re.sub(rf"(?i)^'?(?:{PREFIXES[entity]}[-_ ]*)?", "", exact(text)))

    spellings: list[Callable[[str], str]] = [
        exact,
        lambda text: column_key(bare(text)),
        # Numbers that stand apart stay apart: 1_1 is not 0011.
        lambda text: " ".join(map(loose_key, re.split(r"(?<=\d)[\W_]+(?=\d)", bare(text)))),
    ]
    indexes = []
    for spell in spellings:
        for naming in namings:
            index = defaultdict(list)
            for target, name in naming.items():
                index[spell(name)].append(target)
            indexes.append((spell, index))

    matches, loose = {}, {}
    for cell in dict.fromkeys(cells):
        targets = next(filter(None, (index.get(spell(cell)) for spell, index in indexes)), [])
        if len(targets) > 1:
            raise DataError(
                f'{path}: "{cell}" could be any of {listing(sorted(targets))}. '
                "Write the id that is meant, in full."
            )
        if cell and targets:
            matches[cell] = targets[0]
            loose[cell] = all(
                exact(cell) != exact(naming[targets[0]])
                for naming in namings
                if targets[0] in naming
            )
    # Beside a row for sub-001 itself, a row for sub-01 is somebody else's.
    return {
        cell: target
        for cell, target in matches.items()
        if not (cell.startswith(f"{entity}-") and target in matches and loose[cell])
    }
