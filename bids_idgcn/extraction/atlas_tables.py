"""The tables that name an atlas's regions, in the forms in which their makers ship them."""

import logging
import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.records import MISSING, Array, Atlas
from bids_idgcn.core.tsv import as_text
from bids_idgcn.phenotypes.spreadsheets import (
    clean,
    column_key,
    columns_named,
    read_spreadsheet,
    read_text,
)

logger = logging.getLogger(__name__)

SUFFIXES = (".tsv", ".csv", ".xlsx", ".txt", ".lut", ".xml")
UNASSIGNED = "Other"  # the network or lobe of a region for which its table gives none

_SYNONYMS = {
    "name": "name label region region_name roi_name label_name difumo_names",
    "index": "index value id label_id roi_label roi_number label roi number component",
    "network": "network network_label network_name net_name yeo_networks7",
    "lobe": "lobe",
    "x": "x x_mni mni_x R",
    "y": "y y_mni mni_y A",
    "z": "z z_mni mni_z S",
}
_BACKGROUNDS = {"background", "unknown", "none", "clearlabel", ""}
_GENERIC_WORDS = {"atlas", "dseg", "info", "label", "labels", "lut", "names", "nii", "order", "roi"}
_NUMBER = r"(?:\s+[\d.]+)"
_ENTRY = re.compile(
    rf'"?(\d+)"?(?:{_NUMBER}{{3,}})?[\s,;]+("[^"]*"|[^\t,;]+?)(?:{_NUMBER}{{3,4}}|[\t,;].*)?'
)


def tables_for(image: Path) -> list[Path]:
    """The tables of other names that belong to an image.

    Those are the tables beside it whose names share the most words with its own and have no
    others, or else one of FSL's descriptions that mentions it.
    """
    own = _words(image.name)
    beside = [path for suffix in SUFFIXES for path in sorted(image.parent.glob(f"*{suffix}"))]
    shared = {path: len(words) for path in beside if (words := _words(path.stem)) <= own}
    if most := max(shared.values(), default=0):
        return [path for path, count in shared.items() if count == most]
    # FSL keeps one description for all thresholds, a folder above the images.
    mention = re.sub(r"thr\d+", r"thr\\d+", re.escape(image.name.partition(".nii")[0]))
    return [
        path
        for folder in image.absolute().parents[:2]
        for path in sorted(folder.glob("*.xml"))
        if re.search(f"[>/]{mention}</summaryimagefile>".encode(), path.read_bytes())
    ]


def read_regions(path: Path, atlas_name: str, labels: Array | None = None) -> Atlas:
    """The table's regions, or those of them that have an image's ``labels``."""
    table = _read(path)
    if table.empty:
        raise DataError(f"{path} lists no regions.")
    if "index" not in table:
        table = _numbered(path, table, labels)
    table = _by_label(path, table)
    if labels is not None:
        table = table.drop(columns=list("xyz"), errors="ignore")  # The image has the centroids.
    else:
        background = (table.index == 0) & table["name"].map(column_key).isin(_BACKGROUNDS)
        labels = table.index[~background].to_numpy(int)
    table = table.reindex(labels, fill_value="").replace(MISSING, "")
    if unnamed := table.index[table["name"] == ""].tolist():
        raise DataError(
            f"{path} has no name for the labels {listing(unnamed)}. Names are joined by label "
            "value: give each of those a row with a name."
        )
    uses = Counter(table["name"])
    names = [name if uses[name] == 1 else f"{name} {at}" for at, name in table["name"].items()]
    if "network" not in table:
        table["network"] = table["name"].str.extract(r"^\d+Networks_[LR]H_([A-Za-z]+)")[0]
    networks, lobes = (_groups(table.get(column)) for column in ("network", "lobe"))
    return Atlas(atlas_name, labels, tuple(names), _centroids(path, table), networks, lobes)


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", name.casefold())) - _GENERIC_WORDS


def _read(path: Path) -> pd.DataFrame:
    """Any form of table, as text under the keys of ``_SYNONYMS``."""
    if path.suffix.lower() == ".xml":
        return _read_xml(path)
    if path.suffix.lower() != ".xlsx" and (listed := _read_list(path)) is not None:
        return listed
    table = read_spreadsheet(path, *map(str.split, _SYNONYMS.values()))
    chosen: dict[str, str] = {}
    for key, synonyms in _SYNONYMS.items():
        free = [column for column in table if column not in chosen.values()]
        if named := columns_named(free, synonyms.split()):
            chosen[key] = named[0]
    if "name" not in chosen and chosen.keys() >= {"index", *"xyz"}:  # spheres, such as Power's
        chosen["name"] = chosen["index"]
    if "name" not in chosen:
        raise DataError(
            f'{path} needs the columns "index" (the label value) and "name". '
            f"It has: {listing(table.columns)}."
        )
    return pd.DataFrame({key: table[column] for key, column in chosen.items()})


