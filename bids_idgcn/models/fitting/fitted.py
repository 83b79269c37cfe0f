"""One atlas's trained network, with everything it needs to read new samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from bids_idgcn.core.errors import UsageError
from bids_idgcn.core.presets import NetworkRecipe
from bids_idgcn.core.records import Array, Atlas
from bids_idgcn.models.devices import fetch
from bids_idgcn.models.fitting.features import NodeFeatures
from bids_idgcn.models.tensors import CohortTensors
from bids_idgcn.nn.inputs import Inputs
from bids_idgcn.nn.layers import Bottleneck, ChebyshevConvolution
from bids_idgcn.nn.networks import IDGCN, Head, Network

# Couplings of full size would start by scrambling the features, and their inverse would show
# that scrambling in place of what was learned.
_COUPLING_GAIN = 0.05


@dataclass(frozen=True, eq=False)
class Fitted:
    """``members`` are averaged as log-odds.

    ``view`` names what a closed-form fit chose beside the ridge. If that is a deviation, which is
    never negative, ``usual`` holds each edge's mean contribution in the training set. A feature
    that was filled in or tempered lacks some of that, which must not count as evidence.
    """

    recipe: NetworkRecipe
    atlas: Atlas
    features: NodeFeatures
    members: Sequence[Network]
    view: str | None = None
    usual: Tensor | None = None

    def inputs(self, tensors: CohortTensors, sites: Array) -> Inputs:
        """All samples as the network reads them. ``sites`` are the model's names for theirs."""
        return next(self.blocks(tensors, sites, [slice(None)]))

    def blocks(
        self, tensors: CohortTensors, sites: Array, parts: Sequence[slice] = ()
    ) -> Iterator[Inputs]:
        """The same a block at a time, which bounds the memory."""
        static = self.features.static_values(tensors)
        covariate = tensors.put(self.features.sites.covariate(sites))
        graphs = tensors.graphs(self.atlas.centroids, self.recipe.neighbors)
        for rows in parts or tensors.blocks():
            features = self.features.lay_out(static[rows], tensors.variability[rows])
            spatial, functional = (own.take(rows) for own in graphs)
            presence = None
            if self.usual is not None:
                covered = tensors.correlation[rows].isfinite()
                presence = covered * self.features.static.presence(static[rows])
            yield Inputs(features, covariate[rows], spatial, functional, presence)

    def forward(self, inputs: Inputs) -> Tensor:
        output = torch.stack([member(inputs) for member in self.members]).mean(dim=0)
        if self.usual is None or inputs.presence is None:
            return output
        return output + (1 - inputs.presence) @ self.usual

    def log_odds(self, tensors: CohortTensors, sites: Array) -> Array:
        return fetch(torch.cat(list(map(self.forward, self.blocks(tensors, sites))))).astype(float)

    def site_effects(self, sites: Array) -> Array:
        effects = torch.stack([member.head.site for member in self.members]).mean(dim=0)
        return self.features.sites.covariate(sites) @ fetch(effects)

    @property
    def baseline(self) -> float:
        """The log-odds of an average person at an average site."""
        bias = torch.cat([member.head.bias for member in self.members]).mean()
        return fetch(bias if self.usual is None else bias + self.usual.sum()).item()

    def contributions(self, inputs: Inputs) -> Tensor:
        """Each edge's contribution to each sample's log-odds: (samples, edges).

        These are integrated gradients from the training mean, where the features are zero. The
        network is linear along that ray, so the integral is exactly input times gradient.
        """
        by_edge = self.features.by_edge(self._gradient(inputs).mul_(inputs.features))
        if self.usual is None or inputs.presence is None:
            return by_edge
        return by_edge.sub_(inputs.presence * self.usual)

    def attributions(self, tensors: CohortTensors, sites: Array) -> Tensor:
        return torch.cat(list(map(self.contributions, self.blocks(tensors, sites))))

    def edge_features(self, tensors: CohortTensors, sites: Array) -> Tensor:
        return self.features.static_values(tensors)

    def slopes(self, tensors: CohortTensors, sites: Array) -> Tensor:
        """The gradient of each sample's log-odds by its ``edge_features``, before tempering."""
        static = self.features.static
        rows = (self._gradient(part)[..., : static.width] for part in self.blocks(tensors, sites))
        return torch.cat(list(map(static.by_edge, rows))) * static.scale

    def _gradient(self, inputs: Inputs) -> Tensor:
        members = self.invertible_members()
        parts = [part for member in members for part in member.code_and_gradients(inputs)[1]]
        return sum(parts[1:], parts[0]).div_(len(members)).view_as(inputs.features)

    def invertible_members(self) -> list[IDGCN]:
        members = [member for member in self.members if isinstance(member, IDGCN)]
        if not members or self.features.static.axes is not None:
            raise UsageError("Only the presets default and paper can be traced back to edges.")
        return members


def new_network(recipe: NetworkRecipe, features: NodeFeatures, seed: int) -> Network:
    """An untrained network, on the device of ``features``."""
    generator, width = torch.Generator().manual_seed(seed), features.width
    regions, sites = len(features.static.slots), len(features.sites.names)

    def coupling() -> nn.Module | None:
        if recipe.hidden is None:
            return ChebyshevConvolution(width, width, generator, _COUPLING_GAIN)
        # A bottleneck starts at zero, so without training it would only cost time.
        return Bottleneck(width, recipe.hidden, generator) if recipe.epochs else None

    if recipe.network == "invertible":
        network: Network = IDGCN(recipe.depth, coupling, Head(2, regions * width, sites))
    else:
        from bids_idgcn.nn.plain import PLAIN_NETWORKS  # PyTorch Geometric is slow to import

        hidden = recipe.hidden or width
        head = Head(1, regions * hidden, sites)
        network = PLAIN_NETWORKS[recipe.network](width, hidden, head, generator)
    return network.to(features.static.mean.device)
