"""Scores of one set of predictions, under many weightings of the samples at once."""

import numpy as np

from bids_idgcn.connectivity.edges import ratio
from bids_idgcn.core.records import Array

CALIBRATION_BINS = 10


def scores(label: Array, probability: Array, predicted: Array, weights: Array) -> dict[str, Array]:
    """Every metric for each row of (weightings, samples) ``weights``; NaN where undefined."""
    case, called = label == 1, predicted == 1
    cells = np.column_stack([case & called, case & ~called, ~case & called, ~case & ~called])
    hits, misses, alarms, clear = (weights @ cells).T
    total = hits + misses + alarms + clear
    recall, specificity = ratio(hits, hits + misses), ratio(clear, clear + alarms)
    bins = np.minimum((probability * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    gaps = weights @ (np.eye(CALIBRATION_BINS)[bins] * (probability - label)[:, None])
    return {
        "auc": ratio(*ordered_pairs(label, probability, weights)),
        "balanced_accuracy": (recall + specificity) / 2,
        "accuracy": ratio(hits + clear, total),
        "precision": ratio(hits, hits + alarms),
        "recall": recall,
        "specificity": specificity,
        "f1": ratio(2 * hits, 2 * hits + misses + alarms),
        "brier": ratio(weights @ (probability - label) ** 2, total),
        "calibration_error": ratio(np.abs(gaps).sum(axis=1), total),
    }


def within_site_auc(label: Array, probability: Array, sites: Array, weights: Array) -> Array:
    """The AUC over pairs from one site, which knowing the site cannot raise."""
    counts = [
        ordered_pairs(label[rows], probability[rows], weights[:, rows])
        for rows in (sites == site for site in np.unique(sites))
    ]
    return ratio(*np.sum(counts, axis=0))


def ordered_pairs(label: Array, score: Array, weights: Array) -> tuple[Array, Array]:
    """The weight of case-control pairs in the right order (ties count half), and of all pairs."""
    order = np.argsort(score)
    starts = np.unique(score[order], return_index=True)[1]
    cases, controls = (
        np.add.reduceat(weights[:, order] * (label[order] == value), starts, axis=1)
        for value in (1, 0)
    )
    below = controls.cumsum(axis=1) - controls / 2
    return (cases * below).sum(axis=1), cases.sum(axis=1) * controls.sum(axis=1)
