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
