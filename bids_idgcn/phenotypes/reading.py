"""Diagnosis, site, family and confounds of each visit, from a study's tables.

It goes one way: read each table (`spreadsheets`), choose its columns (`columns`), match its rows to
visits (`rows`), find what the tables agree on (`statements`), and assign labels (`labels`).
"""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from bids_idgcn.core.errors import DataError, MissingInputError, listing
from bids_idgcn.core.ids import loose_key, whole_number
from bids_idgcn.core.records import Classes, Visit
from bids_idgcn.core.settings import PhenotypeSettings
from bids_idgcn.phenotypes.columns import chosen_columns
from bids_idgcn.phenotypes.diagnosis_words import Diagnosis, spelling_key
from bids_idgcn.phenotypes.labels import model_labels, study_labels
from bids_idgcn.phenotypes.statements import Statements, folders

logger = logging.getLogger(__name__)

SEXES = dict.fromkeys(["m", "male", "man", "boy"], 1.0) | dict.fromkeys(
    ["f", "female", "woman", "girl"], 0.0
)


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
    said = Statements(visits, everyone, settings)
    _check_columns(said, need_labels)
    labels, classes = _labels(said, classes, need_labels)
    table = pd.DataFrame(
        {
            "participant_id": [visit.participant_id for visit in visits],
            "session_id": pd.Series([visit.session_id for visit in visits], dtype=object),
            "site": _sites(said),
            "family": _families(said),
            "label": np.array(labels, dtype=float),
            **{field: _measures(said, field) for field in ("age", "sex", "mean_fd")},
        }
    )
    not_in_table = sorted({visit.participant_id for visit in visits} - said.listed)
    return Phenotypes(table, classes, tuple(not_in_table), tuple(dict.fromkeys(said.not_on_disk)))


def read_families(
    visits: Sequence[Visit], settings: PhenotypeSettings, everyone: Sequence[Visit]
) -> list[str]:
    """Each visit's family alone, whatever the diagnoses are."""
    return _families(Statements(visits, everyone, settings))


def _check_columns(said: Statements, need_labels: bool) -> None:
    chosen = chosen_columns(said.settings)
    if not said.tables and (need_labels or chosen):
        places = (
            f for dataset in dict.fromkeys(v.dataset for v in said.visits) for f in folders(dataset)
        )
        raise MissingInputError(
            f"Found no participants.tsv in {listing(places)}. Put a table with participant_id "
            "and diagnosis there, or name one with --participants-tsv."
        )
    for field in dict.fromkeys([*chosen, *["label"] * need_labels]):
        # A dataset that calls its family column otherwise would have relatives on both sides.
        needy = said.datasets_with("label") - said.datasets_with(field) if field == "family" else ()
        tables = said.having(field)
        if lacking := [table for table, own in said.tables if not tables or own & set(needy)]:
            wanted = f'column "{chosen[field]}"' if field in chosen else "diagnosis column"
            raise DataError(
                f"{lacking[0].path} has no {wanted}; its columns are "
                f"{listing(lacking[0].cells.columns, 30)}. Add it, or choose one with "
                f"--{field}-column."
            )
        if field != "label" and not any(any(own.cells[own.columns[field]]) for own in tables):
            raise DataError(
                f'{tables[0].path}: column "{chosen[field]}" is blank. Fill it in, or leave out '
                f"--{field}-column. If it holds formulas, save the workbook from Excel once."
            )


def _labels(
    said: Statements, classes: Classes | None, need_labels: bool
) -> tuple[list[int | None], Classes | None]:
    diagnoses = said.values("label", cache(Diagnosis.parse))
    where, found = _where(said, "label"), list(filter(None, diagnoses))
    labels: dict[Diagnosis, int] = {}
    if found and classes:
        labels = model_labels(found, said.settings, where, classes)
    elif found:
        labels, classes = study_labels(found, said.settings, where, required=need_labels)
    elif need_labels:
        on_disk = listing(dict.fromkeys(visit.participant_id for visit in said.visits), 3)
        raise DataError(
            f"{where} has no usable label for any participant on disk ({on_disk}). "
            "Check that its ids are those of the folders, and that the column is filled in."
        )
    return [labels.get(diagnosis) for diagnosis in diagnoses], classes if labels else None


def _sites(said: Statements) -> list[str]:
    """Spellings of a site are one site, under the commonest of them."""
    spellings: Counter[tuple[str, str]] = Counter()

    def site(cell: str, _: str) -> str:
        spellings[spelling_key(cell), whole_number(cell)] += 1
        return spelling_key(cell)

    keys, with_sites = said.values("site", site), said.datasets_with("site")
    names = dict(sorted(sorted(spellings, reverse=True), key=spellings.__getitem__))
    sites = [
        names.get(key)
        or visit.dataset.name
        or ("unknown" if visit.dataset in with_sites else "all")
        for visit, key in zip(said.visits, keys, strict=True)
    ]
    unknown = (v.participant_id for v, s in zip(said.visits, sites, strict=True) if s == "unknown")
    if siteless := dict.fromkeys(unknown):
        logger.warning('No site is given, so it is "unknown": %s', listing(siteless))
    return sites


def _families(said: Statements) -> list[str]:
    # Family ids are those of a table: two datasets have them in common only if they share one.
    families = said.values("family", lambda cell, _: loose_key(cell))
    return [
        f"family:{said.scopes[visit.dataset]}:{family}" if family else visit.participant_id
        for visit, family in zip(said.visits, families, strict=True)
    ]


def _measures(said: Statements, field: str) -> np.ndarray:
    unread = []

    @cache
    def measure(cell: str, meaning: str) -> float | None:
        sex = SEXES.get(meaning.casefold(), SEXES.get(cell.casefold()))
        if (value := sex if field == "sex" else _number(cell)) is None:
            unread.append(cell)
        return value

    values = np.array(said.values(field, measure), dtype=float)
    if unread:
        logger.warning("%s holds %s, taken as missing.", _where(said, field), listing(unread, 4))
    return values


def _number(cell: str) -> float | None:
    """A measure with a decimal point or comma, perhaps with its unit, or BIDS's capped 89+."""
    number = r"(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,2})?"
    match = re.fullmatch(rf"\+?({number}) ?(?:\+|y|yrs?|years?|mm)?", cell.casefold())
    return float(match[1].replace(",", ".")) if match else None


def _where(said: Statements, field: str) -> str:
    return listing((f'{t.path}: column "{t.columns[field]}"' for t in said.having(field)), 2)
