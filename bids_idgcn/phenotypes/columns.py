"""Which column of a table holds what, and what its sidecar says that the codes mean."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import pandas as pd

from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.settings import PhenotypeSettings
from bids_idgcn.phenotypes.diagnosis_words import words
from bids_idgcn.phenotypes.places import Place
from bids_idgcn.phenotypes.spreadsheets import clean, columns_named, read_spreadsheet

_FAMILIES = (
    "family fam rel_family twin_family pedigree kinship kindred sibship household pair twin_pair "
    "sib_pair sibling_pair"
)
_NUMBERS = "id identifier code number num no nr"
# In order of preference.
USUAL_NAMES = {
    "id": "participant_id participant_label participant bids_id subject_id sub_id subj_id subject "
    "sub subj id",
    "label": "diagnosis dx dx_group diag diagnosis_group diagnostic_group group research_group "
    "subject_group participant_group label",
    "session": "session_id session ses_id ses",
    "site": "site site_id site_name scan_site study_site center centre",
    "family": "family fam fid pedigree sibship twin_pair "
    + " ".join(map("_".join, product(_FAMILIES.split(), _NUMBERS.split()))),
    "age": "age age_at_scan age_years age_in_years age_yrs age_y scan_age",
    "sex": "sex gender",
    "mean_fd": "mean_fd func_mean_fd fd_mean mean_framewise_displacement mean_fd_mm",
}
ID_COLUMNS = USUAL_NAMES["id"].split()
EMPTY = {"", "n/a", "#n/a", "nan", "<na>", "null", "-", "--", "–", "—", ".", "?", "-9999"}
UNKNOWN = EMPTY | {"na", "n.a.", "unknown", "missing", "-999"}

# A column is a confound when its name has one of these words, and otherwise only harmless ones.
# So "MRI scanner" and "age_months" are, and "age_at_diagnosis" is not.
CONFOUND_WORDS = {
    "site": "site sites center centre institution institute hospital clinic location scanner",
    "sex": "sex gender male female geschlecht sexe sexo",
    "equipment": "manufacturer manufacturers vendor coil protocol sequence batch tesla strength "
    "software device machine eye eyes",
    "measure": "age fd motion",
}
HARMLESS_WORDS = (
    "table id name code type model number no serial version status open mri mr fmri scan scanning "
    "imaging acquisition collection recruitment study data participant subject child biological "
    "assigned birth at in of is m f head magnetic field interview baseline visit years months "
    "weeks days group range band bin mean"
)


@dataclass(frozen=True, eq=False)
class Table:
    """A table's cells, and the column of each field that it has."""

    place: Place
    cells: pd.DataFrame
    columns: dict[str, str]

    @property
    def path(self) -> Path:
        return self.place.path

    @property
    def others(self) -> list[str]:
        return [name for name in self.cells if name not in self.columns.values()]

    def levels(self, field: str) -> dict[tuple[str, ...], str]:
        """What the JSON sidecar says that the codes of the diagnosis or the sex mean."""
        path, column = self.path.with_suffix(".json"), self.columns[field]
        if field not in ("label", "sex") or not path.is_file():
            return {}
        try:
            sidecar = json.loads(path.read_bytes())
            entries = (sidecar[name] for name in columns_named(sidecar.keys(), [column]))
            return {
                words(code): clean(
                    str(text.get("Description", "") if isinstance(text, dict) else text)
                )
                for entry in entries
                if isinstance(entry, dict)
                for code, text in entry.get("Levels", {}).items()
            }
        except (OSError, ValueError, AttributeError) as error:
            raise DataError(
                f"Cannot read {path} ({error}). It must be JSON such as "
                f'{{"{column}": {{"Levels": {{"1": "what 1 means"}}}}}}.'
            ) from error


def chosen_columns(settings: PhenotypeSettings) -> dict[str, str]:
    """The columns that options name, by field."""
    fields = ("id", "label", "site", "family")
    return {field: name for field in fields if (name := getattr(settings, f"{field}_column"))}


def read_table(place: Place, settings: PhenotypeSettings) -> Table:
    """The ids get their column here only from an option: otherwise the folders decide it."""
    chosen = chosen_columns(settings)
    usual = {field: names.split() for field, names in USUAL_NAMES.items()}
    wanted = usual | {field: [name] for field, name in chosen.items()}
    cells = read_spreadsheet(place.path, *(wanted | {"id": wanted["id"] + usual["id"]}).values())
    free = [name for name in cells if not columns_named([name], chosen.values())]
    found = {field: columns_named(free, usual[field]) for field in usual if field != "id"}
    if not found["family"]:  # Missing this column would go unnoticed.
        found["family"] = [name for name in free if columns_named([_plain(name)], usual["family"])]
    for field, name in chosen.items():
        found[field] = [name] if name in cells else columns_named(cells, [name])
    for field, names in found.items():
        if len(names) > 1 and not _interchangeable(field, cells[names]):
            raise DataError(
                f"{place.path}: the {field} could be in any of the columns {listing(names)}. "
                f"Choose one with --{field}-column."
            )
    return Table(place, cells, {field: names[0] for field, names in found.items() if names})


def add_stand_ins(tables: Sequence[Table], field: str) -> None:
    """If no table has the site or sex by a usual name, take a column such as ``scanner``."""
    if any(field in table.columns for table in tables):
        return
    names = [n for t in tables for n in t.others if is_about(n, field) and any(t.cells[n])]
    for table in tables:
        table.columns.update((field, name) for name in columns_named(table.others, names[:1]))


def is_about(name: str, *kinds: str) -> bool:
    """Whether a column's name, apart from what is in brackets, says that it is of these kinds."""
    parts = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", _plain(name))
    telling = set(map(str.lower, parts)).difference(HARMLESS_WORDS.split())
    own = {word for kind in kinds for word in CONFOUND_WORDS[kind].split()}
    return bool(telling) and telling <= own


def further_confounds(columns: Iterable[str]) -> list[str]:
    """Those of a cohort's columns that came from a table and are confounds by their names."""
    return [name for name in columns if name not in USUAL_NAMES and is_about(name, *CONFOUND_WORDS)]


def _plain(name: str) -> str:
    return re.sub(r"[(\[].*", "", name)


def _interchangeable(field: str, candidates: pd.DataFrame) -> bool:
    if field in ("site", "family"):  # such as site and site_id, if they group people alike
        return bool((candidates.nunique() == len(candidates.drop_duplicates())).all())
    return field not in ("id", "label")
