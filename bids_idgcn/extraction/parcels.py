"""Parcel means of a BOLD image, in one pass over it and with one volume in memory."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from bids_idgcn.core.records import Array
from bids_idgcn.extraction.atlas import read_labels
from bids_idgcn.extraction.images import Bold, Grid, nearest, read_volume

PREVIEW_VOLUMES = 16


@dataclass(frozen=True, eq=False)
class Parcels:
    """What one run's image gives.

    Attributes
    ----------
    series : (volumes, regions)
        Means of the valid voxels: those in the mask that are finite throughout and not constant.
        An empty volume, all zeros or NaN, is a row of NaN.
    coverage : (regions,)
        The share of each region that is valid, counting what lies outside the field of view.
    mean_image, regions : (x, y, z)
        The mean of some volumes, and each voxel's region counted from 1, on the image's grid.
    """

    series: Array
    coverage: Array
    mean_image: Array
    regions: Array


@dataclass(frozen=True, eq=False)
class _Placement:
    regions: Array  # (x, y, z), counted from 1
    voxels: Array  # flat indices, sorted by region
    members: Array  # the region of each of those, counted from 0
    voxel_share: Array  # the share of each region that one of its voxels stands for


def parcel_means(bold: Bold, atlas: Path, digest: str, mask: Path | None, kept: Array) -> Parcels:
    """Average the volumes in ``kept``; the others stay NaN, and have no effect on anything."""
    placement = _place(atlas, digest, bold.grid)
    count = len(placement.voxel_share)
    valid = np.ones(len(placement.voxels), dtype=bool)
    if mask is not None:
        inside, affine = read_volume(mask)
        inside = nearest((inside > 0).astype(np.uint8), affine, bold.grid)
        valid = inside.ravel(order="F")[placement.voxels] > 0
    # Dropping voxels that are NaN from the start usually spares the second pass below.
    for _, volume in bold.stream(kept):
        if not _is_empty(bold, values := volume[placement.voxels]):
            valid &= np.isfinite(values)
            break

    voxels, members = placement.voxels[valid], placement.members[valid]
    sums, low, high, mean_image = _sum(bold, kept, voxels, members, count)
    if not (finite := np.isfinite(low) & np.isfinite(high)).all():
        voxels, members = voxels[finite], members[finite]
        sums, low, high, mean_image = _sum(bold, kept, voxels, members, count)

    constant = low == high
    sums -= np.bincount(members[constant], low[constant], count)
    sizes = np.bincount(members[~constant], minlength=count)
    series = sums / np.where(sizes, sizes, np.nan) * bold.slope + bold.intercept
    return Parcels(
        series,
        (sizes * placement.voxel_share).round(6),
        mean_image.reshape(bold.grid.shape, order="F") * bold.slope + bold.intercept,
        placement.regions,
    )


def _is_empty(bold: Bold, values: Array) -> bool:
    """Whether all are zero or NaN. A sparse sample settles that for nearly every volume."""
    rounding = abs(bold.slope) / 2 if bold.intercept else 0
    return not any(
        (np.abs(part * bold.slope + bold.intercept) > rounding).any()
        for part in (values[::101], values)
    )


def _sum(
    bold: Bold, kept: Array, voxels: Array, members: Array, count: int
) -> tuple[Array, Array, Array, Array]:
    """Sums by volume and region, each voxel's minimum and maximum, and a mean volume."""
    present, starts = np.unique(members, return_index=True)
    sums = np.full((bold.volumes, count), np.nan)
    numbers = np.flatnonzero(kept)
    previewed = set(numbers[:: 1 + len(numbers) // PREVIEW_VOLUMES].tolist())
    total = np.zeros(np.prod(bold.grid.shape), dtype=np.float32)
    low = high = nothing = np.zeros(len(voxels))
    with np.errstate(invalid="ignore", over="ignore"):
        for number, volume in bold.stream(kept):
            values = volume.take(voxels)
            if _is_empty(bold, values):
                previewed.discard(number)
                continue
            if low is nothing:
                low, high = values.copy(), values.copy()
            np.minimum(low, values, out=low)
            np.maximum(high, values, out=high)
            sums[number, present] = np.add.reduceat(values, starts, dtype=np.float64)
            if number in previewed:
                total += volume
    return sums, low, high, total / max(1, len(previewed))


@lru_cache(maxsize=4)
def _place(atlas: Path, digest: str, grid: Grid) -> _Placement:
    """Resample the atlas to a grid. ``digest`` keeps an edited atlas from meeting a cached one."""
    volume, affine = read_labels(atlas)
    where = np.nonzero(volume)
    labels, region = np.unique(volume[where], return_inverse=True)
    numbered = np.zeros(volume.shape, dtype=np.int16)
    numbered[where] = region + 1
    regions = nearest(numbered, affine, grid)

    in_view = np.ones(len(region), dtype=bool)
    for row, side in zip(np.linalg.solve(grid.affine, affine), grid.shape, strict=False):
        position = row[0] * where[0] + row[1] * where[1] + row[2] * where[2] + row[3]
        in_view &= np.abs(position - (side - 1) / 2) <= side / 2 + 1e-3
    share_in_view = np.bincount(region, in_view) / np.bincount(region)

    flat = regions.ravel(order="F")
    voxels = np.flatnonzero(flat)
    voxels = voxels[np.argsort(flat[voxels], kind="stable")]
    members = flat[voxels] - 1
    sizes = np.bincount(members, minlength=len(labels))
    return _Placement(regions, voxels, members, share_in_view / np.maximum(sizes, 1))
