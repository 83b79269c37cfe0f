"""From a cohort's matrices to node features, with all that is learned on the way."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from bids_idgcn.connectivity import screening
from bids_idgcn.connectivity.edges import edge_numbers
from bids_idgcn.connectivity.graphs import edge_prior
from bids_idgcn.connectivity.tangent import pick
from bids_idgcn.core.presets import NetworkRecipe
from bids_idgcn.core.records import Array
from bids_idgcn.models.devices import fetch
from bids_idgcn.models.tensors import CohortTensors
from bids_idgcn.models.training_set import TrainingSet


@dataclass(frozen=True, eq=False)
class EdgeFeatures:
    """One kind of edge value, centred, at unit overall SD, and laid out as each region's features.

    Attributes
    ----------
    mean, scale : (edges,)
    slots : (regions, kept)
        The edge behind each feature; -1 is the region's place in its own row, which stays 0.
    axes : (regions, kept, components) or None
        With PCA, what each region's whole row is projected on.
    """

    mean: Tensor
    scale: Tensor
    slots: Tensor
    axes: Tensor | None = None
    tempered: bool = False

    @property
    def width(self) -> int:
        return self.slots.shape[1] if self.axes is None else self.axes.shape[2]

    def standardise(self, values: Tensor) -> Tensor:
        """A missing edge takes the mean, so it says nothing."""
        standard = self._scaled(values)
        return standard.div_(_noise(standard)) if self.tempered else standard

    def presence(self, values: Tensor) -> Tensor:
        """(samples, 1): the share of its usual size that tempering leaves a feature of noise."""
        return _noise(self._scaled(values)).rsqrt()

    def _scaled(self, values: Tensor) -> Tensor:
        return (values - self.mean).nan_to_num_().mul_(self.scale)

    def by_region(self, edges: Tensor) -> Tensor:
        """(samples, edges) to (samples, regions, kept)."""
        rows = pick(pad(edges, (1, 0)), self.slots.flatten() + 1)
        return rows.view(len(edges), *self.slots.shape)

    def lay_out(self, values: Tensor) -> Tensor:
        """(samples, edges) values to (samples, regions, width) features."""
        rows = self.by_region(self.standardise(values))
        return rows if self.axes is None else (rows.swapaxes(0, 1) @ self.axes).swapaxes(0, 1)

    def by_edge(self, rows: Tensor) -> Tensor:
        """Add up each edge's places in (samples, regions, kept): (samples, edges)."""
        padded = pad(rows.flatten(1), (1, 0))
        return pick(padded, self._places[0]).add_(pick(padded, self._places[1]))

    @property
    def copies(self) -> Tensor:
        """In how many of its two regions' rows each edge was kept."""
        return (self._places > 0).sum(dim=0)

    @cached_property
    def _places(self) -> Tensor:
        """Each edge's place, from 1, in its first and in its second region's row; 0 if none."""
        (regions, kept), device = self.slots.shape, self.slots.device
        first = torch.triu_indices(regions, regions, 1, device=device)[0]
        side = (first[self.slots] != torch.arange(regions, device=device)[:, None]).long()
        places = self.slots.new_zeros(2, len(first) + 1)
        numbers = torch.arange(1, regions * kept + 1, device=device).view(regions, kept)
        return places.index_put_((side, self.slots + 1), numbers)[:, 1:]


