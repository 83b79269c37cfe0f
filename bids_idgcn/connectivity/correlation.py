"""Plain Pearson correlation between regions, and between runs."""

import numpy as np

from bids_idgcn.connectivity.denoising import usable
from bids_idgcn.core.records import Array


def pearson(signals: Array) -> Array:
    """Correlate the columns of (volumes, regions). A constant or NaN column gives NaN."""
    unit = _unit(signals)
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


def likeness(first: Array, second: Array) -> float:
    """The regions' mean correlation between two runs, at the shift in time that suits them best."""
    length = len(first) + len(second)

    def spectrum(series: Array) -> Array:
        kept, unit = usable(series)[0], np.zeros(series.shape)
        unit[kept] = np.nan_to_num(_unit(series[kept]))
        return np.fft.rfft(unit, length, axis=0)

    product = (spectrum(first) * spectrum(second).conj()).sum(axis=1)
    shared = (usable(first)[1] & usable(second)[1]).sum()
    return float(np.fft.irfft(product, length).max() / max(shared, 1))


def _unit(signals: Array) -> Array:
    centred = signals - signals.mean(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        centred /= np.sqrt(np.einsum("tr,tr->r", centred, centred))
    return centred
