"""Parcel time series that another tool extracted, matched to the atlas."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np

from bids_idgcn.bids.sources import Source
from bids_idgcn.connectivity.correlation import is_matrix
from bids_idgcn.connectivity.denoising import without_constants
from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.records import Array, Atlas
from bids_idgcn.extraction.atlas import ABIDE_ARTEFACT, AtlasSource
from bids_idgcn.extraction.numbers import read_numbers
from bids_idgcn.phenotypes.spreadsheets import name_key


def read_parcel_series(source: Source, atlas: Atlas) -> Array:
    """Read (volumes, regions) in the atlas's order."""
    path = source.file.path
    header, values = read_numbers(path, source.tool)
    if is_matrix(values):
        raise DataError(
            f"{path} is a connectivity matrix of {len(values)} regions, not their time series. "
            "Put the series in its place, with a row for each volume."
        )
    return mark_missing(values[:, _columns(source, header, values, atlas)], atlas, path)


def mark_missing(series: Array, atlas: Atlas, where: Path | str) -> Array:
    """Put NaN for censored volumes, which may come as zeros, and for constant regions."""
    # AFNI and others write a censored volume as zeros, which would swamp every correlation.
    if (blank := ~np.nan_to_num(series).any(axis=1)).sum() < len(series):
        series = np.where(np.expand_dims(blank, 1), np.nan, series)
    missing = np.isnan(series)
    kept, present = ~missing.all(axis=1), ~missing.all(axis=0)
    if (holes := np.argwhere(~np.isfinite(series) & np.outer(kept, present))).size:
        volume, region = holes[0]
        raise DataError(
            f"{where}: {atlas.names[region]!r} is NaN or infinite in volume {volume + 1}. Only a "
            "whole region or a whole volume may be missing."
        )
    if np.isnan(series := without_constants(series)).all():
        raise DataError(f"{where}: no region has a signal; each is constant, NaN or n/a.")
    return series


def check_atlas(sources: Sequence[Source], atlas: AtlasSource) -> None:
    """Runs that the atlas does not fit would all fail alike; one message beforehand is better."""
    if not atlas.has_image and any(item.is_image for item in sources):
        raise DataError(
            f"{atlas.path} is a table of regions, which is enough for series but not for BOLD "
            "images. Give the atlas's label image with --atlas, and keep the table beside it."
        )
    readable = (item for item in reversed(sources) if not (item.is_image or item.problem))
    for label, example in {item.file.atlas: item for item in readable}.items():
        if label != atlas.regions.name.lower():
            try:
                header, values = read_numbers(example.file.path, example.tool)
            except DataError:
                continue  # That run fails alone.
            _columns(example, header, values, atlas.regions)


def match_columns(
    path: Path | str, header: Sequence[str], atlas: Atlas, empty: Collection[int] = ()
) -> list[int]:
    """Each region's column: by name, by label value, or else by position counted from 0.

    The ``empty`` columns need not be in the atlas, whose image can lose a region in resampling.
    """
    spellings = (atlas.names, [str(n) for n in atlas.labels], [str(n) for n in range(len(atlas))])
    for spelling, exact in product(spellings, (True, False)):
        names, found = ([_key(name, exact) for name in row] for row in (spelling, header))
        position = {name: column for column, name in enumerate(found)}
        allowed = {*names, str(ABIDE_ARTEFACT), *(found[column] for column in empty)}
        distinct = len(position) == len(found) and len(set(names)) == len(names)
        if distinct and set(names) <= position.keys() <= allowed:
            return [position[name] for name in names]
    unknown = [repr(name) for name in header if name not in atlas.names]
    absent = [repr(name) for name in atlas.names if name not in header]
    detail = f"it has {listing(unknown, 3)}" if unknown else f"it lacks {listing(absent, 3)}"
    raise DataError(
        f"{path}: its {len(header)} columns are not the {len(atlas)} regions of the atlas "
        f"{atlas.name} ({detail if unknown or absent else 'some are there twice'}). Give the "
        "atlas that the series came from with --atlas: its label image, or a table of its regions."
    )


def _columns(source: Source, header: list[str], values: Array, atlas: Atlas) -> list[int]:
    """Columns that are only counted fit any atlas of their size, so the file's name must tell."""
    file, empty = source.file, np.flatnonzero(np.isnan(values).all(axis=0))
    columns = match_columns(file.path, header, atlas, empty.tolist())
    counted = set(map(_key, header)) <= set(map(str, range(len(header) + 1)))
    if counted and not file.names_atlas(atlas.name):
        raise DataError(
            f"{file.path} names the atlas {file.atlas_label}, and its columns are only numbered, "
            f"so they may not be the regions of {atlas.name}. Give that atlas with --atlas, in a "
            f"file named atlas-{file.atlas_label}_dseg.nii.gz (or .tsv). If both are the same, "
            f"you can also rename the series after {atlas.name}."
        )
    return columns


@lru_cache(maxsize=2**14)
def _key(name: str, exact: bool = True) -> str:
    # Spreadsheets and pandas write the label 10 as 10.0, and AFNI as #10 or Mean_10.
    key = re.sub(r"^#? ?(?:Mean_)?(\d+)(?:\.0)?$", r"\1", name_key(name))
    return key if exact else key.casefold()
