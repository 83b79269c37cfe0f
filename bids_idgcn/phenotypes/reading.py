"""Diagnosis, site, family and confounds of each visit, from a study's tables."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bids_idgcn.core.errors import DataError, MissingInputError, listing
from bids_idgcn.core.records import Classes, Dataset, Visit
from bids_idgcn.core.settings import PhenotypeSettings
from bids_idgcn.phenotypes.columns import Sheet, Site, chosen_columns, read_sheet
from bids_idgcn.phenotypes.diagnosis_words import words
from bids_idgcn.phenotypes.labels import model_labels, study_labels
from bids_idgcn.phenotypes.rows import Rows, people_by_line, visits_by_line

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Phenotypes:
    """What the tables say about some visits.

    Attributes
    ----------
    table : DataFrame
        One row for each visit, in order: ``participant_id``, ``session_id``, ``site``, ``family``,
        ``label`` (1, 0 or NaN), ``age``, ``sex`` (1 male, 0 female or NaN) and ``mean_fd``.
    classes : Classes or None
        None when nobody has a label.
    not_in_table, not_on_disk : tuple of str
        Participants who are only among the visits, and ids that are only in a participants table.
    """

    table: pd.DataFrame
    classes: Classes | None
    not_in_table: tuple[str, ...]
    not_on_disk: tuple[str, ...]


class _Entry(NamedTuple):
    value: Any
    sheet: Sheet
    line: int


@dataclass
class _Findings:
    """Entries by owner and field. The owner is a visit or, for the family, a participant id."""

    sheets: list[Sheet] = field(default_factory=list)
    entries: dict[tuple[Visit | str, str], _Entry] = field(default_factory=dict)
    listed: set[str] = field(default_factory=set)
    with_families: set[Dataset] = field(default_factory=set)

    def add(
        self, sheet: Sheet, people: Rows, served: Iterable[Dataset], *, overrides: bool = False
    ) -> None:
        rows = visits_by_line(sheet, people, overrides=overrides)
        self.sheets.append(sheet)
        self.with_families.update(served if "family" in sheet.columns else ())
        self.listed.update(visit.participant_id for visits in rows.values() for visit in visits)
        for name in sheet.columns:
            for line, value in sheet.values(name, list(rows)).items():
                entry = _Entry(value, sheet, line)
                # A family is often entered once, and that may be for a visit that is not selected.
                for visit in (people if name == "family" else rows)[line]:
                    first = self.entries.setdefault(_key(visit, name), entry)
                    if first.value != value:
                        self.entries[_key(visit, name)] = _explained(visit, name, first, entry)

    def get(self, visit: Visit, name: str) -> Any:
        entry = self.entries.get(_key(visit, name))
        return entry.value if entry else None

    def having(self, name: str) -> list[Sheet]:
        return [sheet for sheet in self.sheets if name in sheet.columns]


def read_phenotypes(
    visits: Sequence[Visit],
    settings: PhenotypeSettings,
    *,
    everyone: Sequence[Visit] = (),
    classes: Classes | None = None,
    need_labels: bool = True,
) -> Phenotypes:
    """Look ``visits`` up in the study's tables.

    ``everyone`` has the participants on disk, selected or not. With a saved model's ``classes``,
    only people of those classes get a label. Without ``need_labels``, the tables, the label column
    or one class may be missing.
    """
    found, tables, not_on_disk = _look_up(visits, everyone, settings)
    _check_columns(found, visits, settings, need_labels)
    if settings.family_column:
        _check_families(found, visits, settings.family_column)
    labels, classes = _labels(found, visits, settings, classes, need_labels)
    table = pd.DataFrame(
        {
            "participant_id": [visit.participant_id for visit in visits],
            "session_id": pd.Series([visit.session_id for visit in visits], dtype=object),
            "site": _sites(found, visits, tables),
            "family": _families(found, visits, tables),
            "label": np.array(labels, dtype=float),
            **{
                name: np.array([found.get(visit, name) for visit in visits], dtype=float)
                for name in ("age", "sex", "mean_fd")
            },
        }
    )
    not_in_table = sorted({visit.participant_id for visit in visits} - found.listed)
    return Phenotypes(table, classes, tuple(not_in_table), tuple(dict.fromkeys(not_on_disk)))


def read_families(
    visits: Sequence[Visit], settings: PhenotypeSettings, everyone: Sequence[Visit]
) -> list[str]:
    """Each visit's family alone, whatever the diagnoses are."""
    found, tables, _ = _look_up(visits, everyone, settings)
    return _families(found, visits, tables)


