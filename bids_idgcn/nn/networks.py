"""ID-GCN, and what it has in common with the networks that it is compared with."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from bids_idgcn.nn.inputs import Inputs
from bids_idgcn.nn.layers import Deviation, InvertibleBlock

Code = Sequence[Tensor]
"""What the linear layer reads: parts of shape (samples, regions * channels)."""


class Targets(NamedTuple):
    """(samples,) each. ``offsets`` are added to the log-odds inside the loss only."""

    labels: Tensor
    weights: Tensor
    offsets: Tensor


class Head(nn.Module):
    """The linear layer. One log-odds is the same model as a softmax over two classes."""

    def __init__(self, parts: int, width: int, sites: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(parts, width))
        self.site = nn.Parameter(torch.zeros(sites))
        self.bias = nn.Parameter(torch.zeros(1))

    def evidence(self, code: Code) -> Tensor:
        """The brain's share of the log-odds: (samples,)."""
        return torch.stack([z @ w for z, w in zip(code, self.weight, strict=True)]).sum(dim=0)

    def forward(self, code: Code, sites: Tensor) -> Tensor:
        return self.evidence(code) + sites @ self.site + self.bias


class Network(nn.Module):
    """An encoder and a linear head."""

    head: Head

    def encode(self, inputs: Inputs) -> Code:
        raise NotImplementedError

    def forward(self, inputs: Inputs) -> Tensor:
        return self.head(self.encode(inputs), inputs.sites)

    def loss(self, code: Code, sites: Tensor, targets: Targets) -> Tensor:
        logits = self.head(code, sites) + targets.offsets
        return binary_cross_entropy_with_logits(
            logits, targets.labels, targets.weights, reduction="sum"
        )

    def conclude(self, inputs: Inputs, targets: Targets) -> None:
        """Turn what was trained into a classifier, where it is not one already."""


class IDGCN(Network):
    """Invertible blocks on two copies of the node features.

    No layer has a bias, so scaling the features by a > 0 scales the code by a.
    """

    def __init__(self, depth: int, coupling: Callable[[], nn.Module | None], head: Head) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(InvertibleBlock(coupling(), coupling()) for _ in range(depth))
        self.head = head

    def encode(self, inputs: Inputs, halves: Sequence[Tensor] | None = None) -> Code:
        """``halves`` stands in for x1 and x2, which otherwise are both ``inputs.x``."""
        state = halves or (inputs.x, inputs.x)
        for block in self.blocks:
            state = block(*state, *inputs.operators)
        return [z.view(len(inputs.sites), -1) for z in state]

    def inverse(self, code: Code, inputs: Inputs) -> Sequence[Tensor]:
        """The x1 and x2 that give ``code`` on the graphs of ``inputs``."""
        state: Sequence[Tensor] = [z.reshape(inputs.x.shape) for z in code]
        for block in reversed(self.blocks):
            state = block.inverse(*state, *inputs.operators)  # type: ignore[operator]
        return state

    def code_and_gradients(self, inputs: Inputs) -> tuple[Code, Sequence[Tensor]]:
        """The code, and the gradient of the log-odds by x1 and by x2."""
        with torch.enable_grad():
            halves = [inputs.x.detach().requires_grad_() for _ in range(2)]
            code = self.encode(inputs, halves)
            gradients = torch.autograd.grad(self.head.evidence(code).sum(), halves)
        return [z.detach() for z in code], gradients

    def couple(self, coupling: Deviation, *, functional: bool) -> None:
        """Make ``coupling`` the first block's function of one of the two graphs."""
        setattr(self.blocks[0], "omega" if functional else "phi", coupling)

    @torch.no_grad()
    def read_linearly(self, by_feature: Tensor, by_deviation: Tensor) -> None:
        """Set the head of one block to these weights on x and on its :class:`Deviation` h.

        On the spatial graph x = z1 + z2 and h = -2 z2; on the functional one, z2 changes sign.
        """
        sign = -1 if isinstance(self.blocks[0].omega, Deviation) else 1
        second = sign * (by_feature - 2 * by_deviation)
        self.head.weight.copy_(torch.stack([by_feature, second]).flatten(1))
