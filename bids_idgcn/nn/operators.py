"""Graph operators: normalised once, stored packed, and gathered by index for each batch."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional

Operator = Callable[[Tensor], Tensor]
"""Multiplies (samples * regions, channels) by each sample's own symmetric matrix."""


class Graphs(NamedTuple):
    r"""Each sample's :math:`\tilde L = 2 L / \lambda_{max} - I`, in compressed rows.

    With the bound :math:`\lambda_{max} = 2` this is :math:`-D^{-1/2} A D^{-1/2}`. ``starts`` is
    (samples, regions); the others are (samples, entries), padded with zeros. ``strengths`` are
    the entries of :math:`A` itself.
    """

    starts: Tensor
    rows: Tensor
    columns: Tensor
    weights: Tensor
    strengths: Tensor

    @classmethod
    def normalise(cls, adjacency: Tensor) -> Self:
        """From symmetric, non-negative (samples, regions, regions) weights."""
        degree = adjacency.sum(-1)
        scale = torch.where(degree > 0, degree.rsqrt(), 0)
        sample, row, column = adjacency.nonzero(as_tuple=True)
        counts = adjacency.count_nonzero(-1)
        totals = counts.sum(-1)
        filled = torch.arange(max(1, int(totals.max()))) < totals[:, None]

        def packed(values: Tensor) -> Tensor:
            return values.new_zeros(filled.shape).masked_scatter_(filled, values)

        strengths = adjacency[sample, row, column]
        weights = -strengths * scale[sample, row] * scale[sample, column]
        starts = counts.cumsum(-1) - counts
        return cls(starts.int(), *map(packed, (row.int(), column.int(), weights, strengths)))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        def joined(tensors: Sequence[Tensor]) -> Tensor:
            width = max(tensor.shape[1] for tensor in tensors)
            return torch.cat([functional.pad(t, (0, width - t.shape[1])) for t in tensors])

        return cls(*map(joined, zip(*parts, strict=True)))

    def to(self, device: torch.device) -> Self:
        return type(self)(*(tensor.to(device) for tensor in self))

    def take(self, rows: Tensor | slice) -> Self:
        return type(self)(*(tensor[rows] for tensor in self))

    def without(self, region: int) -> Self:
        """Cut one region's edges; the other edges keep their weights."""
        return self._replace(
            weights=self.weights * (self.rows != region) * (self.columns != region)
        )

    def operator(self) -> Operator:
        return self.sparse() if self.starts.device.type == "cpu" else self.dense()

    def edges(self) -> tuple[Tensor, Tensor]:
        """All samples as one graph, in PyTorch Geometric's form: (2, edges) and (edges,)."""
        (samples, regions), real = self.starts.shape, self.strengths > 0
        first = regions * torch.arange(samples, device=self.starts.device)[:, None]
        index = torch.stack([(self.rows + first)[real], (self.columns + first)[real]])
        return index, self.strengths[real]

    def sparse(self) -> Operator:
        """One block-diagonal matrix. ``embedding_bag`` is torch's fastest CSR product on a CPU."""
        (samples, regions), entries = self.starts.shape, self.weights.shape[1]
        sample = torch.arange(samples, dtype=torch.int32, device=self.starts.device)[:, None]
        starts = (self.starts + sample * entries).flatten()
        columns = (self.columns + sample * regions).flatten()
        weights = self.weights.flatten()

        return lambda x: functional.embedding_bag(
            columns, x, starts, mode="sum", per_sample_weights=weights
        )

    def dense(self) -> Operator:
        """One batched matrix product, which suits a GPU."""
        samples, regions = self.starts.shape
        places = (self.rows * regions + self.columns).long()
        matrices = self.weights.new_zeros(samples, regions * regions)
        # Padding writes zeros on the diagonal, so no place is written twice with other values.
        matrices = matrices.scatter_(1, places, self.weights).view(samples, regions, regions)
        return lambda x: (matrices @ x.reshape(samples, regions, -1)).view(x.shape)
