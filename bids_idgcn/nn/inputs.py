"""Samples as tensors, and the batches that are gathered from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from torch import Tensor

from bids_idgcn.nn.operators import Graphs, Operator


@dataclass(frozen=True, eq=False)
class Inputs:
    """``features`` is (samples, regions, features) and ``sites`` (samples, sites).

    ``presence`` (samples, edges) comes along for a model whose coupling is a deviation.
    """

    features: Tensor
    sites: Tensor
    spatial: Graphs
    functional: Graphs
    presence: Tensor | None = None

    @property
    def x(self) -> Tensor:
        """The features of all samples' regions: (nodes, features)."""
        return self.features.flatten(0, 1)

    @cached_property
    def operators(self) -> tuple[Operator, Operator]:
        return self.spatial.operator(), self.functional.operator()

    def take(self, rows: Tensor) -> Self:
        return type(self)(
            self.features.index_select(0, rows),
            self.sites[rows],
            self.spatial.take(rows),
            self.functional.take(rows),
        )
