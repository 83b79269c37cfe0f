"""Edge vectors: the upper triangle of a symmetric matrix, row by row, without the diagonal."""

import math
from functools import cache

import numpy as np

from bids_idgcn.core.records import Array


def region_count(edges: int) -> int:
    return (1 + math.isqrt(1 + 8 * edges)) // 2


@cache
def edge_numbers(regions: int) -> Array:
    """The edge at each place of the matrix, (regions, regions); -1 on the diagonal."""
    first, second = np.triu_indices(regions, k=1)
    numbers = np.full((regions, regions), -1)
    numbers[first, second] = numbers[second, first] = np.arange(len(first))
    numbers.flags.writeable = False
    return numbers


def take_edges(vectors: Array, numbers: Array, fill: float = 0.0) -> Array:
    """Lay (..., edges) out in the shape of ``numbers``, with ``fill`` where that is -1."""
    taken = np.take(vectors, numbers, axis=-1)
    taken[..., numbers < 0] = fill
    return taken


def to_matrices(vectors: Array, diagonal: float = 0.0) -> Array:
    """(..., edges) to (..., regions, regions)."""
    return take_edges(vectors, edge_numbers(region_count(vectors.shape[-1])), diagonal)


def weighted_observed(values: Array, weights: Array) -> Array:
    """The weighted mean over the first axis of the values that are there; NaN where none is."""
    observed = ~np.isnan(values)
    total = np.einsum("n,n...->...", weights, np.where(observed, values, 0), dtype=float)
    count = np.einsum("n,n...->...", weights, observed, dtype=float)
    return ratio(total, count)


def ratio(part: Array, whole: Array) -> Array:
    """``part / whole``, and NaN where there is no whole."""
    return np.divide(part, whole, out=np.full(np.shape(part), np.nan), where=whole > 0)


def centred(vectors: Array, mean: Array) -> Array:
    """Deviations from ``mean``; a missing edge takes the mean, so it says nothing."""
    deviations = vectors - mean
    deviations[np.isnan(deviations)] = 0
    return deviations


def mean_square(vectors: Array, weights: Array) -> float:
    """The weighted mean of the samples' squared norms."""
    return float(np.average(np.einsum("ne,ne->n", vectors, vectors), weights=weights))


def blocks(samples: int, values_each: int, budget: int = 2**19) -> list[slice]:
    """Cut rows into blocks of about ``budget`` values, which bounds temporary memory."""
    size = max(1, budget // max(1, values_each))
    return [slice(start, min(start + size, samples)) for start in range(0, samples, size)]
