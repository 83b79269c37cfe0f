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


class Scored(NamedTuple):
    """Predictions as arrays, beside their labels."""

    row: Array
    repeat: Array
    label: Array
    probability: Array
    predicted: Array

    @classmethod
    def of(cls, samples: pd.DataFrame, predictions: pd.DataFrame) -> "Scored":
        row, repeat = (
            predictions["row"].to_numpy(int),
            predictions["repeat"].fillna(0).to_numpy(int),
        )
        outcomes = (predictions[name].to_numpy(float) for name in ("probability", "predicted"))
        return cls(row, repeat, samples["label"].to_numpy()[row], *outcomes)

    def take(self, which: Array) -> "Scored":
        return Scored(*(column[which] for column in self))

    @property
    def repeats(self) -> list["Scored"]:
        return [self.take(self.repeat == repeat) for repeat in np.unique(self.repeat)]

    def scores(self, weights: Array, sites: Array | None = None) -> dict[str, Array]:
        own = weights[self.row]
        found = scores(self.label, self.probability, self.predicted, own)
        if sites is not None:
            site = sites[self.row]
            found["within_site_auc"] = within_site_auc(self.label, self.probability, site, own)
        return found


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
    """The headline metrics in the headline scope, without intervals."""
    scored, weights = Scored.of(samples, predictions), person_weights(samples["participant_id"])
    groups = predictions.groupby(["repeat", "fold"] if scope == "fold-mean" else "repeat")
    each = [scored.take(own).scores(weights[:, None]) for own in groups.indices.values()]
    return {name: float(np.mean([own[name] for own in each])) for name in HEADLINE_METRICS}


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
    return np.ascontiguousarray(
        draws.T[family] * person_weights(samples["participant_id"])[:, None]
    )


def _rows(
    samples: pd.DataFrame, predictions: pd.DataFrame, weights: Array
) -> Iterator[dict[str, Any]]:
    scored = Scored.of(samples, predictions)
    person, site = (pd.factorize(samples[name])[0] for name in ("participant_id", "site"))

    def described(part: Scored, scope: str, **where: Any) -> list[dict[str, Any]]:
        repeats = [
            own.scores(weights, site if scope == "overall" else None) for own in part.repeats
        ]
        where |= {"scope": scope, "n": len(np.unique(person[part.row]))}
        return [
            where
            | {"metric": metric}
            | _bootstrapped(np.mean([own[metric] for own in repeats], axis=0), metric)._asdict()
            for metric in repeats[0]
        ]

    overall = described(scored, "overall")
    yield from overall
    by_fold = [
        row
        for (repeat, fold), own in predictions.groupby(["repeat", "fold"]).indices.items()
        for row in described(scored.take(own), "fold", repeat=repeat, fold=fold)
    ]
    if by_fold:
        folds = predictions.groupby("repeat")["fold"].nunique().mean()
        for metric, values in pd.DataFrame(by_fold).groupby("metric", sort=False)["value"]:
            bounded = Estimate(*np.clip(corrected_mean(values, folds), 0, 1))._asdict()
            yield {"scope": "fold-mean", "n": overall[0]["n"], "metric": metric} | bounded
    yield from by_fold
    for name, own in predictions.groupby(samples["site"].to_numpy(str)[scored.row]).indices.items():
        yield from described(scored.take(own), "site", site=name)


def _bootstrapped(values: Array, metric: str) -> Estimate:
    draws = values[1:][~np.isnan(values[1:])]
    # Resampling only ever adds to the calibration error, so its percentiles would mislead.
    if np.isnan(values[0]) or metric == "calibration_error" or not len(draws):
        return Estimate(values[0])
    return Estimate(values[0], *np.quantile(draws, [0.025, 0.975]))
