"""The graph convolution and the invertible block.

Every parameter has a leading axis of jobs, so that independent networks run as one.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from bids_idgcn.nn.operators import Operator

TERMS = 3


class _Chebyshev(torch.autograd.Function):
    """ReLU(x W0 + L (x W1 + L x W2)).

    Written out so that each product accumulates in place and only x and the result are kept.
    """

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, operator: Operator) -> Tensor:
        y = x @ weight[:, -1]
        for power in reversed(range(TERMS - 1)):
            y = operator(y).baddbmm_(x, weight[:, power])
        context.operator = operator
        context.save_for_backward(x, weight, y.relu_())
        return y

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        x, weight, y = context.saved_tensors
        powers = [torch.ops.aten.threshold_backward(gradient, y, 0)]
        for _ in range(TERMS - 1):
            powers.append(context.operator(powers[-1]))  # L is its own transpose
        by_x = by_weight = None
        if context.needs_input_grad[0]:
            by_x = powers[0] @ weight[:, 0].mT
            for power in range(1, TERMS):
                by_x.baddbmm_(powers[power], weight[:, power].mT)
        if context.needs_input_grad[1]:
            by_weight = torch.stack([x.mT @ part for part in powers], dim=1)
        return by_x, by_weight, None


class ChebyshevConvolution(nn.Module):
    r""":math:`\mathrm{ReLU}(\sum_{k<3} T_k(\tilde L) X W_k)`, on (jobs, nodes, channels)."""

    def __init__(
        self, inputs: int, outputs: int, generator: torch.Generator, gain: float = 1
    ) -> None:
        super().__init__()
        bound = gain * (6 / (inputs + outputs)) ** 0.5
        weight = torch.empty(1, TERMS, inputs, outputs).uniform_(-bound, bound, generator=generator)
        self.weight = nn.Parameter(weight)

    def by_power(self) -> Tensor:
        """The weights of x, L x and L L x: (jobs, terms, inputs, outputs)."""
        w0, w1, w2 = self.weight.unbind(1)
        return torch.stack([w0 - w2, w1, 2 * w2], dim=1)  # T_2(L) = 2 L^2 - I

    def forward(self, x: Tensor, operator: Operator) -> Tensor:
        return _Chebyshev.apply(x, self.by_power(), operator)


class Bottleneck(nn.Module):
    """A narrow convolution, then a linear map back that starts at zero."""

    def __init__(self, channels: int, hidden: int, generator: torch.Generator) -> None:
        super().__init__()
        self.convolution = ChebyshevConvolution(channels, hidden, generator)
        self.expansion = nn.Parameter(torch.zeros(1, hidden, channels))

    def forward(self, x: Tensor, operator: Operator) -> Tensor:
        return self.convolution(x, operator) @ self.expansion


class InvertibleBlock(nn.Module):
    """An additive coupling of two halves, with ``phi`` and ``omega`` any functions of a graph.

    ::

        y1 = x1 + phi(x2)       z1 = (y1 + y2) / 2
        y2 = x2 + omega(y1)     z2 = (y2 - y1) / 2
    """

    def __init__(self, phi: Callable[..., Tensor], omega: Callable[..., Tensor]) -> None:
        super().__init__()
        self.phi = phi
        self.omega = omega

    def forward(
        self, x1: Tensor, x2: Tensor, spatial: Operator, functional: Operator
    ) -> tuple[Tensor, Tensor]:
        y1 = x1 + self.phi(x2, spatial)
        z1 = (x2 + self.omega(y1, functional)).add_(y1).mul_(0.5)
        return z1, z1 - y1

    def inverse(
        self, z1: Tensor, z2: Tensor, spatial: Operator, functional: Operator
    ) -> tuple[Tensor, Tensor]:
        y1, y2 = z1 - z2, z1 + z2
        x2 = y2 - self.omega(y1, functional)
        return y1 - self.phi(x2, spatial), x2