def _look_up(
    visits: Sequence[Visit], everyone: Sequence[Visit], settings: PhenotypeSettings
) -> tuple[_Findings, dict[Path, list[Visit]], list[str]]:
    """The findings, whom each table may describe, and the ids that match none of the visits."""
    everyone = [*everyone, *visits]
    tables = _participants_tables(everyone, settings)
    found, not_on_disk = _Findings(), []
    for path, served in tables.items():
        datasets = _by_dataset(served)
        if selected := [visit for visit in visits if visit.dataset in datasets]:
            sheet, own = read_sheet(path, settings), settings.participants_tsv is None
            people, others = people_by_line(sheet, selected, served, own=own)
            found.add(sheet, people, datasets)
            not_on_disk += others
    if settings.participants_tsv is None:
        _override_by_sessions(found, visits, everyone, settings)
    return found, tables, not_on_disk


def _key(visit: Visit, name: str) -> tuple[Visit | str, str]:
    return visit.participant_id if name == "family" else visit, name


def _folders(dataset: Dataset) -> list[Path]:
    """Where a dataset's tables may be, the nearest first."""
    root = dataset.root.resolve()
    # The folder as it was named counts too: derivatives/ is often a link to another disk.
    raw = [
        next((part.parent for part in (path, *path.parents) if part.name == "derivatives"), root)
        for path in (Path(os.path.normpath(dataset.root.absolute())), root)
    ]
    return list(dict.fromkeys(folder.resolve() for folder in (root, dataset.given, *raw)))


def _by_dataset(visits: Iterable[Visit]) -> dict[Dataset, list[Visit]]:
    groups = defaultdict(list)
    for visit in visits:
        groups[visit.dataset].append(visit)
    return groups


def _participants_tables(
    visits: Sequence[Visit], settings: PhenotypeSettings
) -> dict[Path, list[Visit]]:
    """Each table, and the visits that it may describe."""
    if settings.participants_tsv:
        return {settings.participants_tsv.expanduser(): list(visits)}
    tables: dict[Path, list[Visit]] = defaultdict(list)
    for dataset, own in _by_dataset(visits).items():
        for folder in _folders(dataset):
            if os.path.lexists(path := folder / "participants.tsv"):
                tables[path] += own
    return dict(tables)


def _override_by_sessions(
    found: _Findings,
    visits: Sequence[Visit],
    everyone: Sequence[Visit],
    settings: PhenotypeSettings,
) -> None:
    later = _Findings()
    for dataset, own in _by_dataset(visit for visit in visits if visit.session_id).items():
        people = defaultdict(list)
        for visit in own:
            people[visit.source_id].append(visit)
        for folder in _folders(dataset):
            if (path := folder / "sessions.tsv").is_file():
                sheet = _sessions_sheet(path, settings)
                rows = people_by_line(sheet, own, _by_dataset(everyone)[dataset], own=True)[0]
                later.add(sheet, rows, [dataset], overrides=True)
            for name, theirs in people.items():
                if (path := folder / name / f"{name}_sessions.tsv").is_file():
                    sheet = _sessions_sheet(path, settings)
                    later.add(
                        sheet, dict.fromkeys(sheet.table.index, theirs), [dataset], overrides=True
                    )
    found.sheets += later.sheets
    found.entries |= later.entries
    found.listed |= later.listed
    found.with_families |= later.with_families


def _sessions_sheet(path: Path, settings: PhenotypeSettings) -> Sheet:
    sheet = read_sheet(path, settings)
    if sheet.columns and not sheet.session_column:
        raise DataError(f"{path} does not say which row is which visit. Add a session_id column.")
    return sheet


def _explained(visit: Visit, name: str, *entries: _Entry) -> _Entry:
    """Of two entries that differ, the one with ``Levels``, if the other is a bare copy of it."""
    cells, meanings = zip(*(sheet.says(name, line) for _, sheet, line in entries), strict=True)
    if words(cells[0]) == words(cells[1]) and meanings.count("") == 1:
        return entries[1 - meanings.index("")]
    said = " but ".join(
        f'"{cell}"{meaning and f" ({meaning})"} on line {entry.line} of {entry.sheet.path}'
        for cell, meaning, entry in zip(cells, meanings, entries, strict=True)
    )
    raise DataError(
        f"The {name} of {visit.participant_id} is {said}. Correct or delete one of them. Rows for "
        "different visits need a session_id column, and different people need different ids."
    )


