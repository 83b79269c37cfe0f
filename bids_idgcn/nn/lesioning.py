"""A network's log-odds without each region in turn: (samples, regions).

``partners`` is (regions, features), on the CPU: the region at the other end of each feature's edge.
"""

from typing import Any

import torch
from torch import Tensor

from bids_idgcn.nn.inputs import Inputs
from bids_idgcn.nn.layers import TERMS, InvertibleBlock
from bids_idgcn.nn.networks import IDGCN


def lesion_plainly(network: IDGCN, inputs: Inputs, partners: Tensor) -> Tensor:
    """One forward pass for each region."""
    outputs, partners = [], partners.to(inputs.features.device)
    for region in range(len(partners)):
        features = inputs.features * (partners != region).float()
        features[:, region] = 0
        outputs.append(network(inputs.isolating(region)._replace(features=features).batch()))
    return torch.cat(outputs).T


def lesion_narrow(network: IDGCN, inputs: Inputs, partners: Tensor) -> Tensor:
    """The same for bottleneck couplings, at a cost that does not grow with the features' width.

    The features are projected once. A lesion then changes a few of their columns, and the rest
    of the network works on the couplings' narrow outputs.
    """
    (samples, regions, width), x = inputs.features.shape, inputs.features.flatten(0, 1)
    graphs, weights, head = _unrolled(network)
    projected = [x @ weight[:width] for weight in weights]
    direct = (inputs.features * head[:, :width]).sum(-1)
    by_column = x.T.contiguous()
    narrow = torch.arange(width, head.shape[1])
    outputs = []
    for region in range(regions):
        batch = inputs.isolating(region).batch()
        cut = partners == region
        columns = cut.any(dim=0).nonzero().flatten()
        removed = -cut[:, columns].T.float().to(x.device)
        rows, filled = torch.cat([columns, narrow]).to(x.device), len(columns)
        # What the lesion takes from the features, then each coupling's output as it comes.
        values = x.new_empty(len(rows), samples, regions)
        values[:filled] = by_column[rows[:filled]].view(-1, samples, regions) * removed[:, None]
        flat = values.flatten(1).T
        for graph, weight, base in zip(graphs, weights, projected, strict=True):
            terms = torch.addmm(base, flat[:, :filled], weight[rows[:filled]])[None]
            *lower, y = terms.chunk(TERMS, dim=-1)
            for term in reversed(lower):
                y = getattr(batch, graph)(y).add_(term)
            flat[:, filled : filled + y.shape[-1]] = y[0].relu_()
            filled += y.shape[-1]
        evidence = direct + values.mul_(head[:, rows].T[:, None]).sum(0)
        evidence[:, region] = 0  # It has no edges now, so nothing else reads its row.
        outputs.append(evidence.sum(-1))
    return torch.stack(outputs, dim=1) + network.head.offset(inputs.sites[None]).T


def _unrolled(network: IDGCN) -> tuple[list[str], list[Tensor], Tensor]:
    """Each coupling's graph and weights, and the head's, on [features, earlier narrow outputs].

    Blocks only add and scale, so running them on unit vectors tells how much of the features and
    of each coupling's output every later step reads.
    """
    couplings: list[Any] = [c for block in network.blocks for c in block.children()]
    units = iter(torch.eye(1 + len(couplings), device=network.head.bias.device))
    reads: list[tuple[Tensor, str]] = []

    def note(shares: Tensor, graph: str) -> Tensor:
        reads.append((shares, graph))
        return next(units)

    state = (next(units),) * 2
    for _ in network.blocks:
        state = InvertibleBlock(note, note)(*state, "spatial", "functional")

    def pulled_back(shares: Tensor, weight: Tensor, earlier: int) -> Tensor:
        expanded = [weight, *(c.expansion[0] @ weight for c in couplings[:earlier])]
        return torch.cat([share * part for share, part in zip(shares, expanded, strict=False)])

    weights = [
        pulled_back(shares, torch.hstack(list(coupling.convolution.by_power()[0])), earlier)
        for earlier, (coupling, (shares, _)) in enumerate(zip(couplings, reads, strict=True))
    ]
    heads = network.head.weight[0].unflatten(1, (-1, len(weights[0])))
    first, second = (
        pulled_back(shares, part.T, len(couplings))
        for shares, part in zip(state, heads, strict=True)
    )
    return [graph for _, graph in reads], weights, (first + second).T.contiguous()
