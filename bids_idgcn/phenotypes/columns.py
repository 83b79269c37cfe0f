"""One phenotype table: which column is which, and what its cells say."""

import dataclasses
import json
import logging
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.settings import PhenotypeSettings
from bids_idgcn.phenotypes.diagnosis_words import Diagnosis, spelling_key, words
from bids_idgcn.phenotypes.identifiers import EMPTY, ID_COLUMNS, UNKNOWN, loose_key, whole_number
from bids_idgcn.phenotypes.spreadsheets import column_key, columns_named, read_spreadsheet

logger = logging.getLogger(__name__)

SESSION_COLUMNS = ("session_id", "session", "ses_id", "ses")
# In order of preference. A family column is never assumed.
USUAL_COLUMNS = {
    "label": (
        "diagnosis",
        "dx",
        "dx_group",
        "diag",
        "diagnosis_group",
        "diagnostic_group",
        "group",
        "research_group",
        "subject_group",
        "participant_group",
        "label",
    ),
    "site": ("site", "site_id", "site_name", "scan_site", "study_site", "center", "centre"),
    "family": (),
    "age": ("age", "age_at_scan", "age_years", "age_in_years", "scan_age"),
    "sex": ("sex", "gender"),
    "mean_fd": ("mean_fd", "func_mean_fd", "fd_mean", "mean_framewise_displacement"),
}
SEXES = dict.fromkeys(["m", "male", "man", "boy"], 1.0) | dict.fromkeys(
    ["f", "female", "woman", "girl"], 0.0
)


@dataclass(frozen=True)
class Sheet:
    """A table as it was read, with the column that holds each field that it has."""

    path: Path
    table: pd.DataFrame
    columns: Mapping[str, str]
    session_column: str | None

    @cached_property
    def levels(self) -> dict[str, dict[tuple[str, ...], str]]:
        """What the sidecar says that codes mean, by field."""
        coded = self.columns.keys() & {"label", "sex"}
        return {field: _levels(self.path, self.columns[field]) for field in coded}

    def says(self, field: str, line: int) -> tuple[str, str]:
        """A cell, and its entry under ``Levels`` if it has one."""
        cell = str(self.table.at[line, self.columns[field]])
        return cell, self.levels.get(field, {}).get(words(cell), "")

    def values(self, field: str, lines: Sequence[int]) -> dict[int, Hashable]:
        """The field's value on each of ``lines`` that has one."""
        column = self.columns[field]
        cells = self.table.loc[lines, column]
        missing = EMPTY if field == "site" else UNKNOWN  # NA can be a site
        levels = self.levels.get(field, {})
        parsed = {}
        for cell in cells.unique():
            description = levels.get(words(cell), "")
            if (description or cell).casefold() not in missing and cell.casefold() not in EMPTY:
                parsed[cell] = PARSERS[field](cell, description)
        if unread := [cell for cell, value in parsed.items() if value is None]:
            logger.warning(
                '%s: column "%s" holds %s, which is taken as missing. %s',
                *(self.path, column, listing(unread, 4)),
                "Write M and F, or give the codes' Levels in a JSON sidecar."
                if field == "sex"
                else "Write plain numbers.",
            )
        return {line: parsed[cell] for line, cell in cells.items() if parsed.get(cell) is not None}


@dataclass(frozen=True)
class Site:
    """A site's name, equal to the same name in another letter case or with other spacing."""

    key: str
    name: str = dataclasses.field(compare=False)


def chosen_columns(settings: PhenotypeSettings) -> dict[str, str]:
    """The columns that options name, by field."""
    chosen = {field: getattr(settings, f"{field}_column") for field in ("label", "site", "family")}
    return {field: name for field, name in chosen.items() if name}


def read_sheet(path: Path, settings: PhenotypeSettings) -> Sheet:
    chosen = chosen_columns(settings)
    wanted = USUAL_COLUMNS | {field: (name,) for field, name in chosen.items()}
    fields = [ID_COLUMNS, *wanted.values(), SESSION_COLUMNS]
    table = read_spreadsheet(path, *fields)
    columns = {}
    for field, names in wanted.items():
        candidates = columns_named(table, names)
        if field not in chosen:
            candidates = [name for name in candidates if name not in chosen.values()]
        elif chosen[field] in candidates:
            candidates = [chosen[field]]
        if len(candidates) > 1 and not _interchangeable(field, table[candidates]):
            raise DataError(
                f"{path}: the {field} could be in any of the columns {listing(candidates)}. "
                f"Choose one with --{field}-column."
            )
        if candidates:
            columns[field] = candidates[0]
    return Sheet(path, table, columns, next(iter(columns_named(table, SESSION_COLUMNS)), None))


def _interchangeable(field: str, candidates: pd.DataFrame) -> bool:
    if field == "site":  # such as site and site_id, if they group the participants alike
        return bool((candidates.nunique() == len(candidates.drop_duplicates())).all())
    return field not in ("label", "family")


def _levels(table: Path, column: str) -> dict[tuple[str, ...], str]:
    """What the table's JSON sidecar says that the column's codes mean."""
    path = table.with_suffix(".json")
    if not path.is_file():
        return {}
    try:
        entries = {column_key(name): entry for name, entry in json.loads(path.read_bytes()).items()}
        entry = entries.get(column_key(column))
        levels = entry.get("Levels", {}) if isinstance(entry, dict) else {}
        return {
            words(code): str(
                text.get("Description", "") if isinstance(text, dict) else text
            ).strip()
            for code, text in levels.items()
        }
    except (OSError, ValueError, AttributeError) as error:
        raise DataError(
            f"Cannot read {path} ({error}). It must be JSON such as "
            f'{{"{column}": {{"Levels": {{"1": "what 1 means"}}}}}}.'
        ) from error


def _sex(cell: str, description: str) -> float | None:
    return SEXES.get(description.casefold(), SEXES.get(cell.casefold()))


def _number(cell: str, _: str) -> float | None:
    """A measure with a decimal point or comma, perhaps with its unit, or BIDS's capped 89+."""
    number = r"(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,2})?"
    match = re.fullmatch(rf"\+?({number}) ?(?:\+|y|yrs?|years?|mm)?", cell.casefold())
    return float(match[1].replace(",", ".")) if match else None


PARSERS: dict[str, Callable[[str, str], Hashable]] = {
    "label": Diagnosis.parse,
    "site": lambda cell, _: Site(spelling_key(cell), whole_number(cell)),
    "family": lambda cell, _: loose_key(cell),
    "age": _number,
    "sex": _sex,
    "mean_fd": _number,
}