def _check_columns(
    found: _Findings, visits: Sequence[Visit], settings: PhenotypeSettings, need_labels: bool
) -> None:
    chosen = chosen_columns(settings)
    if not found.sheets and (need_labels or chosen):
        folders = [folder for dataset in _by_dataset(visits) for folder in _folders(dataset)]
        raise MissingInputError(
            f"Found no participants.tsv in {listing(folders)}. Put a table with participant_id "
            "and diagnosis there, or name one with --participants-tsv."
        )
    for name in dict.fromkeys([*chosen, *["label"] * need_labels]):
        if not found.having(name):
            sheet = found.sheets[0]
            wanted = f'column "{chosen[name]}"' if name in chosen else "diagnosis column"
            raise DataError(
                f"{sheet.path} has no {wanted}; its columns are "
                f"{listing(sheet.table.columns, 30)}. Choose one with --{name}-column."
            )
    for name in ("site", "family"):
        sheets = [sheet for sheet in found.having(name) if name in chosen and len(sheet.table)]
        if sheets and not any(any(sheet.table[sheet.columns[name]]) for sheet in sheets):
            raise DataError(
                f'{sheets[0].path}: column "{chosen[name]}" is blank. Fill it in, or leave out '
                f"--{name}-column. If it holds formulas, save the workbook from Excel once."
            )


def _check_families(found: _Findings, visits: Sequence[Visit], column: str) -> None:
    """A table that calls the column otherwise would put relatives on both sides of a split."""
    for visit in visits:
        label = found.entries.get(_key(visit, "label"))
        if label and visit.dataset not in found.with_families:
            raise DataError(
                f'{label.sheet.path} has no column "{column}", which --family-column names. Add it '
                "to each dataset's table, and leave it blank for those who have no relative there."
            )
    if alone := {visit.participant_id for visit in visits if not found.get(visit, "family")}:
        logger.info("No family id, so taken as unrelated: %s", listing(sorted(alone)))


def _labels(
    found: _Findings,
    visits: Sequence[Visit],
    settings: PhenotypeSettings,
    classes: Classes | None,
    need_labels: bool,
) -> tuple[list[float | None], Classes | None]:
    diagnoses = [found.get(visit, "label") for visit in visits]
    sheets = found.having("label")
    where = listing((f'{sheet.path}: column "{sheet.columns["label"]}"' for sheet in sheets), 2)
    labels: dict[Any, float] = {}
    if any(diagnoses) and classes:
        labels = model_labels(filter(None, diagnoses), settings, where, classes)
    elif any(diagnoses):
        labels, classes = study_labels(
            filter(None, diagnoses), settings, where, required=need_labels
        )
    if need_labels and not labels:
        on_disk = listing(dict.fromkeys(visit.participant_id for visit in visits), 3)
        raise DataError(
            f"{where} has no usable label for any participant on disk ({on_disk}). "
            "Check that its ids are those of the folders, and that the column is filled in."
        )
    return [labels.get(diagnosis) for diagnosis in diagnoses], classes if labels else None


def _sites(found: _Findings, visits: Sequence[Visit], tables: dict[Path, list[Visit]]) -> list[str]:
    sites: list[Site | None] = [found.get(visit, "site") for visit in visits]
    spellings = Counter(sorted((site.key, site.name) for site in sites if site))
    names = dict(spelling for spelling, _ in reversed(spellings.most_common()))  # the commonest
    with_sites = {visit.dataset for visit, site in zip(visits, sites, strict=True) if site}
    for sheet in found.having("site"):
        with_sites.update(visit.dataset for visit in tables.get(sheet.path, ()))
    siteless = [
        visit.participant_id
        for visit, site in zip(visits, sites, strict=True)
        if not (site or visit.dataset.name) and visit.dataset in with_sites
    ]
    if siteless:
        logger.warning('No site is given, so it is "unknown": %s', listing(dict.fromkeys(siteless)))
    return [
        names[site.key]
        if site
        else visit.dataset.name or ("unknown" if visit.dataset in with_sites else "all")
        for visit, site in zip(visits, sites, strict=True)
    ]


def _families(
    found: _Findings, visits: Sequence[Visit], tables: dict[Path, list[Visit]]
) -> list[str]:
    # Family ids are those of a table: two datasets have them in common only if they share one.
    everyone = chain(visits, *tables.values())
    scopes = {visit.dataset: visit.dataset.name or "" for visit in everyone}
    for served in tables.values():
        sharing = _by_dataset(served)
        scopes |= dict.fromkeys(sharing, min(scopes[dataset] for dataset in sharing))
    return [
        f"family:{scopes[visit.dataset]}:{family}"
        if (family := found.get(visit, "family"))
        else visit.participant_id
        for visit in visits
    ]
