"""A cohort as tensors, and the batches that are gathered from it."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor

from bids_idgcn.nn.operators import Graphs, Operator


class Batch(NamedTuple):
    """``x`` is (jobs, samples * regions, features) and ``sites`` (jobs, samples, sites)."""

    x: Tensor
    sites: Tensor
    spatial: Operator
    functional: Operator


class Inputs(NamedTuple):
    """``features`` is (samples, regions, features) and ``sites`` (samples, sites)."""

    features: Tensor
    sites: Tensor
    spatial: Graphs
    functional: Graphs

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        features, sites, spatial, functional = zip(*parts, strict=True)
        return cls(
            torch.cat(features),
            torch.cat(sites),
            Graphs.concatenate(spatial),
            Graphs.concatenate(functional),
        )

    def to(self, device: torch.device) -> Self:
        features, sites, spatial, functional = self
        return type(self)(
            features.to(device), sites.to(device), spatial.to(device), functional.to(device)
        )

    def take(self, index: Tensor) -> Self:
        return type(self)(
            self.features.index_select(0, index),
            self.sites.index_select(0, index),
            self.spatial.take(index),
            self.functional.take(index),
        )

    def isolating(self, region: int) -> Self:
        return self._replace(
            spatial=self.spatial.without(region), functional=self.functional.without(region)
        )

    def batch(self, jobs: int = 1, dense: bool | None = None) -> Batch:
        """Share the samples among ``jobs`` in order. Operators are dense off the CPU by default."""
        if dense is None:
            dense = self.features.device.type != "cpu"
        operator = Graphs.dense if dense else Graphs.sparse
        return Batch(
            self.features.view(jobs, -1, self.features.shape[-1]),
            self.sites.view(jobs, -1, self.sites.shape[-1]),
            operator(self.spatial),
            operator(self.functional),
        )
