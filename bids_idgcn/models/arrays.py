"""What a cohort is made of, from arrays that users hold in Python."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bids_idgcn.connectivity.correlation import correlation
from bids_idgcn.connectivity.denoising import usable, without_spikes
from bids_idgcn.connectivity.windows import variability
from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.records import Array, Atlas, Processing
from bids_idgcn.extraction.atlas import load_atlas
from bids_idgcn.extraction.loose import Sheet, numbers, oriented, region_columns
from bids_idgcn.extraction.series import mark_missing


def for_each_atlas(arrays: Any, atlas: Any) -> list[tuple[Atlas, Sequence[Any]]]:
    """Pair one atlas with its arrays, or each of a list of atlases with its own."""
    if not isinstance(atlas, list | tuple):
        atlas, arrays = [atlas], [arrays]
    sets = [list(own) for own in arrays]
    sizes = set(map(len, sets))
    if len(sets) != len(atlas) or len(sizes) != 1 or 0 in sizes:
        raise DataError(
            f"Expected a list with an array for each sample for each of {len(atlas)} atlas(es), "
            f"but got lists of {listing(map(len, sets))}."
        )
    atlases = [one if isinstance(one, Atlas) else load_atlas(one).regions for one in atlas]
    return list(zip(atlases, sets, strict=True))


def series_edges(
    scans: Sequence[Any], atlas: Atlas, repetition_times: Array
) -> tuple[Array, Array, Array]:
    """Correlation and variability, each (samples, edges), and each sample's usable seconds."""
    if not ((repetition_times >= 0.05) & (repetition_times <= 10)).all():
        raise DataError("repetition_time is in seconds, from 0.05 to 10.")
    edges = atlas.edges
    static, dynamic = np.empty((2, len(scans), len(edges[0])), dtype=np.float32)
    volumes = np.empty(len(scans))
    for row, (scan, seconds) in enumerate(zip(scans, repetition_times, strict=True)):
        series = without_spikes(_series(f"series[{row}]", scan, atlas))
        static[row] = correlation(series)[edges]
        dynamic[row] = variability(series, seconds, Processing.window)[0][edges]
        volumes[row] = usable(series)[0].sum()
    return static, dynamic, volumes * repetition_times


def matrix_edges(matrices: Sequence[Any], atlas: Atlas) -> Array:
    """(samples, edges). A region whose correlations are all 0 or NaN was not covered."""
    edges = atlas.edges
    static = np.empty((len(matrices), len(edges[0])), dtype=np.float32)
    for row, given in enumerate(matrices):
        where = f"correlations[{row}]"
        if np.ndim(given) != 2 or len(set(np.shape(given))) != 1:
            raise DataError(
                f"{where}: expected a square matrix, but its shape is {np.shape(given)}."
            )
        sheet = _sheet(where, given)
        order = region_columns(sheet, atlas)
        matrix = sheet.values[np.ix_(order, order)]
        np.fill_diagonal(matrix, 0)
        finite = np.nan_to_num(matrix)
        if np.abs(finite).max() > 1 + 1e-5 or not np.allclose(finite, finite.T, atol=1e-4):
            raise DataError(
                f"{where} is not symmetric with values from -1 to 1. Give whole matrices of "
                "Pearson correlations; np.tanh undoes Fisher's z."
            )
        covered = finite.any(axis=0)
        static[row] = np.where(np.outer(covered, covered), matrix.clip(-1, 1), np.nan)[edges]
    return static


def sample_table(correlations: Array, given: Mapping[str, Any]) -> pd.DataFrame:
    """A row for each sample. Ids come from the content, so two cohorts share none by chance."""
    count = len(correlations)
    columns = {name: one_each(name, own, count) for name, own in given.items()}
    digests = pd.Series(
        [hashlib.sha256(np.nan_to_num(row)).hexdigest()[:16] for row in correlations]
    )
    unknown = dict.fromkeys(
        ["label", "usable_seconds", "repetition_time", "mean_fd", "age"], np.nan
    )
    defaults = {
        "participant_id": "sub-" + digests,
        "session_id": None,
        "site": "all",
        "family": None,
    }
    table = pd.DataFrame(defaults | unknown | {"sex": None} | columns)
    if not (table["label"].isin([0, 1]) | table["label"].isna()).all():
        raise DataError(
            f"labels holds {listing(table['label'].unique(), 4)}. Give 1 or True for a case, 0 or "
            'False for a control and NaN for neither, as in labels=(diagnosis == "ASD").'
        )
    people, family = table["participant_id"].astype(str), table["family"]
    if "participant_id" in given:  # Otherwise two scans of a person would pass for one sample.
        table["session_id"] = table["session_id"].fillna("ses-" + digests).astype(str)
        scans = digests.groupby([people, table["session_id"]]).transform("nunique")
        if (scans > 1).any():
            raise DataError(
                f"Several scans of {listing(people[scans > 1].unique(), 3)} have one session_id. "
                "Give each its own, or leave session_id out."
            )
    return table.assign(
        participant_id=people,
        site=table["site"].fillna("unknown").astype(str),
        family=family.astype(str).where(family.notna() & (family != ""), people),
        label=table["label"].astype("Float64").to_numpy(float, na_value=np.nan),
    )


def one_each(name: str, values: Any, count: int) -> Array:
    """One value for all, or one for each sample, by position whatever a Series' index is."""
    if np.ndim(values) and np.shape(values) != (count,):
        raise DataError(
            f"Expected a {name} for each of {count} samples, but got {np.shape(values)}."
        )
    return pd.Series(list(values) if np.ndim(values) else [values] * count).to_numpy()


def _sheet(where: str, given: Any) -> Sheet:
    values = numbers(where, given)
    if not isinstance(given, pd.DataFrame):
        return Sheet(where, values)
    return Sheet(where, values, list(map(str, given.columns)), list(map(str, given.index)))


def _series(where: str, scan: Any, atlas: Atlas) -> Array:
    """Where both ways fit, volumes are rows, as in nilearn."""
    sheet = oriented(_sheet(where, scan), atlas, otherwise="columns")
    return mark_missing(sheet.values[:, region_columns(sheet, atlas)], atlas, where)
