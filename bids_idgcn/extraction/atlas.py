"""What ``--atlas`` names: a packaged atlas, a label image or a table of regions."""

import csv
import hashlib
import logging
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from bids_idgcn.core.errors import DataError, MissingInputError
from bids_idgcn.core.limits import MAX_LABEL_LENGTH, MAX_REGIONS
from bids_idgcn.core.records import Array, Atlas
from bids_idgcn.extraction.atlas_tables import SUFFIXES, read_regions, tables_for
from bids_idgcn.extraction.images import read_volume

logger = logging.getLogger(__name__)

PACKAGED_NAMES = ("HO110", "CC200")
DEFAULT_ATLAS = PACKAGED_NAMES[0]
PACKAGED_SPACES = ("MNI152NLin6Asym", "MNI152NLin2009cAsym")
PACKAGED_FOLDER = Path(__file__).parent.parent / "data"
ABIDE_ARTEFACT = 3455  # two voxels of ABIDE's mask in which labels 3401 and 54 were added up


@dataclass(frozen=True, eq=False)
class AtlasSource:
    """An atlas's regions, and the image or table that gave them; ``path`` is None if packaged.

    ``digest`` changes with the voxels or the names, and not with how or where they are stored.
    """

    regions: Atlas
    digest: str
    path: Path | None = None
    space: str | None = None

    @property
    def packaged(self) -> bool:
        return self.path is None

    @property
    def has_image(self) -> bool:
        return self.path is None or self.path.suffix.lower() not in SUFFIXES

    @property
    def spaces(self) -> tuple[str, ...]:
        """The templates that it is known to fit, the preferred one first."""
        return PACKAGED_SPACES if self.packaged else (self.space,) if self.space else ()

    def image(self, space: str) -> Path:
        """The label image to use for data in ``space``."""
        return self.path or packaged_image(space, self.regions.name)


def packaged_image(space: str = PACKAGED_SPACES[0], name: str = DEFAULT_ATLAS) -> Path:
    """A packaged label image. C-PAC spells the space with other capitals."""
    spelled = {known.lower(): known for known in PACKAGED_SPACES}[space.lower()]
    return PACKAGED_FOLDER / f"tpl-{spelled}_atlas-{name}_dseg.nii.gz"


@cache
def packaged_atlas(space: str = PACKAGED_SPACES[0], name: str = DEFAULT_ATLAS) -> Atlas:
    """A packaged atlas's regions, with their centroids in ``space``."""
    lines = table_of(packaged_image(space, name)).read_text(encoding="utf-8").splitlines()
    labels, names, x, y, z, _, _, networks, lobes = zip(
        *csv.reader(lines[1:], delimiter="\t"), strict=True
    )
    centroids = np.column_stack([x, y, z]).astype(float)
    return Atlas(name, np.array(labels, dtype=int), names, centroids, networks, lobes)


def table_of(image: Path) -> Path:
    return image.with_name(re.sub(r"(\.dlabel)?\.nii(\.gz)?$", "", image.name) + ".tsv")


def load_atlas(given: str | Path | None) -> AtlasSource:
    """Read a packaged atlas by its name, a label image or a region table. None is the default."""
    if (name := str(given or DEFAULT_ATLAS).upper()) in PACKAGED_NAMES:
        return _packaged(name)
    path = Path(str(given)).expanduser()
    if path.name.endswith(".dlabel.nii"):  # Surface data come as series, for which the table does.
        path = table_of(path)
    if not path.is_file():
        raise MissingInputError(
            f"--atlas {path} is not a file, nor a packaged atlas ({' or '.join(PACKAGED_NAMES)})."
        )
    for name in PACKAGED_NAMES:  # A copy of a packaged image is that atlas, in both its spaces.
        if name in path.name and path.read_bytes() in _packaged_bytes(name):
            return _packaged(name)
    return _from_table(path) if path.suffix.lower() in SUFFIXES else _from_image(path)


def read_labels(path: Path) -> tuple[Array, Array]:
    """A label image as int32 in RAS orientation, and its affine."""
    remedy = (
        "For a probabilistic atlas, give a label image with each voxel's most probable region. "
        "Or extract its series with nilearn's NiftiMapsMasker, and import them with "
        "`bids-idgcn-data series` and a table of its regions as --atlas."
    )
    values, affine = read_volume(path, remedy)
    values = np.nan_to_num(values)
    rounded = np.round(values)  # Unlike rint, this leaves integers as they are.
    if np.abs(values - rounded).max() > 0.01 or rounded.min() < 0 or int(rounded.max()) >= 2**31:
        raise DataError(
            f"{path} holds values other than whole numbers from 0 up, so it is not a label image. "
            f"Labels must be resampled by nearest neighbour. {remedy}"
        )
    volume = rounded.astype(np.int32)
    artefact = volume == ABIDE_ARTEFACT
    if artefact.any() and np.array_equal(np.unique(volume[~artefact])[1:], packaged_atlas().labels):
        volume[artefact] = 0
    return volume, affine


