"""ABIDE's phenotype table: who there is, what their files are called, and how they were scanned."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from bids_idgcn.core.errors import DataError, NoMatchError, listing
from bids_idgcn.datasets.abide_release import PAPER_SITES, PHENOTYPES
from bids_idgcn.phenotypes.spreadsheets import column_key, columns_named, read_spreadsheet

SOURCE_COLUMNS = ("SUB_ID", "SITE_ID", "FILE_ID", "DX_GROUP", "AGE_AT_SCAN", "SEX", "func_mean_fd")
# In seconds, by the start of the file name: the files themselves do not say.
REPETITION_TIMES = {
    1.5: ("pitt", "olin", "cmub"),
    1.667: ("leuven",),
    2.2: ("sbl",),
    2.5: ("kki", "ohsu"),
    3.0: ("ucla", "maxmun"),
    2.0: ("",),  # everywhere else
}
UNMEASURED = (50155, 50165)  # preprocessed, although the table has no figures of their scans
COLUMNS: dict[str, str | dict[str, object]] = {
    "participant_id": "ABIDE's SUB_ID, in seven digits.",
    "diagnosis": {
        "Description": "Diagnosis made by the site (DX_GROUP).",
        "Levels": {"ASD": "Autism spectrum disorder", "control": "Typical control"},
    },
    "site": "Site that scanned the participant (SITE_ID).",
    "age": {"Description": "Age at the scan (AGE_AT_SCAN).", "Units": "year"},
    "sex": {"Description": "Sex (SEX).", "Levels": {"M": "Male", "F": "Female"}},
    "mean_fd": {"Description": "Mean framewise displacement (func_mean_fd).", "Units": "mm"},
}


def read_people(path: Path) -> pd.DataFrame:
    """One row for each participant, indexed by ABIDE's number.

    Besides `COLUMNS` there are ``file_id``, ``repetition_time`` and ``preprocessed``.
    """
    source = _read_source(path)
    named = source["FILE_ID"].str.extract(r"^(\w+)_\d{7}$")[0]
    # "no_filename" does not mean that there is no file. Its name follows the neighbouring rows'.
    prefix = named.groupby(source["SITE_ID"]).transform(lambda names: names.ffill().bfill())
    prefix = prefix.fillna(source["SITE_ID"])
    digits = source.index.map("{:07d}".format)
    mean_fd = _measure(source["func_mean_fd"])
    return pd.DataFrame(
        {
            "participant_id": "sub-" + digits,
            "diagnosis": _measure(source["DX_GROUP"]).map({1: "ASD", 2: "control"}),
            "site": source["SITE_ID"],
            "age": _measure(source["AGE_AT_SCAN"]),
            "sex": _measure(source["SEX"]).map({1: "M", 2: "F"}),
            "mean_fd": mean_fd,
            "file_id": prefix + "_" + digits,
            "repetition_time": prefix.map(_repetition_time),
            # With neither a file name nor a motion figure, there was no functional scan to process.
            "preprocessed": named.notna() | mean_fd.notna() | source.index.isin(UNMEASURED),
        }
    )


def select_sites(
    people: pd.DataFrame, sites: Sequence[str], at_hand: Collection[int] = ()
) -> pd.DataFrame:
    """The people of ``sites`` who were preprocessed or are ``at_hand``. UCLA is UCLA_1 and _2."""
    keys = people["site"].map(column_key)
    exists = people["preprocessed"] | people.index.isin(at_hand)
    chosen = pd.Series(False, index=people.index)
    for name in re.findall(r"[^,\s]+", " ".join(sites)):
        key = column_key(name)
        if key == "paper":
            rows = keys.isin([column_key(site) for site in PAPER_SITES]) & people["preprocessed"]
        else:
            rows = ((keys == key) | (keys.str.rstrip("12") == key) | (key == "all")) & exists
        if not rows.any():
            known = listing(sorted(set(people["site"])), 30)
            raise NoMatchError(f"--sites {name} matches nobody. Use paper, all, or any of {known}.")
        chosen |= rows
    return people[chosen]


def _read_source(path: Path) -> pd.DataFrame:
    table = read_spreadsheet(path, *([name] for name in SOURCE_COLUMNS))
    found = {name: columns_named(table, [name]) for name in SOURCE_COLUMNS}
    if missing := [name for name, columns in found.items() if not columns]:
        raise DataError(f"{path} lacks the columns {listing(missing)}. Use ABIDE's {PHENOTYPES}.")
    source = pd.DataFrame({name: table[columns[0]] for name, columns in found.items()})
    source = source.drop_duplicates()
    numbers = _measure(source["SUB_ID"])
    bad = numbers.isna() | numbers.duplicated() | ~_measure(source["DX_GROUP"]).isin([1, 2])
    if bad.any():
        raise DataError(
            f"{path}: line {bad.idxmax()} needs a SUB_ID of its own and a DX_GROUP of 1 or 2. "
            f"Use ABIDE's {PHENOTYPES} as it is distributed."
        )
    return source.set_axis(numbers.to_numpy(int)).sort_index()


def _measure(cells: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").astype(float)
    return numbers.where(numbers >= 0)  # -9999 is missing


def _repetition_time(prefix: str) -> float:
    key = column_key(prefix)
    return next(seconds for seconds, starts in REPETITION_TIMES.items() if key.startswith(starts))
