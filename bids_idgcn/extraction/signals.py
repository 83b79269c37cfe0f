"""One run's parcel series and regressors, read from an image or from another tool's table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bids_idgcn.bids.history import repetition_time
from bids_idgcn.bids.sources import Source
from bids_idgcn.connectivity.denoising import (
    cosine_drifts,
    high_motion,
    usable,
    without_constants,
    without_spikes,
)
from bids_idgcn.connectivity.recipe import ExtractionRecipe
from bids_idgcn.core.errors import DataError
from bids_idgcn.core.records import Array
from bids_idgcn.extraction.atlas import AtlasSource
from bids_idgcn.extraction.confounds import Confounds
from bids_idgcn.extraction.images import Bold
from bids_idgcn.extraction.parcels import Parcels, parcel_means
from bids_idgcn.extraction.series import read_parcel_series


@dataclass(frozen=True, eq=False)
class Signals:
    """A run after its dummy scans, not yet denoised.

    ``series`` is (volumes, regions), with NaN for censored volumes and for uncovered regions.
    ``parcels`` and ``affine`` are there when an image was read.
    """

    series: Array
    repetition_time: float
    dummy_scans: int
    displacement: Array | None
    regressors: dict[str, Array] = field(default_factory=dict)
    parcels: Parcels | None = None
    affine: Array | None = None

    @cached_property
    def kept(self) -> Array:
        return usable(self.series)[0]


def read_signals(
    source: Source, recipe: ExtractionRecipe, atlases: Sequence[AtlasSource]
) -> list[Signals]:
    """The run in each atlas. An image is read once for all of them."""
    if source.is_image:
        return _from_image(source, recipe, atlases)
    return [_from_table(source, recipe, atlas) for atlas in atlases]


def _from_image(
    source: Source, recipe: ExtractionRecipe, atlases: Sequence[AtlasSource]
) -> list[Signals]:
    bold = Bold(source.file.path)
    seconds = repetition_time(
        source.file, source.history, recipe.repetition_time, bold.repetition_time
    )
    confounds = Confounds(source.confounds, bold.volumes) if source.confounds else None
    displacement = confounds.displacement if confounds else None
    dummies = recipe.dummy_scans
    if dummies is None:
        dummies = confounds.dummy_scans if confounds else 0
    regressors = _regressors(source, recipe, confounds, dummies, seconds)
    kept = _kept(source, recipe, bold.volumes, dummies, displacement)
    found = parcel_means(bold, atlases, source.file.space, source.mask, kept)
    if (present := usable(np.hstack([parcels.series for parcels in found]))[0]).any():
        kept &= present
    moved = None if displacement is None else displacement[dummies:]
    results = []
    for parcels in found:
        covered = np.where(parcels.coverage >= recipe.min_coverage, parcels.series, np.nan)
        series = _screened(source, covered[dummies:], kept)
        results.append(
            Signals(series, seconds, dummies, moved, regressors, parcels, bold.grid.affine)
        )
    return results


def _regressors(
    source: Source, recipe: ExtractionRecipe, table: Confounds | None, dummies: int, seconds: float
) -> dict[str, Array]:
    """The strategy's regressors after the dummy scans. Cosines that the table lacks are made."""
    if not recipe.regresses:
        return {}
    if table is None:
        raise DataError(
            f"{source.file.path}: this run has no desc-confounds_timeseries.tsv, which "
            f"--denoise-strategy {recipe.denoise_strategy} needs. Restore it, or use "
            "--denoise-strategy none for images that are already denoised."
        )
    columns = table.regressors(recipe.strategy) | (table.cosines if recipe.uses_cosines else {})
    regressors = {name: values[dummies:] for name, values in columns.items()}
    if recipe.uses_cosines and not table.cosines and table.volumes - dummies > 1:
        drifts = cosine_drifts(table.volumes - dummies, seconds).T
        regressors |= {f"cosine{number:02}": drift for number, drift in enumerate(drifts)}
    return regressors


def _from_table(source: Source, recipe: ExtractionRecipe, atlas: AtlasSource) -> Signals:
    seconds = repetition_time(source.file, source.history, recipe.repetition_time)
    series = read_parcel_series(source, atlas.regions)
    if source.outliers:
        series = _with_outliers_censored(series, source)
    displacement = Confounds(source.motion, len(series)).displacement if source.motion else None
    dummies = recipe.dummy_scans or 0
    kept = usable(series)[0] & _kept(source, recipe, len(series), dummies, displacement)
    series[~kept] = np.nan
    moved = None if displacement is None else displacement[dummies:]
    return Signals(_screened(source, series[dummies:], kept), seconds, dummies, moved)


def _screened(source: Source, series: Array, kept: Array) -> Array:
    series = without_constants(series)
    if kept.sum() > 1 and np.isnan(series).all():
        raise DataError(
            f"{source.file.path}: no region has a signal; each is constant, NaN, or outside the "
            "mask or the field of view."
        )
    return without_spikes(series)


def _with_outliers_censored(series: Array, source: Source) -> Array:
    """XCP-D either interpolates its outliers or cuts them out. Both become censored volumes."""
    assert source.outliers is not None
    marks = Confounds(source.outliers).displacement
    if marks is None or len(series) not in (len(marks), (marks == 0).sum()):
        raise DataError(
            f"{source.outliers} does not mark the outliers of the {len(series)} volumes in "
            f"{source.file.name}. Both must come from the same run of XCP-D."
        )
    whole = np.full((len(marks), series.shape[1]), np.nan)
    whole[marks == 0] = series[marks == 0] if len(series) == len(marks) else series
    return whole


def _kept(
    source: Source, recipe: ExtractionRecipe, volumes: int, dummies: int, displacement: Array | None
) -> Array:
    kept = np.arange(volumes) >= dummies
    if recipe.censor_above is None:
        return kept
    if displacement is None:
        raise DataError(
            f"{source.file.path}: cannot censor at {recipe.censor_above:g} mm, because no table "
            "beside it has a framewise_displacement column. Pass --fd-thresh 0 to censor nothing."
        )
    return kept & ~high_motion(displacement, recipe.censor_above)
