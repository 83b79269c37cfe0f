"""Parcel means of a BOLD image, in one pass for all atlases and with one volume in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bids_idgcn.core.records import Array
from bids_idgcn.extraction.atlas import AtlasSource, read_labels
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


class _LabelImage(NamedTuple):
    """``digest`` keeps an edited atlas from meeting a cached one."""

    path: Path
    digest: str
    labels: tuple[int, ...]


class _Placement(NamedTuple):
    """An atlas on an image's grid."""

    regions: Array  # (x, y, z), counted from 1
    voxel_share: Array  # the share of each region that one of its voxels stands for


class _Cells(NamedTuple):
    """Voxels grouped by their region in every atlas, so that each is summed only once."""

    voxels: Array  # flat indices, sorted by cell
    members: Array  # the cell of each of those
    owners: Array  # (atlases, cells): each cell's region, counted from 1, or 0 for none


def parcel_means(
    bold: Bold, atlases: Sequence[AtlasSource], space: str, mask: Path | None, kept: Array
) -> list[Parcels]:
    """Average the volumes in ``kept``; the others stay NaN, and have no effect on anything."""
    images = tuple(
        _LabelImage(atlas.image(space), atlas.digest, tuple(atlas.regions.labels.tolist()))
        for atlas in atlases
    )
    cells = _cells(images, bold.grid)
    count = cells.owners.shape[1]
    valid = np.ones(len(cells.voxels), dtype=bool)
    if mask is not None:
        inside, affine = read_volume(mask)
        inside = nearest((inside > 0).astype(np.uint8), affine, bold.grid)
        valid = inside.ravel(order="F")[cells.voxels] > 0
    # Dropping voxels that are NaN from the start usually spares the second pass below.
    for _, volume in bold.stream(kept):
        if not _is_empty(bold, values := volume[cells.voxels]):
            valid &= np.isfinite(values)
            break

    voxels, members = cells.voxels[valid], cells.members[valid]
    sums, low, high, mean_image = _sum(bold, kept, voxels, members, count)
    if not (finite := np.isfinite(low) & np.isfinite(high)).all():
        voxels, members = voxels[finite], members[finite]
        sums, low, high, mean_image = _sum(bold, kept, voxels, members, count)

    constant = low == high
    sums -= np.bincount(members[constant], low[constant], count)
    cell_sizes = np.bincount(members[~constant], minlength=count)
    mean_image = mean_image.reshape(bold.grid.shape, order="F") * bold.slope + bold.intercept
    results = []
    for image, owners in zip(images, cells.owners, strict=True):
        placement = _place(image, bold.grid)
        belongs = owners[:, np.newaxis] == np.arange(1, len(image.labels) + 1)
        sizes = cell_sizes @ belongs
        series = sums @ belongs / np.where(sizes, sizes, np.nan) * bold.slope + bold.intercept
        coverage = (sizes * placement.voxel_share).round(6)
        results.append(Parcels(series, coverage, mean_image, placement.regions))
    return results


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
    """Sums by volume and cell, each voxel's minimum and maximum, and a mean volume."""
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
            sums[number] = 0
            sums[number, present] = np.add.reduceat(values, starts, dtype=np.float64)
            if number in previewed:
                total += volume
    return sums, low, high, total / max(1, len(previewed))


@lru_cache(maxsize=4)
def _cells(images: tuple[_LabelImage, ...], grid: Grid) -> _Cells:
    regions = np.array([_place(image, grid).regions.ravel(order="F") for image in images])
    voxels = np.flatnonzero(regions.any(axis=0))
    voxels = voxels[np.lexsort(regions[:, voxels])]
    starts = np.diff(regions[:, voxels], prepend=0).any(axis=0)
    return _Cells(voxels, np.cumsum(starts) - 1, regions[:, voxels[starts]])


@lru_cache(maxsize=8)
def _place(image: _LabelImage, grid: Grid) -> _Placement:
    """Resample an atlas to a grid. A region that its image lacks has no voxels."""
    volume, affine = read_labels(image.path)
    where, count = np.nonzero(volume), len(image.labels)
    region = np.searchsorted(image.labels, volume[where])
    numbered = np.zeros(volume.shape, dtype=np.int16)
    numbered[where] = region + 1
    regions = nearest(numbered, affine, grid)

    in_view = np.ones(len(region), dtype=bool)
    for row, side in zip(np.linalg.solve(grid.affine, affine), grid.shape, strict=False):
        position = row[0] * where[0] + row[1] * where[1] + row[2] * where[2] + row[3]
        in_view &= np.abs(position - (side - 1) / 2) <= side / 2 + 1e-3
    whole = np.bincount(region, minlength=count)
    share_in_view = np.bincount(region, in_view, count) / np.maximum(whole, 1)
    sizes = np.bincount(regions.ravel(order="K"), minlength=count + 1)[1:]
    return _Placement(regions, share_in_view / np.maximum(sizes, 1))
