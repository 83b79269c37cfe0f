"""Ranking edges on training samples, and choosing each region's features."""

import torch
from torch import Tensor

from bids_idgcn.connectivity.edges import edge_numbers, region_count
from bids_idgcn.core.records import Array

TREES = 300


def forest_scores(values: Array, labels: Array, weights: Array, seed: int, workers: int) -> Array:
    """Each edge's impurity importance in a random forest."""
    from sklearn.ensemble import RandomForestClassifier  # slow, and not needed to predict

    forest = RandomForestClassifier(TREES, random_state=seed, n_jobs=workers)
    return forest.fit(values, labels, sample_weight=weights).feature_importances_


def best_of_rows(scores: Tensor, count: int) -> Tensor:
    """The numbers of each region's ``count`` best edges, best first: (regions, count)."""
    numbers = torch.tensor(edge_numbers(region_count(len(scores))), device=scores.device)
    by_row = scores[numbers].masked_fill_(numbers < 0, -torch.inf)
    return numbers.gather(1, by_row.argsort(dim=1, descending=True, stable=True)[:, :count])


def row_components(rows: Tensor, count: int) -> Tensor:
    """The leading principal axes of centred (samples, regions) rows: (regions, count)."""
    axes = torch.linalg.eigh(rows.T.double() @ rows.double())[1].flip(1)[:, :count]
    # An axis has no sign of its own; fixing one makes the result repeatable.
    return (axes * axes.gather(0, axes.abs().argmax(dim=0, keepdim=True)).sign()).float()
