"""Scores of one set of predictions, under many weightings of the samples at once.

``weights`` is (samples, weightings), and a score has a value for each weighting: NaN if undefined.
"""

import numpy as np

from bids_idgcn.connectivity.edges import ratio
from bids_idgcn.core.records import Array

CALIBRATION_BINS = 10


def scores(label: Array, probability: Array, predicted: Array, weights: Array) -> dict[str, Array]:
    case, called, error = label == 1, predicted == 1, probability - label
    bins = np.minimum((probability * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    cells = [case & called, case & ~called, ~case & called, ~case & ~called, error**2]
    hits, misses, alarms, clear, squares, *gaps = (
        np.vstack([*cells, np.eye(CALIBRATION_BINS)[:, bins] * error]) @ weights
    )
    total = hits + misses + alarms + clear
    recall, specificity = ratio(hits, hits + misses), ratio(clear, clear + alarms)
    return {
        "auc": ratio(*ordered_pairs(label, probability, weights)),
        "balanced_accuracy": (recall + specificity) / 2,
        "accuracy": ratio(hits + clear, total),
        "precision": ratio(hits, hits + alarms),
        "recall": recall,
        "specificity": specificity,
        "f1": ratio(2 * hits, 2 * hits + misses + alarms),
        "brier": ratio(squares, total),
        "calibration_error": ratio(np.abs(gaps).sum(axis=0), total),
    }


def within_site_auc(label: Array, probability: Array, sites: Array, weights: Array) -> Array:
    """The AUC over pairs from one site, which knowing the site cannot raise."""
    counts = [
        ordered_pairs(label[rows], probability[rows], weights[rows])
        for rows in (sites == site for site in np.unique(sites))
    ]
    return ratio(*np.sum(counts, axis=0))


def ordered_pairs(label: Array, score: Array, weights: Array) -> tuple[Array, Array]:
    """The weight of case-control pairs in the right order (ties count half), and of all pairs."""
    order = np.argsort(score)
    cases, controls = (order[label[order] == value] for value in (1, 0))
    lowest = np.zeros((len(controls) + 1, weights.shape[1]))
    np.cumsum(weights[controls], axis=0, out=lowest[1:])
    own = weights[cases]
    below, up_to = (
        np.einsum("nw,nw->w", own, lowest[np.searchsorted(score[controls], score[cases], side)])
        for side in ("left", "right")
    )
    return (below + up_to) / 2, own.sum(axis=0) * lowest[-1]
