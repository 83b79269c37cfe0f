"""What all of a study's tables say about each visit, and the one value on which they agree."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.records import Dataset, Visit
from bids_idgcn.core.settings import PhenotypeSettings
from bids_idgcn.phenotypes.columns import EMPTY, UNKNOWN, Table, add_stand_ins, read_table
from bids_idgcn.phenotypes.diagnosis_words import words
from bids_idgcn.phenotypes.places import find_tables
from bids_idgcn.phenotypes.rows import match_rows

Parser = Callable[[str, str], Hashable]  # takes a cell and its meaning


class Statement(NamedTuple):
    """One cell. ``meaning`` is its entry under ``Levels``."""

    cell: str
    meaning: str
    line: int
    table: Table

    def __str__(self) -> str:
        meaning = f" ({self.meaning})" if self.meaning else ""
        return f'"{self.cell}"{meaning} on line {self.line} of {self.table.path}'


class Statements:
    """The cells that are about ``visits``. ``everyone`` has all on disk, selected or not."""

    def __init__(
        self, visits: Sequence[Visit], everyone: Sequence[Visit], settings: PhenotypeSettings
    ) -> None:
        self.visits, self.everyone, given = visits, [*everyone, *visits], settings.participants_tsv
        places = find_tables(visits, self.everyone, given)
        self.tables = [read_table(place, settings) for place in places]
        add_stand_ins(self.tables, "sex")
        if not any(visit.dataset.name for visit in self.everyone):  # Such a name is a site.
            add_stand_ins(self.tables, "site")
        self.rows = {table: match_rows(table, shared=bool(given)) for table in self.tables}

    def where(self, field: str) -> str:
        """The field's tables and columns, for a message."""
        return listing((f'{t.path}: column "{t.columns[field]}"' for t in self.having(field)), 2)

    def having(self, field: str) -> list[Table]:
        return [table for table in self.tables if field in table.columns]

    def datasets_with(self, field: str) -> set[Dataset]:
        return {visit.dataset for table in self.having(field) for visit in table.place.visits}

    def listed(self) -> set[str]:
        lines = (visits for rows in self.rows.values() for visits in rows.visits.values())
        return {visit.participant_id for visits in lines for visit in visits}

    def strangers(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for rows in self.rows.values() for name in rows.strangers))

    def values(self, field: str, parse: Parser) -> list[Any]:
        """Each visit's value, or None."""
        said = defaultdict(list)
        for table in self.having(field):
            cells, levels = table.cells[table.columns[field]].to_dict(), table.levels(field)
            # A family is often entered once, and that may be for a visit that is not selected.
            rows = self.rows[table].people if field == "family" else self.rows[table].visits
            for line, visits in rows.items():
                meaning = levels.get(words(cells[line]), "") if levels else ""
                for visit in visits:
                    said[visit].append(Statement(cells[line], meaning, line, table))
        return [_agreed(field, visit, said[visit], parse) for visit in self.visits]

    def others(self) -> pd.DataFrame:
        """The columns that are no field, as text: NaN where a visit has no value, or several."""
        numbers, parts = {visit: n for n, visit in enumerate(self.visits)}, defaultdict(list)
        for table in (table for table in self.tables if table.others):
            rows = self.rows[table].visits
            lines = [line for line, own in rows.items() for _ in own]
            index = [numbers[visit] for own in rows.values() for visit in own]
            parts[table.place.overrides].append(
                table.cells.loc[lines, table.others].set_axis(index)
            )
        agreed = pd.DataFrame(index=range(len(self.visits)))
        for overrides in sorted(parts, reverse=True):
            cells = pd.concat(parts[overrides]).astype(object)
            missing = [c for c in set(cells.to_numpy().flat) if str(c).casefold() in UNKNOWN]
            by_visit = cells.mask(cells.isin(missing)).groupby(level=0)
            agreed = agreed.combine_first(by_visit.first().where(by_visit.nunique() == 1))
        return agreed


def _agreed(field: str, visit: Visit, said: list[Statement], parse: Parser) -> Any:
    explained = {one.cell for one in said if one.meaning}  # A copy needs no Levels of its own.
    missing = EMPTY if field == "site" else UNKNOWN  # NA can be a site.
    said = [
        one
        for one in said
        if (one.meaning or one.cell not in explained)
        and (one.meaning or one.cell).casefold() not in missing
        and one.cell.casefold() not in EMPTY
    ]
    said = [one for one in said if one.table.place.overrides] or said
    values = {value: one for one in said if (value := parse(one.cell, one.meaning)) is not None}
    if len(values) > 1:
        raise DataError(
            f"The {field} of {visit.participant_id} is {' but '.join(map(str, values.values()))}. "
            "Correct or delete one of them. Rows for different visits need a session_id column, "
            "and different people need different ids."
        )
    return next(iter(values), None)
