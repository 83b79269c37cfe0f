"""Which column of a table holds what, and what its sidecar says that the codes mean."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.settings import PhenotypeSettings
from bids_idgcn.phenotypes.diagnosis_words import words
from bids_idgcn.phenotypes.spreadsheets import columns_named, read_spreadsheet

# In order of preference. A family column is never assumed.
USUAL_NAMES = {
    "id": "participant_id participant_label participant bids_id subject_id sub_id subj_id subject "
    "sub subj id",
    "label": "diagnosis dx dx_group diag diagnosis_group diagnostic_group group research_group "
    "subject_group participant_group label",
    "session": "session_id session ses_id ses",
    "site": "site site_id site_name scan_site study_site center centre",
    "family": "",
    "age": "age age_at_scan age_years age_in_years scan_age",
    "sex": "sex gender",
    "mean_fd": "mean_fd func_mean_fd fd_mean mean_framewise_displacement",
}
ID_COLUMNS = USUAL_NAMES["id"].split()
EMPTY = {"", "n/a", "#n/a", "nan", "<na>", "null", "-", "--", "–", "—", ".", "?", "-9999"}
UNKNOWN = EMPTY | {"na", "n.a.", "unknown", "missing", "-999"}


@dataclass(frozen=True)
class Table:
    """A table's cells, the column of each field that it has, and the ``Levels`` of its codes."""

    path: Path
    cells: pd.DataFrame
    columns: Mapping[str, str]
    levels: Mapping[str, Mapping[tuple[str, ...], str]]


def chosen_columns(settings: PhenotypeSettings) -> dict[str, str]:
    """The columns that options name, by field."""
    chosen = {field: getattr(settings, f"{field}_column") for field in ("label", "site", "family")}
    return {field: name for field, name in chosen.items() if name}


def read_table(path: Path, settings: PhenotypeSettings) -> Table:
    chosen = chosen_columns(settings)
    usual = {field: names.split() for field, names in USUAL_NAMES.items()}
    wanted = usual | {field: [name] for field, name in chosen.items()}
    cells = read_spreadsheet(path, *wanted.values())
    taken, columns = columns_named(cells, chosen.values()), {}
    for field in list(wanted)[1:]:  # The id column is the one that fits the folders.
        names = columns_named(cells, wanted[field])
        if field not in chosen:
            names = [name for name in names if name not in taken]
        elif chosen[field] in names:
            names = [chosen[field]]
        if len(names) > 1 and not _interchangeable(field, cells[names]):
            raise DataError(
                f"{path}: the {field} could be in any of the columns {listing(names)}. "
                f"Choose one with --{field}-column."
            )
        if names:
            columns[field] = names[0]
    coded = columns.keys() & {"label", "sex"}
    return Table(path, cells, columns, {field: _levels(path, columns[field]) for field in coded})


def _interchangeable(field: str, candidates: pd.DataFrame) -> bool:
    if field == "site":  # such as site and site_id, if they group the participants alike
        return bool((candidates.nunique() == len(candidates.drop_duplicates())).all())
    return field not in ("label", "family")


def _levels(table: Path, column: str) -> dict[tuple[str, ...], str]:
    path = table.with_suffix(".json")
    try:
        sidecar = json.loads(path.read_bytes()) if path.is_file() else {}
        entries = (sidecar[name] for name in columns_named(sidecar.keys(), [column]))
        return {
            words(code): str(
                text.get("Description", "") if isinstance(text, dict) else text
            ).strip()
            for entry in entries
            if isinstance(entry, dict)
            for code, text in entry.get("Levels", {}).items()
        }
    except (OSError, ValueError, AttributeError) as error:
        raise DataError(
            f"Cannot read {path} ({error}). It must be JSON such as "
            f'{{"{column}": {{"Levels": {{"1": "what 1 means"}}}}}}.'
        ) from error
