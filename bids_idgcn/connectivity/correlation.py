"""Plain Pearson correlation between regions."""

import numpy as np

from bids_idgcn.connectivity.denoising import usable
from bids_idgcn.core.records import Array


def pearson(signals: Array) -> Array:
    """Correlate the columns of (volumes, regions). A constant or NaN column gives NaN."""
    unit = signals - signals.mean(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        unit /= np.sqrt(np.einsum("tr,tr->r", unit, unit))
    return unit.T @ unit


def correlation(series: Array) -> Array:
    """Correlate regions over the kept volumes, with no shrinkage: it would encode scan length."""
    kept, _ = usable(series)
    return np.clip(pearson(series[kept]), -1, 1)


def is_matrix(values: Array) -> bool:
    """Whether a table is a connectivity matrix, whole or one triangle of it, and so no series."""
    if values.shape[0] != values.shape[1]:
        return False
    finite = np.nan_to_num(values, posinf=0, neginf=0)
    upper, lower = np.triu(finite, 1), np.triu(finite.T, 1)
    return upper.any() != lower.any() or np.allclose(upper, lower, 0, 1e-3 * upper.std())
