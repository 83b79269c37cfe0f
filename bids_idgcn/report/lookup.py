"""Single facts read from the tables of an analysis, any of which may be absent."""

from collections import defaultdict
from functools import lru_cache
from math import nan
from typing import NamedTuple

import numpy as np
import pandas as pd

from bids_idgcn.core.records import Array, Classes
from bids_idgcn.core.results import FINDING_Q, MAIN, METHOD_NAMES, PACKAGED, AtlasMaps, Results
from bids_idgcn.report.text.wording import Estimate

CHANCE = 0.5
SIGNIFICANCE = 0.05
HANDFUL = 20  # up to this many new people, a table says more than a figure
# Small folds have few pairs, and inflate the calibration error.
_POOLED = ("within_site_auc", "matched_auc", "calibration_error")


class Group(NamedTuple):
    """``style`` names its colour, and ``values`` are sorted."""

    name: str
    style: str
    values: Array


def select(table: pd.DataFrame | None, **values: object) -> pd.DataFrame:
    """The rows that hold all these values."""
    if table is None or table.empty:
        return pd.DataFrame()
    for column, value in values.items():
        table = table[table[column].isin([value])]
    return table


def known(table: pd.DataFrame | None, column: str) -> pd.DataFrame:
    """The rows that have a value in this column."""
    return pd.DataFrame() if table is None or column not in table else table.dropna(subset=column)


class Scores:
    """A metrics table, by method, scope and metric. A single person has no score."""

    def __init__(self, metrics: pd.DataFrame | None, headline: str) -> None:
        self.headline = headline
        self.rows: dict[tuple[str, str, str], list[dict]] = defaultdict(list)
        for row in select(metrics).to_dict("records"):
            if row["n"] != 1:
                self.rows[row["method"], row["scope"], row["metric"]].append(row)

    def whole(self, metric: str, method: str = MAIN) -> Estimate:
        """In the headline's scope, or pooled where only that makes sense."""
        for scope in ("overall" if metric in _POOLED else self.headline, "overall"):
            for row in self.rows.get((method, scope, metric), ()):
                if (found := _estimate(row)).known:
                    return found
        return Estimate()

    def parts(self, scope: str, metric: str) -> dict[str, Estimate]:
        """ID-GCN's score in each site or subgroup."""
        column = "site" if scope == "site" else "subgroup"
        return {
            str(row[column]): _estimate(row) for row in self.rows.get((MAIN, scope, metric), ())
        }


@lru_cache(maxsize=1)
def scores(results: Results) -> Scores:
    return Scores(results.metrics, results.evaluation.scope)


def score(results: Results, metric: str, method: str = MAIN) -> Estimate:
    return scores(results).whole(metric, method)


def scored_methods(results: Results) -> list[str]:
    """ID-GCN, then the references, then the others."""
    found = {method for method, _, _ in scores(results).rows}
    return [method for method in METHOD_NAMES if method in found]


def difference(results: Results, method: str, metric: str = "auc") -> tuple[Estimate, float]:
    """ID-GCN minus another method, and the p-value of that."""
    rows = select(results.differences, method=method, metric=metric)
    if rows.empty:
        return Estimate(), nan
    *gap, p = rows[["difference", "ci_low", "ci_high", "p"]].to_numpy(float)[0]
    return Estimate(*gap), p


def split_half(maps: AtlasMaps, kind: str, labels: str) -> Estimate:
    """A map's mean correlation between disjoint halves, with its range over the splits."""
    rows = select(maps.stability, map=kind, labels=labels)
    if rows.empty:
        return Estimate()
    return Estimate(*rows[["r", "r_min", "r_max"]].astype(float).mean())


def scored_predictions(results: Results, method: str = MAIN) -> pd.DataFrame:
    """The predictions behind the metrics, with ``case`` and a ``weight`` of 1 for each person."""
    rows = select(results.predictions.get(method))
    if rows.empty:
        return rows
    rows = rows.dropna(subset=["label", "probability"])
    rows = rows[~flag(rows, "in_training")] if results.applied else rows.dropna(subset="fold")
    return rows.assign(
        case=rows["label"] == results.classes.positive,
        weight=1 / rows.groupby("participant_id")["site"].transform("size"),
    )


def new_predictions(results: Results) -> pd.DataFrame:
    """Predictions of the final model: everyone when it was applied, else the unlabelled."""
    rows = select(results.predictions.get(MAIN))
    return rows if results.applied or rows.empty else rows[rows["label"].isna()]


def flag(rows: pd.DataFrame, column: str) -> pd.Series:
    """A yes-or-no column; absent or missing is no."""
    if column not in rows:
        return pd.Series(False, index=rows.index)
    return rows[column].astype("boolean").fillna(False).astype(bool)


def people(rows: pd.DataFrame) -> int:
    return 0 if rows.empty else int(rows["participant_id"].nunique())


def by_group(values: pd.Series, labels: pd.Series, classes: Classes) -> list[Group]:
    """The cases, the controls and the unlabelled, if they have any value."""
    members = [
        (classes.positive, "case", labels == classes.positive),
        (classes.negative, "control", labels == classes.negative),
        ("the unlabelled", "unlabelled", labels.isna()),
    ]
    groups = [
        Group(name, style, np.sort(values[own].dropna().to_numpy(float)))
        for name, style, own in members
    ]
    return [group for group in groups if len(group.values)]


def analysed(results: Results) -> pd.DataFrame:
    """The samples that were trained on, or that an applied model judged."""
    samples = results.samples
    if not results.applied:
        return samples.dropna(subset="label")
    judged = known(results.predictions.get(MAIN), "probability")
    return samples[samples["participant_id"].isin(judged.get("participant_id", ()))]


def left_out(results: Results) -> pd.DataFrame:
    """The exclusions of participants of whom no visit was included."""
    excluded = results.exclusions
    return excluded[~excluded["participant_id"].isin(results.samples["participant_id"])]


def leading_edges(maps: AtlasMaps) -> pd.DataFrame:
    """The edges that differ between the groups and that the model relies on, by importance."""
    rows = known(maps.edges, "q")
    return rows if rows.empty else rows[(rows["q"] < FINDING_Q) & flag(rows, "top_10_percent")]


def prefix(results: Results, maps: AtlasMaps) -> str:
    """What the names of an atlas's figures, tables and sections begin with."""
    return "" if maps is results.maps[0] else f"atlas-{maps.atlas.name}_"


def suffix(results: Results, maps: AtlasMaps) -> str:
    """What their titles end with."""
    return f" ({maps.atlas.name})" if len(results.maps) > 1 else ""


def uses_packaged_model(results: Results) -> bool:
    """Whether it was applied, started from, or scored as a reference."""
    return PACKAGED in (results.model.packaged, results.model.started_from, *results.predictions)


def _estimate(row: dict) -> Estimate:
    return Estimate(row["value"], row["ci_low"], row["ci_high"])
