"""The training side of one split, and what several methods derive from it."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np
import torch

from bids_idgcn.connectivity.edges import blocks, observed_mean
from bids_idgcn.connectivity.graphs import adjacencies
from bids_idgcn.connectivity.tangent import TangentSpace
from bids_idgcn.core.errors import DataError
from bids_idgcn.core.records import Array
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.dealing import deal, person_weights
from bids_idgcn.models.devices import thread_map
from bids_idgcn.nn.operators import Graphs

Value = TypeVar("Value")
INNER_FOLDS = 10
FEWEST_IN_CLASS = 2


class Memo:
    """Computes each value once, also when threads ask for it at the same time."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = {}
        self._values: dict[Hashable, Any] = {}

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._values:
                self._values[key] = compute()
            return self._values[key]


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """All that a fit may see. It holds no test sample, so nothing can be learned from one.

    Methods and permutations on one split share a training set, and so its tangent vectors,
    graphs and forests.
    """

    cohort: Cohort
    labels: Array
    seed: int = 0
    workers: int = 1
    label_free: Memo = field(default_factory=Memo)
    label_bound: Memo = field(default_factory=Memo)

    def relabelled(self, labels: Array) -> Self:
        return replace(self, labels=labels, label_bound=Memo())

    @property
    def weights(self) -> Array:
        return self.label_free.get("weights", lambda: person_weights(self.cohort.persons))

    @property
    def prevalence(self) -> float:
        return float(np.average(self.labels, weights=self.weights))

    @property
    def mean_correlation(self) -> Array:
        return self.label_free.get(
            "mean", lambda: observed_mean(self.cohort.correlation, self.weights)
        )

    @property
    def tangent(self) -> Array:
        """The samples in the tangent space at their own mean: (samples, edges)."""
        return self.label_free.get(
            "tangent", lambda: tangent_vectors(self.cohort, self.mean_correlation, self.workers)
        )

    @property
    def inner_folds(self) -> Array:
        """The fold from 0 in which each sample is held out to calibrate a score."""
        return self.label_bound.get(
            "folds", lambda: deal(self.cohort.samples, self.labels, INNER_FOLDS, self.seed)
        )

    def graphs(self, neighbors: int) -> tuple[Graphs, Graphs]:
        return self.label_free.get(
            ("graphs", neighbors),
            lambda: cohort_graphs(self.cohort, self.cohort.atlas.centroids, neighbors),
        )


def check_trainable(families: Array, labels: Array, where: str) -> None:
    """Refuse a training set in which a class is too small to fit and calibrate on."""
    for label, name in enumerate(("controls", "cases")):
        count = len(np.unique(families[labels == label]))
        if count < FEWEST_IN_CLASS:
            raise DataError(
                f"{where} leaves {count} unrelated {name} to train on, and at least "
                f"{FEWEST_IN_CLASS} are needed. Add participants, or split them another way."
            )


def tangent_vectors(cohort: Cohort, mean_correlation: Array, workers: int = 1) -> Array:
    space = TangentSpace(mean_correlation)
    vectors = np.empty_like(cohort.correlation, dtype=np.float32)

    def fill(rows: slice) -> None:
        vectors[rows] = space.transform(cohort.correlation[rows])

    list(thread_map(fill, blocks(len(cohort), 4 * len(cohort.atlas) ** 2), workers))
    return vectors


def cohort_graphs(cohort: Cohort, centroids: Array, neighbors: int) -> tuple[Graphs, Graphs]:
    """The normalised spatial and functional operators of every sample."""
    parts = [
        [
            Graphs.normalise(torch.from_numpy(adjacency).float())
            for adjacency in adjacencies(cohort.correlation[rows], centroids, neighbors)
        ]
        for rows in blocks(len(cohort), len(centroids) ** 2)
    ]
    spatial, functional = zip(*parts, strict=True)
    return Graphs.concatenate(spatial), Graphs.concatenate(functional)
