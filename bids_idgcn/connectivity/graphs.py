"""The spatial and the functional graph of each sample. Nothing here is learned."""

import numpy as np

from bids_idgcn.connectivity.edges import to_matrices
from bids_idgcn.core.records import Array

# The centroids of an atlas with two-sided regions can all but coincide on the midline.
_SHORTEST_EDGE_MM = 10.0
_LENGTH_EXPONENT = 0.4


def distances(centroids: Array) -> Array:
    """(regions, regions) distances between centroids."""
    return np.linalg.norm(centroids[:, None] - centroids, axis=-1)


def adjacencies(correlation: Array, centroids: Array, neighbors: int) -> tuple[Array, Array]:
    """Both k-nearest-neighbour graphs, symmetrised and weighted by \\|R\\|.

    Parameters
    ----------
    correlation : (samples, edges)
        An uncovered region is left without edges.
    centroids : (regions, 3)
        If they are NaN, the spatial graph is empty.

    Returns
    -------
    spatial, functional : (samples, regions, regions)
    """
    matrices = to_matrices(correlation, diagonal=np.nan)
    missing = np.isnan(matrices)
    strength = np.where(missing, 0, np.abs(matrices))
    apart = distances(centroids)
    np.fill_diagonal(apart, np.inf)
    return (
        strength * (_nearest(apart, neighbors) & ~np.isnan(apart)),
        strength * _nearest(np.where(missing, np.inf, -matrices), neighbors),
    )


def _nearest(apart: Array, neighbors: int) -> Array:
    count = min(neighbors, apart.shape[-1] - 1)
    linked = np.zeros(apart.shape, dtype=bool)
    nearest = np.argpartition(apart, count, axis=-1)[..., :count]
    np.put_along_axis(linked, nearest, True, axis=-1)
    return linked | linked.swapaxes(-1, -2)


def edge_prior(mean_correlation: Array, centroids: Array) -> Array:
    """How much each edge is expected to matter, (edges,), from space and function alone.

    Short edges mostly carry blur and head motion, and strong edges are measured more reliably
    than weak ones, so the prior grows with both length and mean correlation.
    """
    length = distances(centroids)[np.triu_indices(len(centroids), k=1)]
    prior = np.fmax(length, _SHORTEST_EDGE_MM) ** _LENGTH_EXPONENT * np.exp(mean_correlation)
    return (prior / prior.mean()).astype(np.float32)
