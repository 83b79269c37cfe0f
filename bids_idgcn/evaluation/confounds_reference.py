"""What is known about people besides their connectivity, and a classifier on that alone."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from sklearn.linear_model import LogisticRegression

from bids_idgcn.core.records import Array
from bids_idgcn.core.results import CONFOUND_NAMES
from bids_idgcn.phenotypes.columns import further_confounds

_MOST_CODES = 10


def known_confounds(samples: pd.DataFrame, covariates: Sequence[str] = ()) -> list[str]:
    """The confounds and covariates for which somebody has a value."""
    names = dict.fromkeys([*CONFOUND_NAMES, *further_confounds(samples), *covariates])
    return [name for name in names if name in samples and samples[name].notna().any()]


def varying_confounds(samples: pd.DataFrame, covariates: Sequence[str] = ()) -> list[str]:
    """Those that differ between people. Having no value is a difference too."""
    known = known_confounds(samples, covariates)
    return [name for name in known if samples[name].nunique(dropna=False) > 1]


def may_be_codes(values: pd.Series) -> bool:
    """Text, or a few whole numbers, such as scanners 1, 2 and 3."""
    if not is_numeric_dtype(values):
        return True
    distinct = values.dropna().unique().astype(float)
    few = len(distinct) <= _MOST_CODES and not (distinct % 1).any()
    return few and values.name not in ("age", "usable_seconds")


def encode(samples: pd.DataFrame, training: pd.DataFrame, names: Sequence[str]) -> Array:
    """A constant and the named columns as numbers, on the scales and levels of ``training``.

    Numbers are standardised, codes are one-hot, and a column says who has no value.
    """
    columns = [np.ones(len(samples))]
    for name in names:
        values, seen = samples[name], training[name]
        if is_numeric_dtype(seen):
            spread = seen.astype(float).std(ddof=0) or 1
            columns.append(np.nan_to_num((values.to_numpy(float) - seen.mean()) / spread))
        if may_be_codes(seen):
            levels = pd.Index(sorted(seen.dropna().unique(), key=str))
            columns.append(levels.get_indexer(values)[:, None] == np.arange(len(levels)))
        if seen.isna().any():
            columns.append(values.isna().to_numpy())
    return np.column_stack(columns)


def fit_confounds(
    training: pd.DataFrame, labels: Array, weights: Array, covariates: Sequence[str] = ()
) -> Callable[[pd.DataFrame], Array]:
    """Logistic regression on the confounds, as a function from samples to probabilities."""
    names = varying_confounds(training, covariates)
    model = LogisticRegression(max_iter=1000).fit(
        encode(training, training, names), labels, weights
    )
    return lambda samples: model.predict_proba(encode(samples, training, names))[:, 1]
