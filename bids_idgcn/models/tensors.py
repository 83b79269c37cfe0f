"""One atlas's samples on the device, and what follows from them without any label."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from bids_idgcn.connectivity.edges import blocks
from bids_idgcn.connectivity.graphs import adjacencies
from bids_idgcn.connectivity.tangent import TangentSpace
from bids_idgcn.core.records import Array
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.dealing import person_weights
from bids_idgcn.models.devices import fetch, thread_map
from bids_idgcn.nn.operators import Graphs

Value = TypeVar("Value")
# Values in a block: so many fit a CPU's cache, or keep a GPU busy.
_CPU_BLOCK, _GPU_BLOCK = 2**18, 2**25


class Memo:
    """Computes each value once, also when threads ask for it at the same time.

    Until Python 3.12, ``cached_property`` would make the threads of all instances take turns.
    """

    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = {}
        self._values: dict[Hashable, Any] = {}

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._values:
                self._values[key] = compute()
            return self._values[key]


@dataclass(frozen=True, eq=False)
class CohortTensors:
    """A cohort of one atlas, whose slow derivatives are made once and only when they are needed.

    ``whole`` and ``rows`` say which larger cohort this is a part of, if any. A part shares the
    whole's graphs, which belong to each sample alone; with ``shares_space``, its tangent space too.
    """

    cohort: Cohort
    device: torch.device
    workers: int = 1
    whole: "CohortTensors | None" = None
    rows: Array | None = None
    shares_space: bool = False
    memo: Memo = field(default_factory=Memo)

    @classmethod
    def by_atlas(cls, cohort: Cohort, device: torch.device, workers: int = 1) -> list[Self]:
        return [cls(own, device, workers) for own in cohort.by_atlas()]

    def part(self, rows: Array, *, shares_space: bool = False) -> Self:
        own: dict[str, Any] = {"whole": self, "rows": rows, "shares_space": shares_space}
        everyone = np.array_equal(rows, np.arange(len(self)))
        return replace(
            self, cohort=self.cohort if everyone else self.cohort[rows], memo=Memo(), **own
        )

    def __len__(self) -> int:
        return len(self.cohort)

    def put(self, values: Array) -> Tensor:
        return torch.from_numpy(np.require(values, np.float32, ["C", "W"])).to(self.device)

    def blocks(self) -> list[slice]:
        """Rows to work on at a time, with a whole matrix for each."""
        budget = _CPU_BLOCK if self.device.type == "cpu" else _GPU_BLOCK
        return blocks(len(self), len(self.cohort.atlas) ** 2, budget)

    def by_block(self, function: Callable[[slice], Tensor]) -> Tensor:
        """Fill (samples, edges), a block of rows at a time."""
        values = torch.empty(self.cohort.correlation.shape, device=self.device)

        def fill(rows: slice) -> None:
            values[rows] = function(rows)

        list(thread_map(fill, self.blocks(), self.workers if self.device.type == "cpu" else 1))
        return values

    @property
    def correlation(self) -> Tensor:
        return self.memo.get("correlation", lambda: self.put(self.cohort.correlation))

    @property
    def variability(self) -> Tensor:
        return self.memo.get("variability", lambda: self.put(self.cohort.variability))

    @property
    def weights(self) -> Array:
        """Each person counts once."""
        return self.memo.get("weights", lambda: person_weights(self.cohort.persons))

    def mean(self, values: Tensor) -> Tensor:
        """Each column's weighted mean over the samples that have it, and 0 where none does."""
        weights, (total, count) = self.put(self.weights), values.new_zeros(2, values.shape[1])
        for rows in self.blocks():
            total += weights[rows] @ values[rows].nan_to_num()
            count += weights[rows] @ values[rows].isfinite().float()
        return total / count.clamp_min(1e-9)

    @property
    def reference(self) -> Array:
        """The mean correlation, at which these samples' own tangent space is taken."""
        if self.whole and self.shares_space:
            return self.whole.reference
        return self.memo.get("reference", lambda: fetch(self.mean(self.correlation)))

    def space(self, reference: Array) -> TangentSpace:
        key = "space", reference.tobytes()
        return self.memo.get(key, lambda: TangentSpace(reference, self.device))

    def tangent(self, reference: Array | None = None) -> Tensor:
        """(samples, edges) tangent vectors at ``reference``, by default the samples' own."""
        at = self.reference if reference is None else reference

        def compute() -> Tensor:
            if self.whole and self.shares_space:
                return self.whole.tangent(at)[self._index]
            space, known = self.space(at), self.cohort.correlation
            return self.by_block(lambda r: space.transform(self.correlation[r], np.isnan(known[r])))

        return self.memo.get(("tangent", at.tobytes()), compute)

    def graphs(self, centroids: Array, neighbors: int) -> tuple[Graphs, ...]:
        """The normalised spatial and functional operators of every sample."""

        def of_block(rows: slice) -> list[Graphs]:
            both = adjacencies(self.cohort.correlation[rows], centroids, neighbors)
            return [Graphs.normalise(torch.from_numpy(adjacency).float()) for adjacency in both]

        def compute() -> tuple[Graphs, ...]:
            if self.whole:
                return tuple(
                    own.take(self._index) for own in self.whole.graphs(centroids, neighbors)
                )
            parts = zip(*map(of_block, blocks(len(self), len(centroids) ** 2)), strict=True)
            return tuple(Graphs.concatenate(own).to(self.device) for own in parts)

        return self.memo.get(("graphs", neighbors, centroids.tobytes()), compute)

    @property
    def _index(self) -> Tensor:
        return torch.tensor(self.rows, device=self.device)
