"""The metrics table: scores overall, by fold and by site, with 95% intervals.

Predictions come as a table with ``row`` (in the samples), ``repeat``, ``fold``, ``probability``
and ``predicted``.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from bids_idgcn.core.records import Array
from bids_idgcn.core.results import MAIN
from bids_idgcn.evaluation.scores import scores, within_site_auc
from bids_idgcn.models.dealing import person_weights

RESAMPLES = 1000
HEADLINE_METRICS = ("auc", "balanced_accuracy")
COLUMNS = ("method", "scope", "repeat", "fold", "site", "n", "metric", "value", "ci_low", "ci_high")


class Estimate(NamedTuple):
    value: float
    ci_low: float = np.nan
    ci_high: float = np.nan
    p: float = np.nan


def metrics_table(
    samples: pd.DataFrame, predictions: Mapping[str, pd.DataFrame], seed: int
) -> pd.DataFrame:
    weights = _resampled_weights(samples, seed)
    table = pd.DataFrame(
        [
            {"method": method} | row
            for method, own in predictions.items()
            for row in _rows(samples, own, weights)
        ],
        columns=COLUMNS,
    )
    return table.astype({"repeat": "Int64", "fold": "Int64"})


def headline_scope(metrics: pd.DataFrame, cv: str) -> str:
    """The mean over folds, unless the folds are sites or some hold only one class."""
    by_fold = metrics.query("scope == 'fold' and metric == 'auc'")["value"]
    return "fold-mean" if cv == "kfold" and len(by_fold) and by_fold.notna().all() else "overall"


def point_scores(samples: pd.DataFrame, predictions: pd.DataFrame, scope: str) -> dict[str, float]:
    """The scores in the headline scope, without intervals."""
    weights = person_weights(samples["participant_id"])[None]
    groups = predictions.groupby(["repeat", "fold"] if scope == "fold-mean" else "repeat")
    each = pd.DataFrame([_score(samples, group, weights) for _, group in groups]).map(np.mean)
    return each.mean().to_dict()


def differences_table(metrics: pd.DataFrame) -> pd.DataFrame:
    """ID-GCN minus each other method, fold by fold."""
    folds = metrics.query("scope == 'fold'")
    values = folds.pivot(index=["repeat", "fold"], columns=["method", "metric"], values="value")
    count = folds.groupby("repeat")["fold"].nunique().mean()
    return pd.DataFrame(
        [
            (method, metric, *corrected_mean(values[MAIN, metric] - values[method, metric], count))
            for method in folds["method"].unique()
            for metric in HEADLINE_METRICS
            if method != MAIN
        ],
        columns=["method", "metric", "difference", "ci_low", "ci_high", "p"],
    )


def corrected_mean(by_fold: pd.Series, folds: float) -> Estimate:
    """The mean over folds, with Nadeau and Bengio's t, which allows for shared training data."""
    values = by_fold.dropna()
    mean, freedom = values.mean(), len(values) - 1
    if freedom < 1:
        return Estimate(mean)
    error = np.sqrt(values.var() * (1 / len(values) + 1 / (folds - 1)))
    margin = stdtrit(freedom, 0.975) * error
    p = 2 * stdtr(freedom, -abs(mean) / error) if error else float(mean == 0)
    return Estimate(mean, max(mean - margin, -1), min(mean + margin, 1), p)


def _resampled_weights(samples: pd.DataFrame, seed: int) -> Array:
    """The samples' own weights, then those of each bootstrap draw of whole families."""
    family, names = pd.factorize(samples["family"], sort=True)
    chances = np.full(len(names), 1 / len(names))
    draws = np.random.default_rng(seed).multinomial(len(names), chances, size=RESAMPLES)
    draws = np.vstack([np.ones(len(names)), draws])
    return draws[:, family] * person_weights(samples["participant_id"])


def _score(
    samples: pd.DataFrame, predictions: pd.DataFrame, weights: Array, by_site: bool = False
) -> dict[str, Array]:
    rows, probability = predictions["row"].to_numpy(), predictions["probability"].to_numpy()
    label, weights = samples["label"].to_numpy()[rows], weights[:, rows]
    found = scores(label, probability, predictions["predicted"].to_numpy(), weights)
    if by_site:
        sites = samples["site"].to_numpy(str)[rows]
        found["within_site_auc"] = within_site_auc(label, probability, sites, weights)
    return found


def _rows(
    samples: pd.DataFrame, predictions: pd.DataFrame, weights: Array
) -> Iterator[dict[str, Any]]:
    def described(part: pd.DataFrame, scope: str, **where: Any) -> list[dict[str, Any]]:
        repeats = [
            _score(samples, own, weights, by_site=scope == "overall")
            for _, own in part.groupby("repeat", dropna=False)
        ]
        people = samples["participant_id"].iloc[part["row"]].nunique()
        return [
            {"scope": scope, **where, "n": people, "metric": metric}
            | _bootstrapped(np.mean([own[metric] for own in repeats], axis=0), metric)._asdict()
            for metric in repeats[0]
        ]

    overall = described(predictions, "overall")
    yield from overall
    by_fold = [
        row
        for (repeat, fold), part in predictions.groupby(["repeat", "fold"])
        for row in described(part, "fold", repeat=repeat, fold=fold)
    ]
    if by_fold:
        folds = predictions.groupby("repeat")["fold"].nunique().mean()
        for metric, values in pd.DataFrame(by_fold).groupby("metric", sort=False)["value"]:
            bounded = Estimate(*np.clip(corrected_mean(values, folds), 0, 1))._asdict()
            yield {"scope": "fold-mean", "n": overall[0]["n"], "metric": metric} | bounded
    yield from by_fold
    for site, part in predictions.groupby(samples["site"].to_numpy(str)[predictions["row"]]):
        yield from described(part, "site", site=site)


def _bootstrapped(values: Array, metric: str) -> Estimate:
    draws = values[1:][~np.isnan(values[1:])]
    # Resampling only ever adds to the calibration error, so its percentiles would mislead.
    if np.isnan(values[0]) or metric == "calibration_error" or not len(draws):
        return Estimate(values[0])
    return Estimate(values[0], *np.quantile(draws, [0.025, 0.975]))
