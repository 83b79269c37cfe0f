"""The couplings, and the invertible block that joins them. Values are (nodes, channels)."""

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
        y = x @ weight[-1]
        for power in reversed(range(TERMS - 1)):
            y = operator(y).addmm_(x, weight[power])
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
            by_x = powers[0] @ weight[0].mT
            for power in range(1, TERMS):
                by_x.addmm_(powers[power], weight[power].mT)
        if context.needs_input_grad[1]:
            by_weight = torch.stack([x.mT @ part for part in powers])
        return by_x, by_weight, None


class ChebyshevConvolution(nn.Module):
    r""":math:`\mathrm{ReLU}(\sum_{k<3} T_k(\tilde L) X W_k)`."""

    def __init__(
        self, inputs: int, outputs: int, generator: torch.Generator, gain: float = 1
    ) -> None:
        super().__init__()
        bound = gain * (6 / (inputs + outputs)) ** 0.5
        weight = torch.empty(TERMS, inputs, outputs).uniform_(-bound, bound, generator=generator)
        self.weight = nn.Parameter(weight)

    def by_power(self) -> Tensor:
        """The weights of x, L x and L L x: (terms, inputs, outputs)."""
        w0, w1, w2 = self.weight.unbind()
        return torch.stack([w0 - w2, w1, 2 * w2])  # T_2(L) = 2 L^2 - I

    def forward(self, x: Tensor, operator: Operator) -> Tensor:
        return _Chebyshev.apply(x, self.by_power(), operator)


class Bottleneck(nn.Module):
    """A narrow convolution, then a linear map back that starts at zero."""

    def __init__(self, channels: int, hidden: int, generator: torch.Generator) -> None:
        super().__init__()
        self.convolution = ChebyshevConvolution(channels, hidden, generator)
        self.expansion = nn.Parameter(torch.zeros(hidden, channels))

    def forward(self, x: Tensor, operator: Operator) -> Tensor:
        return self.convolution(x, operator) @ self.expansion


class Deviation(nn.Module):
    r""":math:`(I - p \tilde L) (G \circ |X|)`: how far each feature is from the training mean.

    With a ``pooling`` p above 0, each region adds its neighbours' deviations to its own.
    """

    def __init__(self, gain: Tensor, pooling: float) -> None:
        super().__init__()
        self.gain = nn.Parameter(gain, requires_grad=False)
        self.pooling = pooling

    def forward(self, x: Tensor, operator: Operator) -> Tensor:
        own = (x.abs().view(-1, *self.gain.shape) * self.gain).view(x.shape)
        return torch.sub(own, operator(own), alpha=self.pooling) if self.pooling else own


class InvertibleBlock(nn.Module):
    """An additive coupling of two halves, with ``phi`` and ``omega`` any functions of a graph.

    A coupling that is None adds nothing.

    ::

        y1 = x1 + phi(x2)       z1 = (y1 + y2) / 2
        y2 = x2 + omega(y1)     z2 = (y2 - y1) / 2
    """

    def __init__(self, phi: nn.Module | None, omega: nn.Module | None) -> None:
        super().__init__()
        self.phi = phi
        self.omega = omega

    def forward(
        self, x1: Tensor, x2: Tensor, spatial: Operator, functional: Operator
    ) -> tuple[Tensor, Tensor]:
        y1 = x1 + self.phi(x2, spatial) if self.phi else x1
        y2 = x2 + self.omega(y1, functional) if self.omega else x2
        z1 = (y1 + y2).mul_(0.5)
        return z1, z1 - y1

    def inverse(
        self, z1: Tensor, z2: Tensor, spatial: Operator, functional: Operator
    ) -> tuple[Tensor, Tensor]:
        y1, y2 = z1 - z2, z1 + z2
        x2 = y2 - self.omega(y1, functional) if self.omega else y2
        return y1 - self.phi(x2, spatial) if self.phi else y1, x2
