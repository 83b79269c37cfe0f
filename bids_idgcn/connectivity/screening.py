"""Ranking edges on training samples, and choosing each region's features."""

import numpy as np

from bids_idgcn.connectivity.edges import edge_numbers, region_count, take_edges
from bids_idgcn.core.records import Array

TREES = 300


def forest_scores(values: Array, labels: Array, weights: Array, seed: int, workers: int) -> Array:
    """Each edge's impurity importance in a random forest."""
    from sklearn.ensemble import RandomForestClassifier  # slow, and not needed to predict

    forest = RandomForestClassifier(TREES, random_state=seed, n_jobs=workers)
    return forest.fit(values, labels, sample_weight=weights).feature_importances_


def effect_scores(values: Array, labels: Array, weights: Array) -> Array:
    """Each centred edge's absolute correlation with the label, up to a common factor."""
    contrast = (weights * (labels - np.average(labels, weights=weights))).astype(np.float32)
    spread = np.sqrt(np.einsum("n,ne,ne->e", weights.astype(np.float32), values, values))
    return np.abs(contrast @ values) / np.maximum(spread, np.finfo(np.float32).tiny)


def best_of_rows(scores: Array, count: int) -> Array:
    """The numbers of each region's ``count`` best edges, best first: (regions, count)."""
    numbers = edge_numbers(region_count(len(scores)))
    order = np.argsort(-take_edges(scores, numbers, -np.inf), axis=1, kind="stable")
    return np.take_along_axis(numbers, order[:, :count], axis=1)


def row_components(rows: Array, count: int) -> Array:
    """The leading principal axes of centred (samples, regions) rows: (regions, count)."""
    axes = np.linalg.eigh(rows.T.astype(float) @ rows)[1][:, ::-1][:, :count]
    # An axis has no sign of its own; fixing one makes the result repeatable.
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    return (axes * signs).astype(np.float32)
