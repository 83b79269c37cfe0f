"""Diagnosis, site, family and confounds of each visit, from a study's tables.

It goes one way: find the tables (`places`), read each (`spreadsheets`), choose its columns
(`columns`), match its rows to visits (`rows`), find what the tables agree on (`statements`), read
the cells (`values`), choose people (`selection`) and assign labels (`labels`).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain

import numpy as np
import pandas as pd

from bids_idgcn.core.errors import DataError, MissingInputError, UsageError, listing
from bids_idgcn.core.records import Classes, Visit
from bids_idgcn.core.settings import PhenotypeSettings
from bids_idgcn.phenotypes import values
from bids_idgcn.phenotypes.columns import chosen_columns
from bids_idgcn.phenotypes.diagnosis_words import Diagnosis
from bids_idgcn.phenotypes.labels import WITHOUT_LABELS, model_labels, study_labels
from bids_idgcn.phenotypes.places import folders
from bids_idgcn.phenotypes.selection import Condition, column_for, reasons_left_out
from bids_idgcn.phenotypes.spreadsheets import columns_named
from bids_idgcn.phenotypes.statements import Statements

# What extraction adds to a cohort's samples.
HISTORY = ["band", "strategy", "pipeline", "dataset"]
MEASURED = ["usable_seconds", "repetition_time", "mean_fd", "coverage", *HISTORY]
RENAMED = {"id": "participant_id", "session": "session_id", "label": "diagnosis"}


@dataclass(frozen=True, eq=False)
class Phenotypes:
    """What the tables say about the visits that are kept.

    Attributes
    ----------
    table : DataFrame
        One row for each of ``visits``: ``participant_id``, ``session_id``, ``site``, ``family``,
        ``label`` (1, 0 or NaN), ``age``, ``sex`` (M, F, another code or NaN), ``mean_fd``,
        ``diagnosis`` (the label column as text), and the tables' other columns. Those with a name
        that a cohort's samples use have the prefix ``table_``.
    classes : Classes or None
        None when nobody has a label.
    left_out : DataFrame
        ``participant_id``, ``session_id``, ``site``, ``stage`` and ``reason`` of the other visits.
    not_in_table, not_on_disk : tuple of str
        Participants who are only among the visits, and ids that are only in a participants table.
    names : dict
        The column of ``table`` for each name that a user may give.
    """

    visits: list[Visit]
    table: pd.DataFrame
    classes: Classes | None
    left_out: pd.DataFrame
    not_in_table: tuple[str, ...]
    not_on_disk: tuple[str, ...]
    names: Mapping[str, str]

    @property
    def has_families(self) -> bool:
        return bool((self.table["family"] != self.table["participant_id"]).any())

    def covariates(self, names: Sequence[str]) -> tuple[str, ...]:
        """The columns of a cohort's samples that ``--covariates`` names."""
        known, columns = {**self.names, **{name: name for name in MEASURED}}, []
        for name in names:
            columns.append(column := column_for(known, name, "--covariates"))
            if column in ("diagnosis", "participant_id", "family"):
                raise UsageError(
                    f"--covariates {name}: that column holds the "
                    f"{column.replace('_', ' ')}, which cannot be a covariate. Leave it out."
                )
            if column not in MEASURED:
                _check_covariate(name, self.table[column].dropna())
        return tuple(dict.fromkeys(columns))


def read_phenotypes(
    visits: Sequence[Visit],
    settings: PhenotypeSettings,
    *,
    everyone: Sequence[Visit] = (),
    classes: Classes | None = None,
    need_labels: bool = True,
) -> Phenotypes:
    """Look ``visits`` up in the study's tables, and choose among them.

    ``everyone`` has the participants on disk, selected or not. With a saved model's ``classes``,
    only people of those classes get a label. Without ``need_labels``, the tables, the label column
    or one class may be missing.
    """
    conditions = [Condition.parse(text) for text in settings.where]
    said = Statements(visits, everyone, settings)
    for field, name in chosen_columns(settings).items():
        _check_chosen_column(said, field, name)
    if need_labels:
        _check_label_column(said)
    table, names = _described(said)
    reason = reasons_left_out(conditions, table, names, strict=need_labels)
    diagnoses = table["diagnosis"][reason == ""].dropna()
    where = said.where("label")
    if need_labels and diagnoses.empty:
        raise DataError(
            f"{where} has no usable label for any participant on disk "
            f"({listing(table['participant_id'].unique(), 3)}). Check that its ids are those of "
            f"the folders, and that the column is filled in. {WITHOUT_LABELS}"
        )
    if classes:  # A saved model predicts those whom it cannot score.
        labels = model_labels(list(diagnoses), settings, where, classes)
    else:
        labels, classes = study_labels(list(diagnoses), settings, where, required=need_labels)
        if labels:
            third = diagnoses[~diagnoses.isin(labels)]
            reason.update(third.map('The diagnosis "{}" is in neither class.'.format))
    table = table.assign(
        label=np.array([labels.get(value) for value in table["diagnosis"]], dtype=float),
        diagnosis=table["diagnosis"].map({value: str(value) for value in diagnoses}).astype("str"),
    )
    kept = table[reason == ""].reset_index(drop=True)
    left_out = table[["participant_id", "session_id", "site"]].assign(
        stage="selection", reason=reason
    )
    return Phenotypes(
        [visit for visit, why in zip(visits, reason, strict=True) if not why],
        kept,
        classes if labels else None,
        left_out[reason != ""].reset_index(drop=True),
        tuple(sorted(set(kept["participant_id"]) - said.listed())),
        said.strangers(),
        names,
    )


