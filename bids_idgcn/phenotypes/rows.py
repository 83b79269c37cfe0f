"""One phenotype table: which row is about which visit."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence

from bids_idgcn.bids.names import functional_folders, subfolders
from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.records import Visit
from bids_idgcn.phenotypes.columns import Sheet
from bids_idgcn.phenotypes.identifiers import EMPTY, ID_COLUMNS, id_column, loose_key, match_ids
from bids_idgcn.phenotypes.spreadsheets import columns_named

logger = logging.getLogger(__name__)

Rows = dict[int, list[Visit]]


def people_by_line(
    sheet: Sheet, visits: Sequence[Visit], everyone: Sequence[Visit], *, own: bool
) -> tuple[Rows, list[str]]:
    """All visits of each line's person, and the ids that match none of the ``visits``.

    Ids are matched against ``everyone`` whom the table may describe, so a selection does not change
    whose row is whose. A table that is not a dataset's ``own`` may also give ids as they are in
    the output folder.
    """
    in_dataset = {person.participant_id: person.source_id for person in everyone}
    in_output = {} if own else {name: name for name in in_dataset}
    # A family is often named after one of its members.
    family = {sheet.columns.get("family")}.difference(columns_named(sheet.table, ID_COLUMNS))
    table = sheet.table[[name for name in sheet.table.columns if name not in family]]
    cells = table[id_column(table, sheet.path, in_output, in_dataset)]
    cells = cells[~cells.str.casefold().isin(EMPTY)]
    if not own and any(person.dataset.name for person in everyone):
        in_dataset = _unmistakable(sheet, cells.tolist(), everyone)
    matches = match_ids(cells, sheet.path, in_output, in_dataset)
    people = defaultdict(list)
    for visit in visits:
        people[visit.participant_id].append(visit)
    matches = {cell: name for cell, name in matches.items() if name in people}
    rows = {line: people[matches[cell]] for line, cell in cells.items() if cell in matches}
    return rows, [cell for cell in cells if cell not in matches]


def _unmistakable(sheet: Sheet, cells: Sequence[str], people: Sequence[Visit]) -> dict[str, str]:
    """The ids in their own datasets that a shared table may go by.

    A row for sub-03 is about BIDS_DIR's, even one who is not on disk, if the table has the other
    dataset's people in full, or if both datasets number their people alike.
    """

    def key(name: str) -> str:
        return loose_key(name).removeprefix("sub")

    added = [person for person in people if person.dataset.name]
    main = {key(person.source_id) for person in people if not person.dataset.name}
    in_full = match_ids(cells, sheet.path, {p.participant_id: p.participant_id for p in people})
    named, listed = set(in_full.values()), set(map(key, cells))
    prefixed = {person.dataset for person in added if person.participant_id in named}
    for person in added:
        if person.dataset in prefixed or (own := key(person.source_id)) not in main:
            continue
        # A folder with no run and no row, such as a phantom's, says nothing about the numbering.
        if own in listed or any(functional_folders(person.dataset.root / person.source_id)):
            prefixed.add(person.dataset)
            logger.warning(
                "%s has no row for --dataset %s, which needs ids such as %s, because BIDS_DIR has "
                "a %s too.",
                *(sheet.path, person.dataset.name, person.participant_id, person.source_id),
            )
    return {p.participant_id: p.source_id for p in people if p.dataset not in prefixed}


def visits_by_line(sheet: Sheet, people: Rows, *, overrides: bool = False) -> Rows:
    """The visits that each line is about: all of its person's, unless it names a session.

    A line that misses its visit is an error in a table that ``overrides`` a diagnosis or a site,
    because the visit would keep the wrong one.
    """
    if not sheet.session_column:
        return people
    cells = sheet.table[sheet.session_column]
    rows = {line: _in_session(sheet, cells[line], visits) for line, visits in people.items()}
    described = {visit for visits in rows.values() for visit in visits}
    strays = [
        f'line {line} has "{cells[line]}", and {visit.participant_id} has {visit.session_id}'
        for line, visits in people.items()
        if not rows[line]
        for visit in visits
        if visit not in described and not _on_disk(sheet, cells[line], visit)
    ]
    if strays:
        message = (
            f"{sheet.path} has rows for sessions that are not on disk, and none for some that "
            f"are: {listing(strays, 2)}. Name each session as its folder is named."
        )
        if overrides and {"label", "site"} & sheet.columns.keys():
            raise DataError(message)
        logger.warning("%s", message)
    return rows


def _in_session(sheet: Sheet, cell: str, visits: list[Visit]) -> list[Visit]:
    sessions = [visit.session_id for visit in visits if visit.session_id]
    if not sessions or cell.casefold() in EMPTY:
        return visits
    named = _matching(sheet, cell, sessions).values()
    return [visit for visit in visits if visit.session_id in named]


def _on_disk(sheet: Sheet, cell: str, visit: Visit) -> bool:
    """Whether the person has such a session, selected or not."""
    return bool(_matching(sheet, cell, subfolders(visit.dataset.root / visit.source_id, "ses")))


def _matching(sheet: Sheet, cell: str, sessions: Sequence[str]) -> Mapping[str, str]:
    return match_ids([cell], sheet.path, {name: name for name in sessions}, entity="ses")
