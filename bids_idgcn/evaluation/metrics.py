"""The metrics table: scores overall, by fold, by site and by subgroup, with 95% intervals.

Predictions come as a table with ``row`` (in the samples), ``repeat``, ``fold``, ``probability``
and ``predicted``. A row without a probability or a label is not scored.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from bids_idgcn.core.records import Array
from bids_idgcn.core.results import HIGH_MOTION, MAIN
from bids_idgcn.evaluation.motion import matched_auc, matched_pairs, numbers
from bids_idgcn.evaluation.scores import scores, within_site_auc
from bids_idgcn.models.dealing import person_weights

RESAMPLES = 1000
HEADLINE_METRICS = ("auc", "balanced_accuracy")
KEYS = ("method", "scope", "repeat", "fold", "site", "subgroup", "n", "metric")
FEWEST_IN_SUBGROUP = 5
AGE_BANDS = {"under 12": 12, "12 to 18": 18, "18 to 30": 30, "30 to 60": 60, "60 and over": np.inf}
MOTION_BANDS = {"up to 0.1 mm": 0.1, "0.1 to 0.2 mm": HIGH_MOTION, "over 0.2 mm": np.inf}
Row = dict[str, Any]


class Interval(NamedTuple):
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

    def scores(self, weights: Array) -> dict[str, Array]:
        return scores(self.label, self.probability, self.predicted, weights[self.row])


def metrics_table(
    samples: pd.DataFrame, predictions: Mapping[str, pd.DataFrame], seed: int
) -> pd.DataFrame:
    """``Results.metrics``, from each method's predictions."""
    scorer = Scorer(samples, seed)
    table = pd.DataFrame(
        [{"method": name} | row for name, own in predictions.items() for row in scorer.rows(own)],
        columns=[*KEYS, "value", "ci_low", "ci_high"],
    )
    return table.astype({"repeat": "Int64", "fold": "Int64"})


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


def corrected_mean(by_fold: pd.Series, folds: float) -> Interval:
    """The mean over folds, with Nadeau and Bengio's t, which allows for shared training data."""
    values = by_fold.dropna()
    mean, freedom = values.mean(), len(values) - 1
    if freedom < 1:
        return Interval(mean)
    error = np.sqrt(values.var() * (1 / len(values) + 1 / (folds - 1)))
    margin = stdtrit(freedom, 0.975) * error
    p = 2 * stdtr(freedom, -abs(mean) / error) if error else float(mean == 0)
    return Interval(mean, max(mean - margin, -1), min(mean + margin, 1), p)


def _resampled_weights(samples: pd.DataFrame, seed: int) -> Array:
    """The samples' own weights, then those of each bootstrap draw of whole families."""
    family, names = pd.factorize(samples["family"], sort=True)
    chances = np.full(len(names), 1 / len(names))
    draws = np.random.default_rng(seed).multinomial(len(names), chances, size=RESAMPLES)
    draws = np.vstack([np.ones(len(names)), draws])
    return np.ascontiguousarray(
        draws.T[family] * person_weights(samples["participant_id"])[:, None]
    )


def _subgroups(samples: pd.DataFrame) -> dict[str, pd.Categorical]:
    def banded(name: str, bands: dict[str, float], right: bool) -> pd.Categorical:
        return pd.cut(numbers(samples, name), [-np.inf, *bands.values()], right, list(bands))

    return {
        "sex": pd.Categorical(samples.reindex(columns=["sex"])["sex"]),
        "age": banded("age", AGE_BANDS, right=False),
        "motion": banded("mean_fd", MOTION_BANDS, right=True),
    }


