"""NIfTI files: checked headers, whole 3D volumes, and 4D runs one volume at a time."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip

from bids_idgcn.core.errors import DataError
from bids_idgcn.core.limits import MAX_IMAGE_SIDE, MAX_VOLUME_VOXELS, MAX_VOLUMES
from bids_idgcn.core.records import Array

_SECONDS = {"msec": 1e-3, "usec": 1e-6}


@dataclass(frozen=True)
class Grid:
    """Where an image's voxels lie. Hashable, so that work done for one grid can be kept."""

    shape: tuple[int, ...]
    rows: tuple[tuple[float, ...], ...]

    @property
    def affine(self) -> Array:
        return np.array(self.rows)


class Bold:
    """A 4D image of which only the header has been read."""

    def __init__(self, path: Path) -> None:
        image = _open(path)
        if image.ndim != 4 or image.shape[3] < 2:
            raise DataError(
                f"{path}: expected a 4D image with a volume for each time point, "
                f"but its shape is {_spell(image.shape)}."
            )
        if image.shape[3] > MAX_VOLUMES:
            raise DataError(f"{path}: {image.shape[3]:,} volumes; the limit is {MAX_VOLUMES:,}.")
        self.path = path
        self.grid = Grid(image.shape[:3], tuple(map(tuple, image.affine.tolist())))
        self.volumes: int = image.shape[3]
        self.slope, self.intercept = float(image.dataobj.slope), float(image.dataobj.inter)
        unit = _SECONDS.get(image.header.get_xyzt_units()[1], 1)
        self.repetition_time = round(float(image.header.get_zooms()[3]) * unit, 6)
        self._dtype, self._offset = image.dataobj.dtype, image.dataobj.offset

    def stream(self, wanted: Array) -> Iterator[tuple[int, Array]]:
        """Yield each volume in the mask ``wanted`` with its number: flat (x fastest), unscaled."""
        size = math.prod(self.grid.shape) * self._dtype.itemsize
        opener: Any = igzip.open if self.path.suffix == ".gz" else open
        with _reading(self.path), opener(self.path, "rb") as file:
            file.seek(self._offset)
            for number in range(self.volumes):
                content = file.read(size)
                if len(content) < size:
                    raise EOFError(f"it ends in volume {number + 1} of {self.volumes}")
                if wanted[number]:
                    yield number, np.frombuffer(content, self._dtype)
            file.read(1)  # gzip checks its checksum on reaching the end


def read_volume(path: Path, remedy: str = "") -> tuple[Array, Array]:
    """A 3D image in RAS orientation, and its affine. ``remedy`` is for one that is not 3D."""
    import nibabel

    image = _open(path)
    if math.prod(image.shape[3:]) != 1:
        shape = _spell(image.shape)
        raise DataError(f"{path}: expected a 3D image, but its shape is {shape}. {remedy}".strip())
    with _reading(path):
        image = nibabel.as_closest_canonical(nibabel.squeeze_image(image))
        return np.asarray(image.dataobj), image.affine


def nearest(volume: Array, affine: Array, grid: Grid) -> Array:
    """Resample a volume to ``grid`` by nearest neighbour; what lies outside it becomes 0."""
    from scipy.ndimage import affine_transform

    mapping = np.linalg.solve(affine, grid.affine)
    # 2 mm voxels often lie midway between 1 mm ones. Without the nudge, rounding error would break
    # those ties, and differently for LAS and RAS.
    mapping[:3, 3] += 1e-3
    return affine_transform(volume, mapping, output_shape=grid.shape, order=0, mode="grid-constant")


def _open(path: Path) -> Any:
    import nibabel  # Not needed for time series, nor to see that results are current.

    with _reading(path):
        image: Any = nibabel.load(path)
    if not isinstance(image, nibabel.Nifti1Image) or image.get_data_dtype().kind not in "iuf":
        raise DataError(f"{path}: not a NIfTI image of real numbers.")
    sides = image.shape[:3]
    if len(sides) < 3 or min(sides) < 1:
        raise DataError(f"{path}: expected volumes, but its shape is {_spell(image.shape)}.")
    if max(sides) > MAX_IMAGE_SIDE or math.prod(sides) > MAX_VOLUME_VOXELS:
        raise DataError(
            f"{path}: volumes of {_spell(sides)} are above the limit of {MAX_IMAGE_SIDE:,} voxels "
            f"a side and {MAX_VOLUME_VOXELS:,} in all."
        )
    placed = image.header["sform_code"] or image.header["qform_code"]
    if not (placed and np.isfinite(image.affine).all() and np.linalg.det(image.affine)):
        raise DataError(
            f"{path}: the header has no valid sform or qform, so left and right are unknown."
        )
    return image


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Damage surfaces in nibabel, gzip, isal or the file system.
        raise DataError(
            f"{path}: the image is truncated, damaged or missing ({error}). Copy or fetch it again."
        ) from error


def _spell(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape))