def _read_list(path: Path) -> pd.DataFrame | None:
    """A list without a header: a label value and a name on each line, or a name alone."""
    text = "\n".join(filter(None, map(str.strip, read_text(path).splitlines())))
    text = re.sub(r"(?m)^#.*\n?", "", text)
    # Workbench puts each name on a line above its value and colour.
    lines = re.sub(r"(?m)^(.*[^\d\s].*)\n(\d+)(?:[ \t]+\d+){4}$", r"\2\t\1", text).splitlines()
    entries = [_entry(line) for line in lines]
    if entries and all(entries):
        return pd.DataFrame(entries, columns=["index", "name"])
    has_columns = any(re.search(r"[\t,;]|^-?[\d.]+\s", line) for line in lines)
    has_header = columns_named(lines[:1], _SYNONYMS["name"].split())
    return None if has_columns or has_header or not lines else pd.DataFrame({"name": lines})


def _entry(line: str) -> tuple[str, str] | None:
    """A line's label value and name. A colour may stand before or after the name."""
    entry = _ENTRY.fullmatch(line)
    return (entry[1], entry[2].strip('"')) if entry and re.search(r"[^-\d.\s]", entry[2]) else None


def _read_xml(path: Path) -> pd.DataFrame:
    """FSL's description of an atlas, or SPM's. Its coordinates are in voxels, and are not read."""
    try:
        root = ElementTree.parse(path).getroot()
        rows = [
            (
                int(label.get("index") or label.findtext("index", "")),
                label.findtext("name", label.text),
            )
            for label in root.iter("label")
        ]
    except (ElementTree.ParseError, OSError, ValueError) as error:
        raise DataError(f"{path} is not an atlas's description in XML ({error}).") from error
    # A probabilistic atlas counts its maps from 0, and its label images count them from 1.
    fsl = root.find("header/images/summaryimagefile") is not None
    offset = fsl and root.findtext("header/type", "").lower().startswith("prob")
    return pd.DataFrame(
        [(str(index + offset), (name or "").strip()) for index, name in rows],
        columns=["index", "name"],
    )


def _numbered(path: Path, table: pd.DataFrame, labels: Array | None) -> pd.DataFrame:
    """Count rows from 1, after any for the background, where that cannot mismatch an image."""
    first = 0 if column_key(table["name"].iloc[0]) in _BACKGROUNDS else 1
    numbers = np.arange(len(table)) + first
    if labels is not None and (
        table.shape[1] > 1 or not np.array_equal(numbers[1 - first :], labels)
    ):
        raise DataError(
            f"{path} does not say which of its {len(table)} rows has which of the image's "
            f'{len(labels)} labels. It needs the columns "index" (the label value) and "name".'
        )
    return table.assign(index=numbers.astype(str))


def _by_label(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    values = table["index"].str.extract(r"^(\d{1,10})(?:[.,]0{1,2})?$")[0]
    if (odd := table["index"][values.isna()]).size:
        raise DataError(
            f"{path}: line {odd.index[0]} has the index {odd.iloc[0]!r}, not a whole number."
        )
    # Names become column headers of TSV files, in which a quotation mark has a meaning.
    names = [as_text(clean(name).replace('"', "'")) for name in table["name"]]
    table = table.assign(index=values.astype(int), name=names).drop_duplicates(["index", "name"])
    if twice := table["index"][table["index"].duplicated()].tolist():
        raise DataError(f"{path} gives the index {twice[0]} a second name. Keep one of them.")
    return table.set_index("index").sort_index()


def _groups(cells: pd.Series | None) -> tuple[str, ...]:
    names = [] if cells is None else cells.fillna("").tolist()
    return tuple(as_text(name) or UNASSIGNED for name in names) if any(names) else ()


def _centroids(path: Path, table: pd.DataFrame) -> Array:
    """(regions, 3), and NaN throughout unless every region has all three."""
    cells = table.reindex(columns=list("xyz"), fill_value="")
    values = cells.map(lambda cell: cell.replace(",", ".").replace("−", "-")).apply(
        pd.to_numeric, errors="coerce"
    )
    known = np.isfinite(centroids := values.to_numpy(float).round(2)).all(axis=1)
    if known.any() and not known.all():
        logger.warning(
            "%s: x, y and z are not numbers for the labels %s, so no coordinates are used.",
            *(path, listing(table.index[~known])),
        )
    return centroids if known.all() else np.full(cells.shape, np.nan)