class Scorer:
    """Scores any method's predictions of these samples, on the same bootstrap draws."""

    def __init__(self, samples: pd.DataFrame, seed: int) -> None:
        self.samples, self.weights = samples, _resampled_weights(samples, seed)
        self.person = pd.factorize(samples["participant_id"])[0]
        self.site, self.sites = pd.factorize(samples["site"], sort=True)
        self.subgroups = _subgroups(samples)
        has_motion = np.isfinite(numbers(samples, "mean_fd")).any()
        self.pairs = matched_pairs(samples) if has_motion else None

    def rows(self, predictions: pd.DataFrame) -> Iterator[Row]:
        labelled = self.samples["label"].notna().to_numpy()[predictions["row"]]
        predictions = predictions[labelled & predictions["probability"].notna().to_numpy()]
        if predictions.empty:
            return
        scored = Scored.of(self.samples, predictions)
        overall = {row["metric"]: row for row in self._overall(scored)}
        yield from overall.values()
        yield from self._by_fold(scored, predictions, overall)
        for site in np.unique(self.site[scored.row]):
            part = scored.take(self.site[scored.row] == site)
            yield from self._described(part, scope="site", site=self.sites[site])
        for scope, groups in self.subgroups.items():
            for name in groups.categories:
                part = scored.take(groups[scored.row] == name)
                if self._people(part.row) >= FEWEST_IN_SUBGROUP:
                    yield from self._described(part, scope=scope, subgroup=str(name))

    def _overall(self, scored: Scored) -> Iterator[Row]:
        def within_site(own: Scored) -> dict[str, Array]:
            site, weights = self.site[own.row], self.weights[own.row]
            return {"within_site_auc": within_site_auc(own.label, own.probability, site, weights)}

        yield from self._described(scored, scope="overall")
        yield from _estimates(
            map(within_site, scored.repeats), scope="overall", n=self._people(scored.row)
        )
        if self.pairs is not None:
            pairs = self.pairs[:, np.isin(self.pairs, scored.row).all(axis=0)]

            def matched(own: Scored) -> dict[str, Array]:
                score = pd.Series(own.probability, own.row).reindex(range(len(self.samples)))
                return {"matched_auc": matched_auc(pairs, score.to_numpy(), self.weights)}

            yield from _estimates(
                map(matched, scored.repeats), scope="overall", n=self._people(pairs)
            )

    def _by_fold(
        self, scored: Scored, predictions: pd.DataFrame, overall: Mapping[str, Row]
    ) -> Iterator[Row]:
        rows = [
            row
            for (repeat, fold), own in predictions.groupby(["repeat", "fold"]).indices.items()
            for row in self._described(scored.take(own), scope="fold", repeat=repeat, fold=fold)
        ]
        if rows:
            folds = predictions.groupby("repeat")["fold"].nunique().mean()
            where = {"scope": "fold-mean", "n": self._people(scored.row)}
            for metric, values in pd.DataFrame(rows).groupby("metric", sort=False)["value"]:
                bounded = _no_narrower(corrected_mean(values, folds), overall[str(metric)])
                yield where | {"metric": metric} | bounded._asdict()
        yield from rows

    def _described(self, part: Scored, **where: Any) -> Iterator[Row]:
        repeats = (own.scores(self.weights) for own in part.repeats)
        return _estimates(repeats, n=self._people(part.row), **where)

    def _people(self, rows: Array) -> int:
        return int(np.count_nonzero(np.bincount(self.person[rows].ravel())))


def _estimates(repeats: Iterable[dict[str, Array]], **where: Any) -> Iterator[Row]:
    """A row for each metric, from its value and bootstrap draws in each repeat."""
    each = list(repeats)
    for metric in each[0]:
        values = np.mean([own[metric] for own in each], axis=0)
        yield where | {"metric": metric} | _bootstrapped(values, metric)._asdict()


def _no_narrower(mean: Interval, pooled: Row) -> Interval:
    """A few folds can agree by luck, which must not claim more than their people can show."""
    shift = mean.value - pooled["value"]
    low, high = (
        np.fmin(mean.ci_low, pooled["ci_low"] + shift),
        np.fmax(mean.ci_high, pooled["ci_high"] + shift),
    )
    return Interval(*np.clip([mean.value, low, high], 0, 1))


def _bootstrapped(values: Array, metric: str) -> Interval:
    draws = values[1:][~np.isnan(values[1:])]
    # Resampling only ever adds to the calibration error, so its percentiles would mislead.
    if np.isnan(values[0]) or metric == "calibration_error" or not len(draws):
        return Interval(values[0])
    return Interval(values[0], *np.quantile(draws, [0.025, 0.975]))
