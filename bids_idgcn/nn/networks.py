"""ID-GCN, and the plain graph networks that the paper compares it with."""

import copy
from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from bids_idgcn.nn.inputs import Batch
from bids_idgcn.nn.layers import Bottleneck, ChebyshevConvolution, InvertibleBlock

DEPTH = 3
# Couplings of full size would start by scrambling the features, and their inverse would show
# that scrambling in place of what was learned.
_COUPLING_GAIN = 0.05
Code = Sequence[Tensor]
"""What the linear layer reads: parts of shape (jobs, samples, regions * channels)."""


class Shape(NamedTuple):
    regions: int
    features: int
    sites: int
    hidden: int | None


class Targets(NamedTuple):
    """(jobs, samples) each. ``offsets`` are added to the log-odds inside the loss only."""

    labels: Tensor
    weights: Tensor
    offsets: Tensor


class Head(nn.Module):
    """The linear layer. One log-odds is the same model as a softmax over two classes."""

    def __init__(self, parts: int, width: int, sites: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(1, parts, width))
        self.site = nn.Parameter(torch.zeros(1, sites))
        self.bias = nn.Parameter(torch.zeros(1, 1))

    def evidence(self, code: Code) -> Tensor:
        """The brain's share of the log-odds: (jobs, samples)."""
        shares = [z @ w[..., None] for z, w in zip(code, self.weight.unbind(1), strict=True)]
        return sum(shares[1:], shares[0]).squeeze(-1)

    def offset(self, sites: Tensor) -> Tensor:
        """The rest: the site's effect and the bias."""
        return (sites * self.site[:, None]).sum(-1) + self.bias

    def forward(self, code: Code, sites: Tensor) -> Tensor:
        return self.evidence(code) + self.offset(sites)


class Network(nn.Module):
    """An encoder and a linear head, for one job or, stacked, for many."""

    head: Head

    def encode(self, batch: Batch) -> Code:
        raise NotImplementedError

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self.encode(batch), batch.sites)

    def loss(self, code: Code, sites: Tensor, targets: Targets) -> Tensor:
        """Cross-entropy, summed over jobs so that each gets the gradient it would get alone."""
        logits = self.head(code, sites) + targets.offsets
        return binary_cross_entropy_with_logits(
            logits, targets.labels, targets.weights, reduction="sum"
        )

    @classmethod
    def stack(cls, networks: Sequence[Self]) -> Self:
        stacked = copy.deepcopy(networks[0])
        alike = zip(*(network.parameters() for network in networks), strict=True)
        for parameter, parts in zip(stacked.parameters(), alike, strict=True):
            parameter.data = torch.cat([part.data for part in parts])
        return stacked

    def unstack(self, networks: Sequence[Self]) -> None:
        """Hand each job's parameters back to its own network."""
        for job, network in enumerate(networks):
            for own, stacked in zip(network.parameters(), self.parameters(), strict=True):
                own.data.copy_(stacked.data[job : job + 1])


def _as_code(parts: Sequence[Tensor], batch: Batch) -> Code:
    return [part.reshape(*batch.sites.shape[:2], -1) for part in parts]


class IDGCN(Network):
    """Three invertible blocks on two copies of the node features.

    No layer has a bias, so scaling the features by a > 0 scales the code by a.
    """

    def __init__(self, shape: Shape, generator: torch.Generator) -> None:
        super().__init__()

        def coupling() -> nn.Module:
            if shape.hidden is None:
                return ChebyshevConvolution(
                    shape.features, shape.features, generator, _COUPLING_GAIN
                )
            return Bottleneck(shape.features, shape.hidden, generator)

        self.blocks = nn.ModuleList(InvertibleBlock(coupling(), coupling()) for _ in range(DEPTH))
        self.head = Head(2, shape.regions * shape.features, shape.sites)

    def encode(self, batch: Batch, halves: Sequence[Tensor] | None = None) -> Code:
        """``halves`` stands in for x1 and x2, which otherwise are both ``batch.x``."""
        state = halves or (batch.x, batch.x)
        for block in self.blocks:
            state = block(*state, batch.spatial, batch.functional)
        return _as_code(state, batch)

    def inverse(self, code: Code, batch: Batch) -> Sequence[Tensor]:
        """The x1 and x2 that give ``code`` on the graphs of ``batch``."""
        state: Sequence[Tensor] = [z.reshape(batch.x.shape) for z in code]
        for block in reversed(self.blocks):
            state = block.inverse(*state, batch.spatial, batch.functional)  # type: ignore[operator]
        return state

    @torch.no_grad()
    def start_as_linear(self, weight: Tensor, site: Tensor, bias: float) -> None:
        """Equal a linear model of the features; idle couplings give z1 = 0 and z2 = -x / 2."""
        self.head.weight.copy_(torch.stack([0 * weight, -2 * weight]).flatten(1))
        self.head.site.copy_(site)
        self.head.bias.fill_(bias)


class GCN(Network):
    """Three convolutions on the functional graph."""

    def __init__(self, shape: Shape, generator: torch.Generator) -> None:
        super().__init__()
        width = shape.hidden or shape.features
        self.layers = nn.ModuleList(
            ChebyshevConvolution(width if depth else shape.features, width, generator)
            for depth in range(DEPTH)
        )
        self.head = Head(1, shape.regions * width, shape.sites)

    def on_spatial_graph(self, depth: int) -> bool:
        return False

    def encode(self, batch: Batch) -> Code:
        x = batch.x
        for depth, layer in enumerate(self.layers):
            x = layer(x, batch.spatial if self.on_spatial_graph(depth) else batch.functional)
        return _as_code([x], batch)


class SpatialGCN(GCN):
    """A GCN whose middle layer uses the spatial graph."""

    def on_spatial_graph(self, depth: int) -> bool:
        return depth == 1


class SiameseGCN(GCN):
    """A GCN that learns whether two people share a diagnosis, from their codes' product."""

    def loss(self, code: Code, sites: Tensor, targets: Targets) -> Tensor:
        (z,), (labels, weights, _) = code, targets
        logits = (z * self.head.weight) @ z.mT + self.head.bias[..., None]
        alike = (labels[:, :, None] == labels[:, None]).float()
        pairs = (weights[:, :, None] * weights[:, None]).triu(1)
        return binary_cross_entropy_with_logits(logits, alike, 2 * pairs, reduction="sum")

    @torch.no_grad()
    def compare_with(self, controls: Tensor, cases: Tensor, bias: float) -> None:
        """Score a person by their likeness to the mean case less that to the mean control."""
        self.head.weight.mul_(cases - controls)
        self.head.bias.copy_(bias - (self.head.weight * (cases + controls) / 2).sum())


NETWORKS: dict[str, type[IDGCN] | type[GCN]] = {
    "invertible": IDGCN,
    "gcn": GCN,
    "gcn-spatial": SpatialGCN,
    "siamese": SiameseGCN,
}
