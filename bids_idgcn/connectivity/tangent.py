"""Correlation matrices as vectors in the tangent space at a reference matrix."""

from collections.abc import Callable

import numpy as np

from bids_idgcn.connectivity.edges import to_matrices
from bids_idgcn.core.records import Array

# Fixed shrinkage: Ledoit-Wolf shrinks short scans more, which would leak site into the features.
SHRINKAGE = 0.3
# Averaging over runs that miss different regions can leave a matrix slightly indefinite.
_SMALLEST_EIGENVALUE = 0.01


class TangentSpace:
    """log(W C W), where C = 0.7 R + 0.3 I and W whitens the mean of C.

    Parameters
    ----------
    mean : (edges,)
        The training samples' mean correlation.
    """

    def __init__(self, mean: Array) -> None:
        self.reference = _apply(_shrunk(mean), lambda values: values)
        self.whitener = _apply(self.reference, lambda values: values**-0.5)

    def transform(self, correlation: Array) -> Array:
        """(samples, edges) correlations, which may miss regions, to (samples, edges) float32."""
        matrices = _shrunk(correlation)
        for row in np.flatnonzero(np.isnan(correlation).any(axis=1)):
            matrices[row] = self._completed(matrices[row])
        logarithms = _apply(self.whitener @ matrices @ self.whitener, np.log)
        first, second = np.triu_indices(len(self.reference), k=1)
        return logarithms[:, first, second].astype(np.float32)

    def _completed(self, matrix: Array) -> Array:
        """Let uncovered regions follow the covered ones as they do in the reference.

        Zeros, or the mean, would not fit the rest of the matrix, and whitening would spread that
        misfit over every edge.
        """
        covered = np.flatnonzero((~np.isnan(matrix)).sum(axis=1) > 1)
        known = np.ix_(covered, covered)
        deviation = np.nan_to_num(matrix - self.reference)[known]
        regression = np.linalg.solve(self.reference[known], self.reference[covered])
        return self.reference + regression.T @ deviation @ regression


def _shrunk(correlation: Array) -> Array:
    return to_matrices((1 - SHRINKAGE) * correlation.astype(float), diagonal=1.0)


def _apply(matrices: Array, function: Callable[[Array], Array]) -> Array:
    values, vectors = np.linalg.eigh(matrices)
    values = function(np.maximum(values, _SMALLEST_EIGENVALUE))
    return (vectors * values[..., None, :]) @ vectors.swapaxes(-1, -2)