@dataclass(frozen=True, eq=False)
class AllEdges:
    """Every edge of one kind before screening, which permutations of the labels share.

    ``values`` are the training samples' standardised edges, and ``spread`` is each edge's SD.
    """

    features: EdgeFeatures
    values: Tensor
    spread: Tensor

    @classmethod
    def of(cls, tensors: CohortTensors, kind: str, *, tempered: bool = False) -> Self:
        """``kind`` is tangent, pearson or variability."""
        return tensors.memo.get((kind, tempered), lambda: cls._fit(tensors, kind, tempered))

    @classmethod
    def _fit(cls, tensors: CohortTensors, kind: str, tempered: bool) -> Self:
        atlas = tensors.cohort.atlas
        if kind == "tangent":
            values = tensors.tangent()
            prior = tensors.put(edge_prior(tensors.reference, atlas.centroids))
        else:
            values = tensors.correlation if kind == "pearson" else tensors.variability
            prior = torch.ones_like(values[0])
        slots = torch.tensor(edge_numbers(len(atlas)), device=tensors.device)
        centring = EdgeFeatures(tensors.mean(values), prior, slots)
        standard = tensors.by_block(lambda rows: centring.standardise(values[rows]))
        size = spread_of(standard, tensors).square().mean().sqrt()
        features = replace(centring, scale=prior / size.where(size > 0, 1), tempered=tempered)
        for rows in tensors.blocks():
            standard[rows] = features.standardise(values[rows])
        return cls(features, standard, spread_of(standard, tensors))

    def effects(self, contrasts: Tensor) -> Tensor:
        """The z of each edge's group difference, for each row of ``contrasts``."""
        return contrasts @ self.values / self.spread.clamp_min(1e-9)

    def screened(self, count: int, training: TrainingSet, method: str) -> EdgeFeatures:
        """Keep ``count`` features in each region's row."""
        whole = self.features
        if count >= len(whole.slots):
            return whole
        if count == 0:
            return replace(whole, slots=whole.slots[:, :0])
        if method == "pca":
            rows = (self.values[:, row] * (row >= 0) for row in whole.slots)
            axes = [screening.row_components(row, count) for row in rows]
            return replace(whole, axes=torch.stack(axes))
        if method == "effect":
            scores = self.effects(training.contrasts()[-1]).abs()
        else:
            scores = training.memo.get(self, lambda: self._forest_scores(training))
        return replace(whole, slots=screening.best_of_rows(scores, count))

    def _forest_scores(self, training: TrainingSet) -> Tensor:
        labelled = fetch(self.values), training.labels, training.weights
        tensors = training.tensors
        return tensors.put(screening.forest_scores(*labelled, training.seed, tensors.workers))


def _noise(standard: Tensor) -> Tensor:
    """Each scan's variance over the training scans', if above it. Evidence is worth its inverse."""
    return standard.square().mean(dim=1, keepdim=True).clamp_min(1)


def spread_of(centred: Tensor, tensors: CohortTensors) -> Tensor:
    """Each column's weighted root mean square."""
    shares = tensors.put(tensors.weights / tensors.weights.sum())
    total = torch.zeros_like(centred[0])
    for rows in tensors.blocks():
        total += shares[rows] @ centred[rows].square()
    return total.sqrt()


@dataclass(frozen=True, eq=False)
class Sites:
    """The training sites, and each one's share of the training samples."""

    names: tuple[str, ...]
    shares: Array

    @classmethod
    def of(cls, tensors: CohortTensors) -> Self:
        names, site = np.unique(tensors.cohort.sites, return_inverse=True)
        return cls(
            tuple(names.tolist()), np.bincount(site, tensors.weights) / tensors.weights.sum()
        )

    def covariate(self, sites: Array) -> Array:
        """Centred one-hot sites. Any other name is all zeros, which is the mean site effect."""
        member = sites[:, None] == np.array(self.names)
        return (member - self.shares) * member.any(1, keepdims=True)


@dataclass(frozen=True, eq=False)
class NodeFeatures:
    """Each region's static features, then its dynamic ones, and the site covariate.

    ``reference`` is the mean correlation at which the tangent space is taken, or None for plain
    correlations.
    """

    static: EdgeFeatures
    dynamic: EdgeFeatures
    reference: Array | None
    sites: Sites

    @classmethod
    def fit(cls, training: TrainingSet, recipe: NetworkRecipe) -> Self:
        tensors, method = training.tensors, recipe.screening
        static = AllEdges.of(tensors, recipe.connectivity, tempered=recipe.tempered)
        return cls(
            static.screened(recipe.features or len(tensors.cohort.atlas), training, method),
            AllEdges.of(tensors, "variability").screened(recipe.dynamic_features, training, method),
            tensors.reference if recipe.connectivity == "tangent" else None,
            Sites.of(tensors),
        )

    @property
    def width(self) -> int:
        return self.static.width + self.dynamic.width

    def static_values(self, tensors: CohortTensors) -> Tensor:
        return tensors.correlation if self.reference is None else tensors.tangent(self.reference)

    def lay_out(self, static: Tensor, variability: Tensor) -> Tensor:
        """Two (samples, edges) tensors to (samples, regions, width)."""
        return torch.cat([self.static.lay_out(static), self.dynamic.lay_out(variability)], dim=2)

    def by_edge(self, values: Tensor) -> Tensor:
        """Add up an edge's two rows, and its correlation and variability: (samples, edges)."""
        static, dynamic = values.split([self.static.width, self.dynamic.width], dim=2)
        return self.static.by_edge(static).add_(self.dynamic.by_edge(dynamic))
