"""The points of the ROC and calibration curves, from weighted predictions."""

import numpy as np

from bids_idgcn.core.records import Array

_MOST_POINTS = 2000


def roc(case: Array, probability: Array, weight: Array) -> tuple[Array, Array]:
    """False and true positive rates, from the highest threshold down.

    scikit-learn's gives the same, but takes longer to import than the report takes to write.
    """
    _, level = np.unique(-probability, return_inverse=True)
    false, true = (np.r_[0, np.bincount(level, weight * side).cumsum()] for side in (~case, case))
    kept = np.unique(np.linspace(0, len(true) - 1, _MOST_POINTS).round().astype(int))
    return false[kept] / false[-1], true[kept] / true[-1]


def calibration(case: Array, probability: Array, weight: Array, bins: int) -> tuple[Array, Array]:
    """The mean probability and the share of cases in bins of about equal size."""
    bounds = np.quantile(probability, np.linspace(0, 1, bins + 1)[1:-1])
    _, member = np.unique(np.searchsorted(bounds, probability), return_inverse=True)
    size = np.bincount(member, weight)
    predicted, observed = (np.bincount(member, weight * x) / size for x in (probability, case))
    return predicted, observed
