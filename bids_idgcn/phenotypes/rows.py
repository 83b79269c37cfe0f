"""Which row of a table is about which visit."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.ids import match_ids, spellings, whole_number
from bids_idgcn.core.records import Visit
from bids_idgcn.phenotypes.columns import EMPTY, ID_COLUMNS, Table
from bids_idgcn.phenotypes.spreadsheets import columns_named

logger = logging.getLogger(__name__)

Lines = dict[int, list[Visit]]  # by line number


class Rows(NamedTuple):
    """The selected visits of each line's person, those that it is about, and the ids of nobody."""

    people: Lines
    visits: Lines
    strangers: list[str]


def match_rows(table: Table, *, shared: bool) -> Rows:
    """A ``shared`` table is not a dataset's own."""
    if table.place.everyone:
        people, strangers = _people_by_line(table, shared)
    else:
        people, strangers = {line: list(table.place.visits) for line in table.cells.index}, []
    return Rows(people, _visits_by_line(table, people), [] if table.place.overrides else strangers)


def find_id_column(
    cells: pd.DataFrame, path: Path, match: Callable[[Collection[str]], dict[str, str]]
) -> str:
    """The column of ids: ``participant_id``, or else the usual name that fits most folders."""
    named, usual = columns_named(cells, ID_COLUMNS[:1]), columns_named(cells, ID_COLUMNS)
    if not usual:
        raise DataError(
            f"{path} has no column of participant ids; its header reads "
            f"{listing(map(repr, cells.columns))}. Choose it with --id-column, and separate "
            "columns with tabs, commas or semicolons."
        )
    if len(named) == 1:
        return named[0]
    filled = {name: own for name in cells if len(own := cells[name][~cells[name].isin(EMPTY)])}
    marked = [name for name, own in filled.items() if own.str.startswith("sub-").mean() > 0.5]
    candidates = named or [name for name in usual if name in marked] or usual
    fits = {
        name: set(cells[name].map(match(cells[name])).dropna().items())
        for name in candidates + marked
    }
    best = max(candidates, key=lambda name: len(fits[name]))
    rivals = [name for name in candidates if not fits[name] <= fits[best]]
    if _may_be_running(cells[best]):  # It fits sub-01, sub-02 ... whoever the rows are about.
        others = [name for name in fits if name in filled and name != best]
        rivals = [name for name in others if not fits[name] or not fits[name] <= fits[best]]
    if rivals:
        raise DataError(
            f"{path}: the ids could be in any of the columns {listing([best, *rivals])}, which do "
            "not agree on who is on which row. Choose one with --id-column."
        )
    return best


def _may_be_running(cells: Collection[str]) -> bool:
    numbers = [int(cell) for cell in map(whole_number, cells) if cell.isdecimal()]
    return 2 * len(numbers) > len(cells) and min(numbers) <= min(len(cells), 99)


def _people_by_line(table: Table, shared: bool) -> tuple[Lines, list[str]]:
    """Ids are matched against everyone, so a selection does not change whose row is whose."""
    everyone = table.place.everyone

    def match(cells: Collection[str]) -> dict[str, str]:
        own = {person.participant_id: person.source_id for person in everyone}
        in_full = _named_in_full(table.path, cells, everyone) if shared else {}
        return match_ids(cells, own | in_full, table.path)

    if "id" not in table.columns:
        # A family is often named after one of its members, and is no rival to the ids.
        others = table.cells.columns.difference(columns_named(table.cells, ID_COLUMNS))
        family = [name for name in others if name == table.columns.get("family")]
        table.columns["id"] = find_id_column(table.cells.drop(columns=family), table.path, match)
    cells = table.cells[table.columns["id"]]
    cells = cells[~cells.str.casefold().isin(EMPTY)]
    matches, people = match(cells), defaultdict(list)
    for visit in table.place.visits:
        people[visit.participant_id].append(visit)
    rows = {n: people[matches[cell]] for n, cell in cells.items() if matches.get(cell) in people}
    return rows, [cell for line, cell in cells.items() if line not in rows]


def _named_in_full(path: Path, cells: Collection[str], people: Sequence[Visit]) -> dict[str, str]:
    """Those who go by their ids in the output folder, because their own ids would be ambiguous.

    That is each further dataset that the table names so, or that shares an id with another.
    """
    added = [person for person in people if person.dataset.name]
    if not added:
        return {}
    named = set(match_ids(cells, [person.participant_id for person in people], path).values())
    prefixed = {person.dataset for person in added if person.participant_id in named}
    listed, owners = {spellings(cell)[-1] for cell in cells}, defaultdict(set)
    for person in (person for person in people if person.dataset not in prefixed):
        owners[spellings(person.source_id)[-1]].add(person.dataset)
    for person in added:
        key, folder = spellings(person.source_id)[-1], person.dataset.root / person.source_id
        shares = person.dataset not in prefixed and len(owners[key]) > 1
        # A folder with no run and no row, such as a phantom's, says nothing about the numbering.
        if shares and (key in listed or any(folder.glob("**/func/*"))):
            prefixed.add(person.dataset)
            logger.warning(
                "%s has no row for --dataset %s, which needs ids such as %s, because another "
                "dataset has a %s too.",
                *(path, person.dataset.name, person.participant_id, person.source_id),
            )
    return {p.participant_id: p.participant_id for p in added if p.dataset in prefixed}


def _visits_by_line(table: Table, people: Lines) -> Lines:
    """The visits that each line is about: all of its person's, unless it names a session.

    A line that misses its visit is an error in a table that overrides a diagnosis or a site,
    because the visit would keep the wrong one.
    """
    if "session" not in table.columns:
        if table.place.overrides and table.columns.keys() - {"id"}:
            raise DataError(
                f"{table.path} does not say which row is which visit. Add a session_id column."
            )
        return people
    rows, strays = dict(people), []
    for line, visits in people.items():
        cell, first = table.cells.at[line, table.columns["session"]], visits[0]
        sessions = [visit.session_id for visit in visits if visit.session_id]
        if sessions and str(cell).casefold() not in EMPTY:
            sessions += [p.name for p in (first.dataset.root / first.source_id).glob("ses-*/")]
            named = match_ids([str(cell)], sessions, table.path, "ses").values()
            rows[line] = [visit for visit in visits if visit.session_id in named]
            strays += [(line, cell, visit) for visit in visits if not named]
    described = {visit for visits in rows.values() for visit in visits}
    if missed := [
        f'line {line} has "{cell}", and {visit.participant_id} has {visit.session_id}'
        for line, cell, visit in strays
        if visit not in described
    ]:
        message = (
            f"{table.path} has rows for sessions that are not on disk, and none for some that "
            f"are: {listing(missed, 2)}. Name each session as its folder is named."
        )
        if table.place.overrides and {"label", "site"} & table.columns.keys():
            raise DataError(message)
        logger.warning("%s", message)
    return rows
