"""The plain graph networks that the paper compares ID-GCN with, in PyTorch Geometric."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch_geometric.nn import ChebConv

from bids_idgcn.nn.inputs import Inputs
from bids_idgcn.nn.layers import TERMS, ChebyshevConvolution
from bids_idgcn.nn.networks import Code, Head, Network, Targets

_LAYERS = 3


class GCN(Network):
    """Three convolutions on the functional graph."""

    spatial_layer: int | None = None

    def __init__(self, features: int, hidden: int, head: Head, generator: torch.Generator) -> None:
        super().__init__()
        widths = [features, *[hidden] * (_LAYERS - 1)]
        self.layers = nn.ModuleList(_convolution(width, hidden, generator) for width in widths)
        self.head = head

    def encode(self, inputs: Inputs) -> Code:
        x = inputs.x
        for depth, layer in enumerate(self.layers):
            graphs = inputs.spatial if depth == self.spatial_layer else inputs.functional
            x = layer(x, *graphs.edges()).relu()
        return [x.view(len(inputs.sites), -1)]


class SpatialGCN(GCN):
    """A GCN whose middle layer uses the spatial graph."""

    spatial_layer = 1


class SiameseGCN(GCN):
    """A GCN that learns whether two people share a diagnosis, from their codes' product."""

    def loss(self, code: Code, sites: Tensor, targets: Targets) -> Tensor:
        (z,), (labels, weights, _) = code, targets
        logits = (z * self.head.weight) @ z.T + self.head.bias
        alike = (labels[:, None] == labels).float()
        pairs = (weights[:, None] * weights).triu(1)
        return binary_cross_entropy_with_logits(logits, alike, 2 * pairs, reduction="sum")

    @torch.no_grad()
    def conclude(self, inputs: Inputs, targets: Targets) -> None:
        """Score a person by their likeness to the mean case less that to the mean control."""
        labels, weights, _ = targets
        batches = torch.arange(len(labels), device=labels.device).split(32)
        code = torch.cat([self.encode(inputs.take(rows))[0] for rows in batches])
        controls, cases = (w @ code / w.sum() for w in (weights * (1 - labels), weights * labels))
        self.head.weight.mul_(cases - controls)
        midway = (self.head.weight * (cases + controls) / 2).sum()
        self.head.bias.copy_(torch.logit(weights @ labels / weights.sum()) - midway)


def _convolution(inputs: int, outputs: int, generator: torch.Generator) -> ChebConv:
    """``ChebConv`` draws its weights from torch's global generator, which threads would share."""
    layer = ChebConv(inputs, outputs, TERMS, bias=False)
    drawn = ChebyshevConvolution(inputs, outputs, generator).weight.data
    for linear, weight in zip(layer.lins, drawn, strict=True):
        linear.weight.data.copy_(weight.T)
    return layer


PLAIN_NETWORKS = {"gcn": GCN, "gcn-spatial": SpatialGCN, "siamese": SiameseGCN}
