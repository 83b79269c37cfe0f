"""Censoring, filtering and confound regression of parcel series.

Series are (volumes, regions). A censored volume is a row of NaN and an uncovered region a column
of NaN, so nothing ever shifts in time or between regions. nilearn takes over a second to import,
so it is imported where it is used.
"""

import numpy as np

from bids_idgcn.connectivity.recipe import COSINE_HIGH_PASS, Band
from bids_idgcn.core.errors import DataError
from bids_idgcn.core.records import Array

MIN_SEGMENT = 5  # volumes between two censored ones that are worth keeping, as in nilearn
# In robust SDs. ABIDE's worst volumes reach 4.4 and 38.
SPIKE_IN_MOST_REGIONS = 10
SPIKE_IN_ONE_REGION = 50
_SD_PER_MAD = 1.4826
_DEFAULT_PADDING = 33  # volumes that scipy adds at each end for nilearn's band-pass


def usable(series: Array) -> tuple[Array, Array]:
    """Masks of the kept volumes and of the covered regions."""
    present = ~np.isnan(series)
    return np.any(present, axis=1), np.any(present, axis=0)


def without_constants(series: Array) -> Array:
    """Mark the regions that never change as uncovered."""
    kept = series[usable(series)[0]]
    return np.where(np.ptp(kept, axis=0) > 0, series, np.nan) if len(kept) > 1 else series


def without_spikes(series: Array) -> Array:
    """Censor the volumes that are no brain signal, however little the head moved.

    In those, most regions are over 10 robust SDs from their medians, or one is over 50.
    """
    kept, covered = usable(series)
    if not kept.any():
        return series
    values = series[np.ix_(kept, covered)]
    distance = np.abs(values - np.median(values, axis=0))
    spread = _SD_PER_MAD * np.median(distance, axis=0)
    distance = distance[:, spread > 0] / spread[spread > 0]
    most = (distance > SPIKE_IN_MOST_REGIONS).sum(axis=1) > distance.shape[1] / 2
    kept[kept] = ~(most | (distance > SPIKE_IN_ONE_REGION).any(axis=1))
    return np.where(kept[:, np.newaxis], series, np.nan)


def high_motion(displacement: Array, limit: float) -> Array:
    """Mask the volumes that moved more than ``limit``, and short stretches between them."""
    censored = displacement > limit
    stretch = np.cumsum(censored)
    lengths = np.bincount(stretch, ~censored)
    return censored | (censored.any() & (lengths[stretch] < MIN_SEGMENT))


def cosine_drifts(volumes: int, repetition_time: float) -> Array:
    """The regressors of fMRIPrep's high-pass filter, (volumes, cosines)."""
    orders = np.arange(1, int(2 * volumes * COSINE_HIGH_PASS * repetition_time) + 1)
    return np.sqrt(2 / volumes) * np.cos(
        np.pi / volumes * np.outer(np.arange(volumes) + 0.5, orders)
    )


def below_nyquist(band: Band, repetition_time: float) -> Band:
    """Drop a low-pass that a run sampled this slowly satisfies anyway."""
    nyquist = 0.5 / repetition_time
    if band.high_pass and band.high_pass >= nyquist:
        raise DataError(
            f"a high-pass at {band.high_pass:g} Hz leaves nothing of a run whose repetition time "
            f"is {repetition_time:g} s. Cut-offs are in Hz; 0.01 is usual."
        )
    return band._replace(low_pass=None) if band.low_pass and band.low_pass >= nyquist else band


def band_pass(
    signals: Array,
    kept: Array,
    repetition_time: float,
    band: Band,
    *,
    degree: int = 3,
    padtype: str = "odd",
    padlen: int | None = None,
) -> Array:
    """Filter the rows of ``signals``, which were taken at the volumes ``kept`` (a mask).

    Gaps are bridged by a spline of ``degree`` first, so no censored value reaches the filter.
    The defaults are those of ``nilearn.signal.clean``.
    """
    from nilearn.signal import butterworth
    from scipy.interpolate import make_interp_spline

    times = np.flatnonzero(kept)
    times -= times[0]
    if times[-1] >= len(times):
        signals = make_interp_spline(times, signals, k=degree)(np.arange(times[-1] + 1))
    if len(signals) <= (padlen or _DEFAULT_PADDING):
        padlen = len(signals) - 1
    return butterworth(
        signals, 1 / repetition_time, **band._asdict(), padtype=padtype, padlen=padlen, copy=True
    )[times]


def denoise(series: Array, regressors: Array, repetition_time: float, band: Band) -> Array:
    """Filter series and regressors alike, then regress on the kept volumes.

    With no regressors and no filter, the series are returned as they are.
    """
    kept, covered = usable(series)
    both = np.hstack([series[np.ix_(kept, covered)], _varying(regressors[kept])])
    if any(band):
        both = band_pass(both, kept, repetition_time, band)
    signals, confounds = np.hsplit(both, [covered.sum()])
    if confounds.size:
        from nilearn.signal import clean

        signals = clean(
            signals - signals.mean(axis=0),
            confounds=confounds,
            detrend=False,
            standardize=None,
            filter=False,
        )
    result = np.full(series.shape, np.nan)
    result[np.ix_(kept, covered)] = signals
    return result


def degrees_of_freedom(kept: int, regressors: int, repetition_time: float, band: Band) -> float:
    """Volumes that are left after the filter's share, the regressors and the mean."""
    nyquist = 0.5 / repetition_time
    passed = min(band.low_pass or nyquist, nyquist) - (band.high_pass or 0)
    return max(0.0, kept * passed / nyquist - regressors - 1)


def _varying(regressors: Array) -> Array:
    # A filter would turn a constant column into rounding noise, which is then regressed out.
    return regressors[:, np.ptp(regressors, axis=0) > 0]
