"""What all of a study's tables say about each visit, and the one value on which they agree."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.records import Dataset, Visit
from bids_idgcn.core.settings import PhenotypeSettings
from bids_idgcn.phenotypes.columns import (
    EMPTY,
    UNKNOWN,
    Table,
    add_stand_ins,
    read_levels,
    read_table,
)
from bids_idgcn.phenotypes.diagnosis_words import words
from bids_idgcn.phenotypes.rows import people_by_line, visits_by_line


class Statement(NamedTuple):
    """One cell. ``meaning`` is its entry under ``Levels``; a sessions table ``overrides``."""

    cell: str
    meaning: str
    place: str
    overrides: bool


class Statements:
    """The cells that are about ``visits``. ``everyone`` has all on disk, selected or not.

    Attributes
    ----------
    tables : list of (Table, set of Dataset)
        Each table that was read, and the datasets that it serves.
    scopes : dict
        A name for each dataset, which those with a participants table in common share.
    """

    def __init__(
        self, visits: Sequence[Visit], everyone: Sequence[Visit], settings: PhenotypeSettings
    ) -> None:
        self.visits, self.settings = visits, settings
        self.tables: list[tuple[Table, set[Dataset]]] = []
        self.listed: set[str] = set()
        self.not_on_disk: list[str] = []
        self._said: dict[tuple[str, Visit], list[Statement]] = defaultdict(list)
        self._numbers = {visit: number for number, visit in enumerate(visits)}
        self._others: dict[bool, list[pd.DataFrame]] = defaultdict(list)
        people: dict[Dataset, list[Visit]] = defaultdict(list)
        for person in (*everyone, *visits):
            people[person.dataset].append(person)
        self.scopes = {dataset: dataset.name or "" for dataset in people}
        found: list[tuple[Table, list[Visit], list[Visit], bool]] = []
        for path, datasets in _participants_tables(list(people), settings).items():
            self.scopes |= dict.fromkeys(datasets, min(self.scopes[own] for own in datasets))
            if selected := [visit for visit in visits if visit.dataset in datasets]:
                served = [person for own in datasets for person in people[own]]
                found.append((read_table(path, settings), selected, served, False))
        for path, selected in () if settings.participants_tsv else _sessions_tables(visits):
            served = people[selected[0].dataset] if path.name == "sessions.tsv" else []
            found.append((read_table(path, settings), selected, served, True))
        for field in ["sex"] if any(dataset.name for dataset in people) else ["site", "sex"]:
            add_stand_ins([table for table, *_ in found], field)
        for entry in found:
            self._add(*entry)

    def _add(self, table: Table, visits: list[Visit], served: list[Visit], overrides: bool) -> None:
        """``served`` has everyone whom the table may describe; it is empty for one person's."""
        people = dict.fromkeys(table.cells.index, visits)
        if served:
            shared = bool(self.settings.participants_tsv)
            people, strangers = people_by_line(table, visits, served, shared=shared)
            self.not_on_disk += [] if overrides else strangers
        rows = visits_by_line(table, people, overrides=overrides)
        self.tables.append((table, {visit.dataset for visit in visits}))
        self.listed.update(visit.participant_id for own in rows.values() for visit in own)
        for field, column in table.columns.items():
            cells = table.cells[column].to_dict()
            levels = read_levels(table.path, column) if field in ("label", "sex") else {}
            # A family is often entered once, and that may be for a visit that is not selected.
            for line, own in (people if field == "family" else rows).items():
                meaning = levels.get(words(cells[line]), "") if levels else ""
                said = Statement(cells[line], meaning, f"line {line} of {table.path}", overrides)
                for visit in own:
                    self._said[field, visit].append(said)
        if table.others:
            lines = [line for line, own in rows.items() for _ in own]
            numbers = [self._numbers[visit] for own in rows.values() for visit in own]
            self._others[overrides].append(table.cells.loc[lines, table.others].set_axis(numbers))

    def others(self) -> pd.DataFrame:
        """The columns that are no field, as text: NaN where a visit has no value, or several."""
        agreed = pd.DataFrame(index=range(len(self.visits)))
        for parts in filter(None, (self._others[True], self._others[False])):
            cells = pd.concat(parts).astype(object)
            missing = [
                cell for cell in set(cells.to_numpy().flat) if str(cell).casefold() in UNKNOWN
            ]
            by_visit = cells.mask(cells.isin(missing)).groupby(level=0)
            agreed = agreed.combine_first(by_visit.first().where(by_visit.nunique() == 1))
        return agreed

    def where(self, field: str) -> str:
        """The field's tables and columns, for a message."""
        return listing((f'{t.path}: column "{t.columns[field]}"' for t in self.having(field)), 2)

    def having(self, field: str) -> list[Table]:
        return [table for table, _ in self.tables if field in table.columns]

    def datasets_with(self, field: str) -> set[Dataset]:
        return {one for table, served in self.tables if field in table.columns for one in served}

    def values(self, field: str, parse: Callable[[str, str], Hashable]) -> list[Any]:
        """Each visit's value, or None. ``parse`` takes a cell and its meaning."""
        return [self._agreed(field, visit, parse) for visit in self.visits]

    def _agreed(self, field: str, visit: Visit, parse: Callable[[str, str], Hashable]) -> Any:
        said = self._said[field, visit]
        explained = {one.cell for one in said if one.meaning}  # A copy needs no Levels of its own.
        missing = EMPTY if field == "site" else UNKNOWN  # NA can be a site.
        said = [
            one
            for one in said
            if (one.meaning or one.cell not in explained)
            and (one.meaning or one.cell).casefold() not in missing
            and one.cell.casefold() not in EMPTY
        ]
        said = [one for one in said if one.overrides] or said
        values = {value: one for one in said if (value := parse(*one[:2])) is not None}
        if len(values) > 1:
            told = (f'"{c}"{m and f" ({m})"} on {place}' for c, m, place, _ in values.values())
            raise DataError(
                f"The {field} of {visit.participant_id} is {' but '.join(told)}. Correct or delete "
                "one of them. Rows for different visits need a session_id column, and different "
                "people need different ids."
            )
        return next(iter(values), None)


def folders(dataset: Dataset) -> list[Path]:
    """Where a dataset's tables may be, the nearest first."""
    root = dataset.root.resolve()
    # The folder as it was named counts too: derivatives/ is often a link to another disk.
    raw = [
        next((part.parent for part in (path, *path.parents) if part.name == "derivatives"), root)
        for path in (Path(os.path.normpath(dataset.root.absolute())), root)
    ]
    return list(dict.fromkeys(folder.resolve() for folder in (root, dataset.given, *raw)))


def _participants_tables(
    datasets: list[Dataset], settings: PhenotypeSettings
) -> dict[Path, list[Dataset]]:
    if settings.participants_tsv:
        return {settings.participants_tsv.expanduser(): datasets}
    tables = defaultdict(list)
    for dataset in datasets:
        for path in filter(os.path.lexists, (f / "participants.tsv" for f in folders(dataset))):
            tables[path].append(dataset)
    return tables


def _sessions_tables(visits: Sequence[Visit]) -> Iterator[tuple[Path, list[Visit]]]:
    tables = defaultdict(list)
    places = {dataset: folders(dataset) for dataset in {visit.dataset for visit in visits}}
    for visit in (visit for visit in visits if visit.session_id):
        for name in ("sessions.tsv", f"{visit.source_id}/{visit.source_id}_sessions.tsv"):
            for folder in places[visit.dataset]:
                tables[folder / name, visit.dataset].append(visit)
    return ((path, own) for (path, _), own in tables.items() if path.is_file())
