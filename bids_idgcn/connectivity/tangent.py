"""Correlation matrices as vectors in the tangent space at a reference matrix, in torch."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch import Tensor

from bids_idgcn.connectivity.edges import edge_numbers, region_count, to_matrices
from bids_idgcn.core.records import Array

# Fixed shrinkage: Ledoit-Wolf shrinks short scans more, which would leak site into the features.
SHRINKAGE = 0.3
# Averaging over runs that miss different regions can leave a matrix slightly indefinite.
_SMALLEST_EIGENVALUE = 0.01
_SQUARINGS = 24


class EdgeLayout:
    """Moves values between (..., edges) and (..., regions, regions) on one device."""

    def __init__(self, edges: int, device: torch.device) -> None:
        self.regions = region_count(edges)
        first, second = np.triu_indices(self.regions, k=1)
        self._numbers = torch.tensor(edge_numbers(self.regions).ravel(), device=device).clamp_min(0)
        self._places = torch.tensor(first * self.regions + second, device=device)

    def shrunk(self, correlation: Tensor) -> Tensor:
        """C = 0.7 R + 0.3 I."""
        matrices = pick((1 - SHRINKAGE) * correlation, self._numbers)
        matrices[:, :: self.regions + 1] = 1
        return matrices.view(-1, self.regions, self.regions)

    def upper(self, matrices: Tensor) -> Tensor:
        return pick(matrices.flatten(1), self._places)


def pick(rows: Tensor, columns: Tensor) -> Tensor:
    """``rows[:, columns]``, by the call that is fastest on a CPU."""
    return rows.gather(1, columns.expand(len(rows), -1))


class TangentSpace:
    """log(W C W), where C = 0.7 R + 0.3 I and W whitens the mean of C.

    Parameters
    ----------
    mean : (edges,)
        The training samples' mean correlation.
    """

    def __init__(self, mean: Array, device: torch.device) -> None:
        shrunk = to_matrices((1 - SHRINKAGE) * mean.astype(float), diagonal=1.0)
        values, vectors = np.linalg.eigh(shrunk)
        values = np.maximum(values, _SMALLEST_EIGENVALUE)
        self.reference, self.whitener = (
            torch.tensor((vectors * values**power) @ vectors.T, dtype=torch.float32, device=device)
            for power in (1, -0.5)
        )
        self.layout = EdgeLayout(len(mean), device)

    def transform(self, correlation: Tensor, missing: Array) -> Tensor:
        """(samples, edges) correlations to tangent vectors; ``missing`` marks their NaN."""
        matrices = self.layout.shrunk(correlation)
        for row in np.flatnonzero(missing.any(axis=1)):
            covered = np.any(to_matrices(~missing[row]), axis=1)
            matrices[row] = self._completed(matrices[row], covered)
        return self.layout.upper(logarithm(matrices.device)(self._whitened(matrices)))

    def _whitened(self, matrices: Tensor) -> Tensor:
        return (matrices @ self.whitener).mT @ self.whitener

    def _completed(self, matrix: Tensor, covered: Array) -> Tensor:
        """Let uncovered regions follow the covered ones as they do in the reference.

        Zeros, or the mean, would not fit the rest of the matrix, and whitening would spread that
        misfit over every edge.
        """
        known = torch.tensor(np.flatnonzero(covered), device=matrix.device)
        deviation = (matrix - self.reference).nan_to_num()[known][:, known]
        regression = torch.linalg.solve_ex(self.reference[known][:, known], self.reference[known])
        return self.reference + regression.result.T @ deviation @ regression.result


def logarithm(device: torch.device) -> Callable[[Tensor], Tensor]:
    """CUDA decomposes matrices of this size one at a time, but multiplies them all at once."""
    return log_by_eigenvalues if device.type == "cpu" else log_by_products


def log_by_eigenvalues(matrices: Tensor) -> Tensor:
    values, vectors = torch.linalg.eigh(matrices)
    return (vectors * values.clamp_min(_SMALLEST_EIGENVALUE).log()[:, None]) @ vectors.mT


def log_by_products(matrices: Tensor) -> Tensor:
    """The same logarithm, as a sum of the terms I - (I - X)^(2^k).

    For small x these are 1 - exp(-2^k x), and log x is an integral over such terms, which a
    sum over doubling rates gives to six digits. Each term is one product away from the last.
    The rare matrix with an eigenvalue below the floor is decomposed after all.
    """
    scale = 8 * torch.linalg.matrix_norm(matrices, keepdim=True)
    constant, *weights = _series_weights()
    term, total = matrices / scale, torch.zeros_like(matrices)
    for weight in weights:
        total.add_(term, alpha=weight)
        term = torch.baddbmm(term, term, term, beta=2, alpha=-1)
    total.diagonal(dim1=1, dim2=2).add_(scale[:, 0].log() + constant)
    floor = _SMALLEST_EIGENVALUE * torch.eye(matrices.shape[1], device=matrices.device)
    for row in np.flatnonzero(torch.linalg.cholesky_ex(matrices - floor).info.cpu().numpy()):
        total[row] = log_by_eigenvalues(matrices[row, None])[0]
    return total


@cache
def _series_weights() -> list[float]:
    x = np.geomspace(2.0 ** (5 - _SQUARINGS), 1 / 8, 2000)
    terms = -np.expm1(np.outer(np.log1p(-x), 2.0 ** np.arange(_SQUARINGS)))
    # Small weights, which a cut-off for weak directions ensures, do not amplify rounding.
    return np.linalg.lstsq(np.column_stack([x**0, terms]), np.log(x), rcond=1e-6)[0].tolist()
