"""A folder of loose series files as a BIDS derivative dataset."""

import logging
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from rich.progress import track

from bids_idgcn.bids.names import read_json
from bids_idgcn.core.errors import DataError, OutputError, listing
from bids_idgcn.core.ids import match_ids
from bids_idgcn.core.terminal import console
from bids_idgcn.core.tsv import write_table
from bids_idgcn.datasets.destination import claim_destination
from bids_idgcn.datasets.patterns import LooseRun
from bids_idgcn.datasets.series_files import series_file, write_series
from bids_idgcn.extraction.atlas import AtlasSource
from bids_idgcn.extraction.atlas_files import write_atlas
from bids_idgcn.extraction.loose import oriented, read_sheet, region_columns
from bids_idgcn.phenotypes.columns import USUAL_NAMES
from bids_idgcn.phenotypes.rows import find_id_column
from bids_idgcn.phenotypes.spreadsheets import columns_named, read_spreadsheet

logger = logging.getLogger(__name__)


def import_series(
    path: Path,
    folder: Path,
    runs: Sequence[LooseRun],
    atlas: AtlasSource,
    sidecar: Mapping[str, object],
    *,
    regions_in: str | None = None,
    variable: str | None = None,
    table: Path | None = None,
    id_column: str | None = None,
) -> None:
    """Write the ``runs`` that were found in ``folder``, each with the same ``sidecar``.

    A second atlas's series can be added to the same ``path``, and need no ``table`` again.
    """
    regions = atlas.regions
    people, columns = _participants(runs, table, id_column)
    targets = {series_file(run.stem(path), regions): run for run in runs}
    # What is wrong with the options shows on the first file, before the folder is claimed.
    first = read_sheet(runs[0].path, regions, variable)
    way = oriented(first, regions, regions_in)
    region_columns(way, regions)
    description = {"Name": f"Series imported from {folder.resolve().name}"}
    notice = "The values are those of the original files, with a column for each region."
    claim_destination(path, description, notice, {run.participant for run in runs})
    if stale := set(path.glob(f"sub-*/**/{series_file(Path('*'), regions)}")) - set(targets):
        raise OutputError(
            f"{path} already holds runs that are not among these ({listing(sorted(stale), 2)}). "
            "Name a new or empty folder."
        )
    if not atlas.packaged:
        write_atlas(path, atlas)
    for target, run in track(targets.items(), "Converting", console=console):
        sheet = oriented(read_sheet(run.path, regions, variable), regions, regions_in)
        write_series(target, sheet, regions, sidecar)
    if table or not (path / "participants.tsv").exists():
        write_table(path / "participants.tsv", people, columns)
    logger.info(
        "Wrote %d run(s) of %d participant(s) to %s. %s has %d volumes, with its regions in %s.",
        *(len(runs), len({run.participant for run in runs}), path, runs[0].path.name),
        *(len(way.cells), "columns" if way is first else "rows"),
    )


def _participants(
    runs: Sequence[LooseRun], table: Path | None, id_column: str | None
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The user's table under the dataset's ids, with a row for everyone, and its sidecar."""
    sites = {run.participant: run.site for run in runs}
    people, described = pd.DataFrame({"participant_id": sorted(sites)}), {}
    if table:
        people = _under_own_ids(table, id_column, list(sites)).merge(people, how="outer")
        described = read_json(sidecar) if (sidecar := table.with_suffix(".json")).exists() else {}
    if runs[0].site and not columns_named(people, USUAL_NAMES["site"].split()):
        people["site"] = people["participant_id"].map(sites)
    columns = {
        name: next((described[key] for key in columns_named(described, [name])), "As it was given.")
        for name in people
    }
    return people.mask(people == ""), columns


def _under_own_ids(table: Path, id_column: str | None, ids: Collection[str]) -> pd.DataFrame:
    """Rows of nobody in ``ids`` are left out."""
    usual = {field: names.split() for field, names in USUAL_NAMES.items()}
    cells = read_spreadsheet(table, *(usual | ({"id": [id_column]} if id_column else {})).values())
    match = partial(match_ids, ids=ids, where=table)
    chosen = columns_named(cells, [id_column or find_id_column(cells, table, match)])
    if not chosen:
        raise DataError(
            f'{table} has no column "{id_column}". Pass one of these as --id-column: '
            f"{listing(cells.columns, 30)}."
        )
    written = cells[chosen[0]]
    own = written.map(match(written))
    if own.isna().all():
        raise DataError(
            f'{table}: no id in column "{chosen[0]}" ({listing(written, 3)}) is that of a file '
            f"({listing(ids, 3)}). Make {{participant}} in --pattern cover just the id, or choose "
            "another column with --id-column."
        )
    for others, fault in (
        (written[own.isna()], "have no file"),
        (set(ids) - set(own), "lack a row"),
    ):
        if len(others):
            logger.warning("%s: %d ids %s: %s", table, len(others), fault, listing(sorted(others)))
    cells = cells.drop(columns=columns_named(cells, ["participant_id"]))
    cells.insert(0, "participant_id", own)
    return cells[own.notna()]