@cache
def _packaged(name: str) -> AtlasSource:
    regions = packaged_atlas(name=name)
    return AtlasSource(regions, _digest(regions.names, *_packaged_bytes(name)))


def _packaged_bytes(name: str) -> list[bytes]:
    return [packaged_image(space, name).read_bytes() for space in PACKAGED_SPACES]


def _from_table(path: Path) -> AtlasSource:
    regions = replace(read_regions(path, _name(path)), file=path.resolve())
    _check_size(path, regions.labels)
    numbers = np.nan_to_num(np.column_stack([regions.labels, regions.centroids])) + 0.0
    return AtlasSource(regions, _digest(regions.names, numbers.tobytes()), path)


def _from_image(path: Path) -> AtlasSource:
    volume, affine = read_labels(path)
    voxels = np.nonzero(volume)
    labels, region, sizes = np.unique(volume[voxels], return_inverse=True, return_counts=True)
    _check_size(path, labels)
    centres = np.column_stack([np.bincount(region, axis) / sizes for axis in voxels])
    centroids = centres @ affine[:3, :3].T + affine[:3, 3]
    regions = replace(
        _named(path, labels, centroids), name=_name(path), centroids=centroids, file=path.resolve()
    )
    geometry = np.append(volume.shape, affine).round(3) + 0.0  # -0.0 has other bytes than 0.0
    digest = _digest(regions.names, volume.tobytes(), geometry.tobytes())
    return AtlasSource(regions, digest, path, _space(path))


def _named(image: Path, labels: Array, centroids: Array) -> Atlas:
    """An image's regions. A table of its own name must be usable; another may be unrelated."""
    own = table_of(image)
    # TemplateFlow keeps one table for all resolutions.
    shared = own.with_name(re.sub(r"_res-[A-Za-z0-9]+", "", own.name))
    for path in (own, shared, own.with_suffix(".csv"), own.with_suffix(".xlsx")):
        if path.exists():
            return read_regions(path, "", labels)
    if np.array_equal(labels, packaged_atlas().labels):
        return packaged_atlas()
    craddock = packaged_atlas(name="CC200")  # Many atlases have its label values, 1 to 200.
    if len(labels) == len(craddock) and np.allclose(centroids, craddock.centroids, atol=0.1):
        return replace(craddock, labels=labels)
    for path in tables_for(image):
        try:
            regions = read_regions(path, "", labels)
        except DataError as error:
            logger.warning("Cannot name the regions of %s: %s", image.name, error)
        else:
            logger.info("The regions of %s get their names from %s.", image.name, path)
            return regions
    logger.warning(
        "The regions of %s have numbers for names. To name them, save its table as %s.", image, own
    )
    return Atlas("", labels, tuple(map(str, labels)), centroids)


def _check_size(path: Path, labels: Array) -> None:
    if not 2 <= len(labels) <= MAX_REGIONS:
        raise DataError(f"{path} has {len(labels)} labels; an atlas has 2 to {MAX_REGIONS:,}.")


def _digest(names: tuple[str, ...], *contents: bytes) -> str:
    return hashlib.sha256(b"".join(["\t".join(names).encode(), *contents])).hexdigest()[:16]


def _entity(path: Path, keys: str) -> list[str]:
    return re.findall(rf"(?:^|_)(?:{keys})-([A-Za-z0-9+]+)", path.name)


def _name(path: Path) -> str:
    """The atlas's entity with those that tell its versions apart, or else the file's name."""
    named = _entity(path, "atlas|seg")
    words = named + _entity(path, "scale|desc") if named else [path.name.removesuffix(path.suffix)]
    name = re.sub(r"\.nii.*|_dseg|[^A-Za-z0-9]", "", "".join(words))
    # Output files of another atlas must not take the place of the default one's.
    return f"{name}custom" if name in ("", DEFAULT_ATLAS) else name[:MAX_LABEL_LENGTH]


def _space(path: Path) -> str | None:
    """The template, with any cohort as in ``MNIInfant+1``."""
    template = _entity(path, "tpl|space")[:1]
    return None if template in ([], ["unknown"]) else "+".join(template + _entity(path, "cohort"))