def read_families(
    visits: Sequence[Visit], settings: PhenotypeSettings, everyone: Sequence[Visit]
) -> list[str]:
    """Each visit's family alone, whatever the diagnoses are."""
    return values.families(Statements(visits, everyone, settings))


def _described(said: Statements) -> tuple[pd.DataFrame, dict[str, str]]:
    """A row for each visit, and the column of it that each of the tables' names stands for."""
    columns = {
        "participant_id": [visit.participant_id for visit in said.visits],
        "session_id": pd.Series([visit.session_id for visit in said.visits], dtype=object),
        "site": values.sites(said),
        "family": values.families(said),
        "sex": pd.Series(values.sexes(said), dtype="str"),
        "diagnosis": pd.Series(said.values("label", cache(Diagnosis.parse)), dtype=object),
    }
    texts = {}
    for field in ("age", "mean_fd"):
        columns[field], texts[field] = values.measures(said, field)
    names = {name: name for name in columns} | {"label": "diagnosis"}
    reserved = {*names, *MEASURED}
    for name, cells in said.others().items():
        names[name] = f"table_{name}" if name in reserved else name
        columns[names[name]] = values.typed(cells)
    for table in said.tables:
        names |= {name: RENAMED.get(field, field) for field, name in table.columns.items()}
    for field in (field for field in texts if texts[field]):
        columns[f"table_{field}"] = pd.Series(texts[field], dtype="str")
        names |= {name: f"table_{field}" for name in names if names[name] == field}
    return pd.DataFrame(columns), {name: name for name in columns} | names


def _check_covariate(name: str, cells: pd.Series) -> None:
    if cells.empty:
        raise UsageError(f"--covariates {name}: nobody has a value. Fill it in, or leave it out.")
    distinct = [] if cells.dtype == float else list(cells.unique())
    texts = [cell for cell in distinct if values.number(cell) is None]
    if texts and len(distinct) - len(texts) > max(10, len(texts)):
        raise UsageError(
            f"--covariates {name}: that column holds numbers, but also {listing(texts, 4)}. "
            "Write a number or n/a there."
        )


def _check_label_column(said: Statements) -> None:
    if not said.tables:
        datasets = dict.fromkeys(visit.dataset for visit in said.visits)
        raise MissingInputError(
            f"Found no participants.tsv in {listing(chain(*map(folders, datasets)))}. Put a table "
            "with participant_id and diagnosis there, or name one with --participants-tsv. "
            + WITHOUT_LABELS
        )
    if not said.having("label"):
        table = said.tables[0]
        raise DataError(
            f"{table.path} has no diagnosis column; its columns are {listing(table.cells, 30)}. "
            f"Choose one with --label-column. {WITHOUT_LABELS}"
        )


def _check_chosen_column(said: Statements, field: str, name: str) -> None:
    flag = f"--{field}-column"
    if not said.tables:
        raise MissingInputError(f"{flag} needs a table. Name one with --participants-tsv.")
    having = [table for table in said.having(field) if columns_named(table.cells, [name])]
    # A dataset that calls its family column otherwise would have relatives on both sides.
    needy = said.datasets_with("label") - said.datasets_with(field) if field == "family" else set()
    for table in said.tables:
        if not having or any(visit.dataset in needy for visit in table.place.visits):
            raise DataError(
                f'{table.path} has no column "{name}"; its columns are {listing(table.cells, 30)}. '
                f"Add it, or choose another with {flag}."
            )
    if field != "label" and not any(any(table.cells[table.columns[field]]) for table in having):
        raise DataError(
            f'{having[0].path}: column "{name}" is blank. Fill it in, or leave out {flag}. If it '
            "holds formulas, save the workbook from Excel once."
        )
