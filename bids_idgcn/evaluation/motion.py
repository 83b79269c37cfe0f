"""How much of a score is head motion: its trend within each class, and matched pairs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.spatial import KDTree
from scipy.special import ndtri

from bids_idgcn.connectivity.edges import ratio
from bids_idgcn.core.records import Array
from bids_idgcn.core.results import HIGH_MOTION

MATCHED_YEARS = 3.0
MATCHED_LOG_MOTION = 0.25
FEWEST_MATCHED = 5
_LEAST_MOTION = 1e-3


def numbers(samples: pd.DataFrame, name: str) -> Array:
    """A column as floats, with NaN for whatever is absent or is no number."""
    return pd.to_numeric(samples.reindex(columns=[name])[name], errors="coerce").to_numpy(float)


def log_motion(samples: pd.DataFrame) -> Array:
    return np.log(np.maximum(numbers(samples, "mean_fd"), _LEAST_MOTION))


def matched_pairs(samples: pd.DataFrame) -> Array:
    """(2, pairs): the rows of a case and a control of one site and sex, close in age and motion.

    Those whose age or sex is unknown match each other. Those without a motion figure match nobody.
    """
    strata = (
        samples.reindex(columns=["site", "sex"]).groupby(["site", "sex"], dropna=False).ngroup()
    )
    motion, age = log_motion(samples), numbers(samples, "age")
    stratum = 2 * strata.to_numpy() + np.isnan(age)
    points = np.column_stack(
        [2 * stratum, np.nan_to_num(age) / MATCHED_YEARS, motion / MATCHED_LOG_MOTION]
    )
    cases, controls = (
        np.flatnonzero((samples["label"].to_numpy() == label) & ~np.isnan(motion))
        for label in (1, 0)
    )
    close = KDTree(points[cases]).sparse_distance_matrix(
        KDTree(points[controls]), 1 + 1e-9, p=np.inf, output_type="ndarray"
    )
    return np.array([cases[close["i"]], controls[close["j"]]])


def matched_auc(pairs: Array, score: Array, weights: Array) -> Array:
    """The AUC over ``pairs`` for each column of ``weights``; NaN if few people have a match."""
    cases, controls = pairs
    if min(len(np.unique(cases)), len(np.unique(controls))) < FEWEST_MATCHED:
        return np.full(weights.shape[1], np.nan)

    def weighted(values: Array) -> Array:
        matrix = coo_array((values, (cases, controls)), shape=(len(score), len(score))).tocsr()
        return np.einsum("nw,nw->w", weights, matrix @ weights)

    right = (1 + np.sign(score[cases] - score[controls])) / 2
    return ratio(weighted(right), weighted(np.ones(len(cases))))


def motion_table(
    samples: pd.DataFrame, predictions: Mapping[str, pd.DataFrame]
) -> pd.DataFrame | None:
    """``Results.motion``. A person's visits and repeats are averaged first."""
    who = samples[["label", "participant_id", "family"]].assign(motion=numbers(samples, "mean_fd"))
    rows = []
    for method, own in predictions.items():
        outcomes = {name: own[name].to_numpy(float) for name in ("probability", "predicted")}
        visits = who.iloc[own["row"]].assign(**outcomes).dropna()
        people = visits.groupby(["label", "family", "participant_id"]).mean().reset_index()
        for label, part in people.groupby("label"):
            rows.append({"method": method, "label": int(label)} | _trend(part))
    return pd.DataFrame(rows) if rows else None


def _trend(people: pd.DataFrame) -> dict[str, Any]:
    """Spearman's ρ, with Fisher's interval for as many observations as there are families."""
    rho = low = high = np.nan
    ranks, families = people[["probability", "motion"]].rank(), people["family"].nunique()
    if families > 3 and ranks.nunique().min() > 1:
        rho = ranks["probability"].corr(ranks["motion"])
        margin = np.tanh(ndtri(0.975) * np.sqrt(1.06 / (families - 3)))
        low, high = ((rho + shift) / (1 + rho * shift) for shift in (-margin, margin))
    moved = people["motion"] > HIGH_MOTION
    return {
        "n": len(people),
        "rho": rho,
        "ci_low": low,
        "ci_high": high,
        "n_high": moved.sum(),
        "called_high": people["predicted"][moved].mean(),
        "called_low": people["predicted"][~moved].mean(),
    }
