"""From a cohort's matrices to node features, with all that is learned on the way."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bids_idgcn.connectivity import screening
from bids_idgcn.connectivity.edges import (
    blocks,
    centred,
    edge_numbers,
    mean_square,
    observed_mean,
    take_edges,
)
from bids_idgcn.connectivity.graphs import edge_prior
from bids_idgcn.core.presets import NetworkRecipe
from bids_idgcn.core.records import Array
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.training_set import TrainingSet, tangent_vectors


def static_values(training: TrainingSet, recipe: NetworkRecipe) -> Array:
    return training.tangent if recipe.connectivity == "tangent" else training.cohort.correlation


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

    mean: Array
    scale: Array
    slots: Array
    axes: Array | None = None

    @classmethod
    def fit(
        cls,
        kind: str,
        values: Array,
        prior: Array,
        count: int,
        training: TrainingSet,
        how: NetworkRecipe,
    ) -> Self:
        regions, weights = len(training.cohort.atlas), training.weights
        mean = observed_mean(values, weights)
        deviations = centred(values, mean)
        deviations *= prior
        spread = np.sqrt(mean_square(deviations, weights) / len(mean))
        scale = (prior / (spread or 1)).astype(np.float32)
        whole = cls(mean, scale, edge_numbers(regions).copy())
        if count >= regions:
            return whole
        if count == 0:
            return replace(whole, slots=whole.slots[:, :0])
        if how.screening == "pca":
            rows = (take_edges(deviations, row) for row in whole.slots)
            return replace(whole, axes=np.stack([screening.row_components(r, count) for r in rows]))
        if how.screening == "effect":
            scores = screening.effect_scores(deviations, training.labels, weights)
        else:
            scores = training.label_bound.get(
                ("forest", kind),
                lambda: screening.forest_scores(
                    deviations, training.labels, weights, training.seed, training.workers
                ),
            )
        return replace(whole, slots=screening.best_of_rows(scores, count))

    @property
    def width(self) -> int:
        return self.slots.shape[1] if self.axes is None else self.axes.shape[2]

    def standardise(self, values: Array) -> Array:
        deviations = centred(values, self.mean)
        deviations *= self.scale
        return deviations

    def lay_out(self, values: Array) -> Array:
        """(samples, edges) to (samples, regions, width)."""
        rows = take_edges(self.standardise(values), self.slots)
        return rows if self.axes is None else (rows.swapaxes(0, 1) @ self.axes).swapaxes(0, 1)


@dataclass(frozen=True, eq=False)
class NodeFeatures:
    """Each region's static features, then its dynamic ones, and the site covariate.

    Attributes
    ----------
    reference : (edges,) or None
        The mean correlation at which the tangent space is taken; None for plain correlations.
    site_shares : (sites,)
        Each site's share of the training samples.
    """

    static: EdgeFeatures
    dynamic: EdgeFeatures
    reference: Array | None
    sites: tuple[str, ...]
    site_shares: Array

    @classmethod
    def fit(cls, training: TrainingSet, recipe: NetworkRecipe) -> Self:
        cohort = training.cohort
        flat = prior = np.ones(cohort.correlation.shape[1], dtype=np.float32)
        values, reference = static_values(training, recipe), None
        if recipe.connectivity == "tangent":
            reference = training.mean_correlation
            prior = edge_prior(reference, cohort.atlas.centroids)
        count = recipe.features or len(cohort.atlas)
        static = EdgeFeatures.fit(recipe.connectivity, values, prior, count, training, recipe)
        dynamic = EdgeFeatures.fit(
            "variability", cohort.variability, flat, recipe.dynamic_features, training, recipe
        )
        sites, site = np.unique(cohort.sites, return_inverse=True)
        shares = np.bincount(site, training.weights) / training.weights.sum()
        return cls(static, dynamic, reference, tuple(sites.tolist()), shares)

    @property
    def width(self) -> int:
        return self.static.width + self.dynamic.width

    @property
    def slots(self) -> Array:
        """The edge behind each feature of each region, or -1: (regions, width)."""
        return np.hstack([self.static.slots, self.dynamic.slots])

    def static_values(self, cohort: Cohort) -> Array:
        if self.reference is None:
            return cohort.correlation
        return tangent_vectors(cohort, self.reference)

    def lay_out(self, static: Array, variability: Array) -> Array:
        """Two (samples, edges) arrays to (samples, regions, width)."""
        regions, split = len(self.static.slots), self.static.width
        features = np.empty((len(static), regions, self.width), dtype=np.float32)
        for rows in blocks(len(static), regions**2):
            features[rows, :, :split] = self.static.lay_out(static[rows])
            features[rows, :, split:] = self.dynamic.lay_out(variability[rows])
        return features

    def site_covariate(self, sites: Array) -> Array:
        """Centred one-hot sites. Any other name is all zeros, which is the mean site effect."""
        member = sites[:, None] == np.array(self.sites)
        return ((member - self.site_shares) * member.any(1, keepdims=True)).astype(np.float32)
