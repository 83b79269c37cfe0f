"""The packaged atlas, and any label image given with ``--atlas``."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from bids_idgcn.bids.names import read_text
from bids_idgcn.core.errors import DataError, MissingInputError, listing
from bids_idgcn.core.limits import MAX_LABEL_LENGTH, MAX_REGIONS
from bids_idgcn.core.records import Array, Atlas
from bids_idgcn.core.tsv import as_text
from bids_idgcn.extraction.images import read_volume

PACKAGED_NAME = "HO110"
PACKAGED_SPACES = ("MNI152NLin6Asym", "MNI152NLin2009cAsym")
PACKAGED_FOLDER = Path(__file__).parent.parent / "data"
ABIDE_ARTEFACT = 3455  # two voxels of ABIDE's mask in which labels 3401 and 54 were added up

_INDEX_COLUMNS = ("index", "value", "id", "label_id", "roi_label")
_NAME_COLUMNS = ("name", "label", "region", "region_name", "roi_name", "label_name")


@dataclass(frozen=True, eq=False)
class AtlasSource:
    """An atlas's regions and where its image is; ``path`` is None for the packaged one.

    ``digest`` changes with the voxels or the names, and not with how or where they are stored.
    """

    regions: Atlas
    digest: str
    path: Path | None = None
    space: str | None = None

    @property
    def packaged(self) -> bool:
        return self.path is None

    def image(self, space: str) -> Path:
        """The label image to use for data in ``space``."""
        return self.path or packaged_image(space)


def packaged_image(space: str = PACKAGED_SPACES[0]) -> Path:
    """HO110's label image. C-PAC spells the space with other capitals."""
    spelled = {name.lower(): name for name in PACKAGED_SPACES}[space.lower()]
    return PACKAGED_FOLDER / f"tpl-{spelled}_atlas-{PACKAGED_NAME}_dseg.nii.gz"


@cache
def packaged_atlas(space: str = PACKAGED_SPACES[0]) -> Atlas:
    """HO110's regions, with their centroids in ``space``."""
    rows = [
        line.split("\t") for line in read_text(table_of(packaged_image(space))).splitlines()[1:]
    ]
    return Atlas(
        PACKAGED_NAME,
        np.array([row[0] for row in rows], dtype=int),
        tuple(row[1] for row in rows),
        np.array([row[2:5] for row in rows], dtype=float),
    )


def table_of(image: Path) -> Path:
    return image.with_name(re.sub(r"\.nii(\.gz)?$", "", image.name) + ".tsv")


def load_atlas(path: Path | None) -> AtlasSource:
    """Read ``--atlas``, or without one the packaged atlas."""
    packaged = [packaged_image(space).read_bytes() for space in PACKAGED_SPACES]
    if path is not None and not path.is_file():
        raise MissingInputError(f"--atlas {path} does not exist.")
    if path is None or (PACKAGED_NAME in path.name and path.read_bytes() in packaged):
        return AtlasSource(packaged_atlas(), _digest(packaged_atlas().names, *packaged))

    volume, affine = read_labels(path)
    voxels = np.nonzero(volume)
    labels, region, sizes = np.unique(volume[voxels], return_inverse=True, return_counts=True)
    if not 2 <= len(labels) <= MAX_REGIONS:
        raise DataError(f"{path} has {len(labels)} labels; an atlas has 2 to {MAX_REGIONS:,}.")
    centres = np.column_stack([np.bincount(region, axis) / sizes for axis in voxels])
    centroids = centres @ affine[:3, :3].T + affine[:3, 3]
    names = _names(path, labels)
    space = re.search(r"(?:^|_)(?:tpl|space)-([A-Za-z0-9]+)", path.name)
    geometry = np.append(volume.shape, affine).round(3) + 0.0  # -0.0 has other bytes than 0.0
    return AtlasSource(
        Atlas(_name(path), labels, names, centroids),
        _digest(names, volume.tobytes(), geometry.tobytes()),
        path,
        space[1] if space and space[1] != "unknown" else None,
    )


def read_labels(path: Path) -> tuple[Array, Array]:
    """A label image as int32 in RAS orientation, and its affine."""
    values, affine = read_volume(path)
    values = np.nan_to_num(values)
    rounded = np.rint(values)
    if np.abs(values - rounded).max() > 0.01 or not 0 <= rounded.min() <= rounded.max() < 2**31:
        raise DataError(
            f"{path} holds values other than whole numbers from 0 up, so it is not a label image. "
            "Probabilistic atlases are not supported; resample labels by nearest neighbour."
        )
    volume = rounded.astype(np.int32)
    artefact = volume == ABIDE_ARTEFACT
    if artefact.any() and np.array_equal(np.unique(volume[~artefact])[1:], packaged_atlas().labels):
        volume[artefact] = 0
    return volume, affine


def _digest(names: tuple[str, ...], *contents: bytes) -> str:
    return hashlib.sha256(b"".join(["\t".join(names).encode(), *contents])).hexdigest()[:16]


def _name(path: Path) -> str:
    entity = re.search(r"(?:^|_)(?:atlas|seg)-([A-Za-z0-9]+)", path.name)
    name = entity[1] if entity else re.sub(r"\.nii.*|_dseg|[^A-Za-z0-9]", "", path.name)
    # Output files of another image must not take the place of the packaged atlas's.
    return f"{name}custom" if name in ("", PACKAGED_NAME) else name[:MAX_LABEL_LENGTH]


def _names(image: Path, labels: Array) -> tuple[str, ...]:
    table = table_of(image)
    # TemplateFlow keeps one table for all resolutions.
    shared = table.with_name(re.sub(r"_res-[A-Za-z0-9]+", "", table.name))
    for path in (table, shared, table.with_suffix(".csv"), table.with_suffix(".xlsx")):
        if path.exists():
            return _names_from_table(path, labels)
    if np.array_equal(labels, packaged_atlas().labels):
        return packaged_atlas().names
    return tuple(str(label) for label in labels)


def _names_from_table(path: Path, labels: Array) -> tuple[str, ...]:
    from bids_idgcn.phenotypes.spreadsheets import columns_named, read_spreadsheet

    table = read_spreadsheet(path, _INDEX_COLUMNS + _NAME_COLUMNS)
    indices, names = columns_named(table, _INDEX_COLUMNS), columns_named(table, _NAME_COLUMNS)
    if not indices or not names:
        raise DataError(
            f'{path} needs the columns "index" (the label value) and "name". '
            f"It has: {listing(table.columns)}."
        )
    by_value: dict[int, str] = {}
    for line, index, name in zip(table.index, table[indices[0]], table[names[0]], strict=True):
        if not (whole := re.fullmatch(r"(\d+)(?:[.,]0{1,2})?", index)):
            raise DataError(f"{path}: line {line} has the index {index!r}, not a whole number.")
        # Names become column headers of TSV files, in which a quotation mark has a meaning.
        name = as_text(name.replace('"', "'"))
        if by_value.setdefault(int(whole[1]), name) != name:
            raise DataError(f"{path}: line {line} gives the index {index} a second name.")
    if unnamed := [label for label in labels if by_value.get(label, "") in ("", "n/a")]:
        raise DataError(
            f"{path} has no name for the image's labels {listing(unnamed)}. Names are joined by "
            "label value: add those rows, or move the table away to number the regions."
        )
    uses = Counter(by_value[label] for label in labels)
    return tuple(
        by_value[label] if uses[by_value[label]] == 1 else f"{by_value[label]} {label}"
        for label in labels
    )
