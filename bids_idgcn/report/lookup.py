"""Single facts read from the tables of an analysis, any of which may be absent."""

from math import nan

import numpy as np
import pandas as pd

from bids_idgcn.core.results import FINDING_Q, MAIN, METHOD_NAMES, PACKAGED, AtlasMaps, Results
from bids_idgcn.report.text.wording import Estimate

CHANCE = 0.5
SIGNIFICANCE = 0.05
HANDFUL = 20  # up to this many new people, a table says more than a figure
# Small folds have few pairs, and inflate the calibration error.
_POOLED = ("within_site_auc", "matched_auc", "calibration_error")


def select(table: pd.DataFrame | None, **values: object) -> pd.DataFrame:
    """The rows that hold all these values."""
    if table is None or table.empty:
        return pd.DataFrame()
    wanted = [
        (table[column] == value).to_numpy(bool, na_value=False) for column, value in values.items()
    ]
    return table[np.all(wanted, axis=0)] if wanted else table


def known(table: pd.DataFrame | None, column: str) -> pd.DataFrame:
    """The rows that have a value in this column."""
    return pd.DataFrame() if table is None or column not in table else table.dropna(subset=column)


def method_name(method: str) -> str:
    return METHOD_NAMES.get(method, method)


def scored_methods(results: Results) -> list[str]:
    """ID-GCN, then the references, then the others."""
    found = list(_of_several(select(results.metrics)).get("method", pd.Series()).unique())
    return [m for m in METHOD_NAMES if m in found] + [m for m in found if m not in METHOD_NAMES]


def score(results: Results, metric: str, method: str = MAIN) -> Estimate:
    return score_in(results.metrics, results.evaluation.scope, metric, method)


def score_in(metrics: pd.DataFrame | None, headline: str, metric: str, method: str) -> Estimate:
    """A metric in the headline's scope, or pooled where only that makes sense."""
    for scope in ("overall" if metric in _POOLED else headline, "overall"):
        found = _estimate(_of_several(select(metrics, scope=scope, metric=metric, method=method)))
        if found.known:
            return found
    return Estimate()


def site_scores(results: Results, metric: str) -> dict[str, Estimate]:
    return part_scores(results, "site", "site", metric)


def part_scores(results: Results, scope: str, column: str, metric: str) -> dict[str, Estimate]:
    """ID-GCN's score in each site or subgroup."""
    rows = _of_several(select(results.metrics, scope=scope, metric=metric, method=MAIN))
    if rows.empty:
        return {}
    values = rows[["value", "ci_low", "ci_high"]].to_numpy(float)
    return {str(name): Estimate(*own) for name, own in zip(rows[column], values, strict=True)}


def difference(results: Results, method: str, metric: str = "auc") -> tuple[Estimate, float]:
    """ID-GCN minus another method, and the p-value of that."""
    rows = select(results.differences, method=method, metric=metric)
    return _estimate(rows, "difference"), nan if rows.empty else float(rows["p"].mean())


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


def _of_several(metrics: pd.DataFrame) -> pd.DataFrame:
    """One person is right or wrong, and has no score."""
    return metrics if metrics.empty else metrics[metrics["n"] != 1]


def _estimate(rows: pd.DataFrame, column: str = "value") -> Estimate:
    if rows.empty:
        return Estimate()
    return Estimate(*(rows[name].astype(float).iloc[0] for name in (column, "ci_low", "ci_high")))
