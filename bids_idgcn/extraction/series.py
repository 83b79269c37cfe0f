"""Parcel time series that another tool extracted, matched to the atlas."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np

from bids_idgcn.bids.sources import Source
from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.records import Array, Atlas
from bids_idgcn.extraction.atlas import ABIDE_ARTEFACT, AtlasSource
from bids_idgcn.extraction.numbers import read_numbers


def read_parcel_series(path: Path, atlas: Atlas, *, by_position: bool) -> Array:
    """Read (volumes, regions) in the atlas's order.

    A row of missing values or zeros is a censored volume. A column that is missing or constant is
    an uncovered region. ``by_position`` allows columns numbered from 0, which say nothing about
    their atlas.
    """
    header, values = read_numbers(path)
    series = values[:, _columns(path, header, atlas, by_position)]
    # AFNI and others write a censored volume as zeros, which would swamp every correlation.
    if (blank := ~np.nan_to_num(series).any(axis=1)).sum() < len(series):
        series[blank] = np.nan
    missing = np.isnan(series)
    kept, present = ~missing.all(axis=1), ~missing.all(axis=0)
    if (holes := np.argwhere(~np.isfinite(series) & np.outer(kept, present))).size:
        volume, region = holes[0]
        raise DataError(
            f"{path}: {atlas.names[region]!r} is NaN or infinite in volume {volume + 1}. Only a "
            "whole region or a whole volume may be missing."
        )
    return series


def check_atlas(sources: Sequence[Source], atlas: AtlasSource) -> None:
    """Series of another atlas would all fail alike; one message before the work says it better."""
    examples = {item.file.atlas: item for item in reversed(sources) if not item.is_image}
    for item in examples.values():
        if atlas.packaged and not item.names_atlas(atlas.regions):
            read_parcel_series(item.file.path, atlas.regions, by_position=False)


def is_numbered(path: Path) -> bool:
    """Whether the columns have numbers for names, which fit any atlas of that size."""
    return all(_plain(name).isdecimal() for name in read_numbers(path)[0])


def _plain(name: str) -> str:
    # Spreadsheets and pandas write the label 10 as 10.0, and AFNI as #10.
    return name.removeprefix("#").removesuffix(".0")


def _columns(path: Path, header: list[str], atlas: Atlas, by_position: bool) -> list[int]:
    header = list(map(_plain, header))
    spellings = [atlas.names, [str(label) for label in atlas.labels]]
    if by_position:
        spellings.append([str(position) for position in range(len(atlas))])
    for spelling, exact in product(spellings, (True, False)):
        names, found = (
            [name if exact else name.casefold() for name in row] for row in (spelling, header)
        )
        position = {name: column for column, name in enumerate(found)}
        allowed = {*names, str(ABIDE_ARTEFACT)}
        if len(position) == len(found) and set(names) <= position.keys() <= allowed:
            return [position[name] for name in names]
    unknown = [repr(name) for name in header if name not in atlas.names]
    absent = [repr(name) for name in atlas.names if name not in header]
    detail = f"it has {listing(unknown, 3)}" if unknown else f"it lacks {listing(absent, 3)}"
    raise DataError(
        f"{path}: its {len(header)} columns are not the {len(atlas)} regions of the atlas "
        f"{atlas.name} ({detail if unknown or absent else 'some are there twice'}). Give the label "
        "image that the series came from with --atlas, with its table beside it."
    )
