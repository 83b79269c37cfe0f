"""How much each edge's correlation varies over sliding windows."""

import numpy as np

from bids_idgcn.connectivity.correlation import pearson
from bids_idgcn.connectivity.denoising import band_pass, below_nyquist, usable
from bids_idgcn.connectivity.recipe import Band
from bids_idgcn.core.records import Array

# On a fixed band, a window holds as many independent samples at any repetition time.
BAND = Band(0.01, 0.1)
STEP_SECONDS = 10.0
MIN_KEPT_SHARE = (
    0.8  # fewer volumes make a window's correlation noisier, which reads as variability
)
MIN_WINDOWS = 3
_MIN_VOLUMES = 3
_PADDING_SECONDS = 100.0


def windows(kept: Array, repetition_time: float, seconds: float) -> list[slice]:
    """The windows, on the scan's own time axis, that censoring has left nearly whole."""
    length = max(_MIN_VOLUMES, round(seconds / repetition_time))
    step = max(1.0, STEP_SECONDS / repetition_time)
    starts = np.arange(kept.argmax(), len(kept) - length + 0.5, step).round().astype(int)
    spans = [slice(start, start + length) for start in starts]
    return [span for span in spans if kept[span].sum() >= MIN_KEPT_SHARE * length]


def variability(series: Array, repetition_time: float, seconds: float) -> tuple[Array, int]:
    """Each edge's SD over windows, (regions, regions), and the number of windows.

    The matrix is NaN throughout when there are fewer than ``MIN_WINDOWS``.
    """
    kept, covered = usable(series)
    spans = windows(kept, repetition_time, seconds)
    if len(spans) < MIN_WINDOWS:
        return np.full((len(covered), len(covered)), np.nan), len(spans)

    # Straight bridges and mirrored ends, because splines and odd padding amplify single noisy
    # volumes, the more so the faster the sampling.
    filtered = np.full(series.shape, np.nan)
    filtered[np.ix_(kept, covered)] = band_pass(
        series[np.ix_(kept, covered)],
        kept,
        repetition_time,
        below_nyquist(BAND, repetition_time),
        degree=1,
        padtype="even",
        padlen=round(_PADDING_SECONDS / repetition_time),
    )
    total, squares = np.zeros((2, len(covered), len(covered)))
    for span in spans:
        matrix = pearson(filtered[span][kept[span]])
        total += matrix
        squares += matrix * matrix
    count = len(spans)
    return np.sqrt(np.maximum(squares - total * total / count, 0) / (count - 1)), count
