"""ABIDE Preprocessed as a BIDS derivative dataset."""

import logging
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from rich.progress import track

from bids_idgcn.core.atomic import atomic, write_bytes, write_json, write_text
from bids_idgcn.core.errors import DataError, MissingInputError, listing
from bids_idgcn.core.terminal import console
from bids_idgcn.core.tsv import write_table
from bids_idgcn.datasets.abide_download import download_files, download_table
from bids_idgcn.datasets.abide_folder import find_files, find_table
from bids_idgcn.datasets.abide_release import DEFAULT, TERMS, Variant
from bids_idgcn.datasets.abide_series import convert_series
from bids_idgcn.datasets.abide_table import COLUMNS, read_people, select_sites
from bids_idgcn.datasets.destination import begin_participants, claim_destination
from bids_idgcn.extraction.atlas import packaged_atlas

logger = logging.getLogger(__name__)

BAND = {"HighPass": 0.01, "LowPass": 0.1}


def import_abide(path: Path, folder: Path, wanted: Variant, sites: Sequence[str] = ()) -> None:
    """Import from a local ``folder``: the people of ``sites``, or else everyone in it."""
    variant, files = find_files(folder, wanted)
    table = find_table(folder, next(iter(files.values())))
    people = read_people(table)
    if strangers := [files[number].name for number in files if number not in people.index]:
        raise DataError(
            f"{table} has no row for {listing(strangers, 4)}. Use ABIDE's whole table, "
            "or move those files away."
        )
    people = select_sites(people, sites, files) if sites else people.loc[list(files)]
    people = _with_files(people, files, str(folder))
    _claim(path, variant)
    begin_participants(path, people["participant_id"])
    _write(path, variant, people, files)


def download_abide(
    path: Path, base_url: str, wanted: Variant, sites: Sequence[str] = (), connections: int = 8
) -> None:
    """Download ``sites``, or else the paper's cohort, into ``path/sourcedata`` and import it."""
    variant = wanted.otherwise(DEFAULT)
    _claim(path, variant)
    cache = path / "sourcedata"
    people = select_sites(read_people(download_table(base_url, cache)), sites or ["paper"])
    begin_participants(path, people["participant_id"])
    files = download_files(base_url, cache, variant, people["file_id"].to_dict(), connections)
    _write(path, variant, _with_files(people, files, base_url), files)


def _with_files(people: pd.DataFrame, files: Mapping[int, Path], origin: str) -> pd.DataFrame:
    present = people.index.isin(list(files))
    if not present.any():
        raise MissingInputError(
            f"{origin} has no file for any of the {len(people)} participants asked for. "
            "Check --sites, --pipeline and --strategy."
        )
    if missing := people.loc[~present, "file_id"].tolist():
        logger.warning(
            "%d of %d participants have no file in %s and are left out: %s",
            *(len(missing), len(people), origin, ", ".join(missing)),
        )
    return people[present]


def _claim(path: Path, variant: Variant) -> None:
    name = f"ABIDE I Preprocessed ({variant})"
    claim_destination(
        path,
        name,
        {
            "License": "CC-BY-NC-SA-3.0",
            "Authors": ["Autism Brain Imaging Data Exchange", "Preprocessed Connectomes Project"],
            "HowToAcknowledge": TERMS,
            "SourceDatasets": [{"URL": "http://preprocessed-connectomes-project.org/abide/"}],
        },
    )
    write_text(path / "README", f"{name}, converted to BIDS by bids-idgcn-data.\n\n{TERMS}\n")
    write_text(path / ".bidsignore", "*_timeseries.tsv\n*_timeseries.json\n")


def _write(path: Path, variant: Variant, people: pd.DataFrame, files: Mapping[int, Path]) -> None:
    atlas = packaged_atlas()
    for person in track(people.itertuples(), "Converting", total=len(people), console=console):
        source = files[person.Index]
        if not os.access(source, os.R_OK):
            raise MissingInputError(f"Cannot read {source}. Check its permissions or its link.")
        stem = path / person.participant_id / "func" / f"{person.participant_id}_task-rest"
        sidecar = _sidecar(variant, person)
        if variant.derivative == "rois_ho":
            name = f"{stem}_atlas-{atlas.name}_stat-mean_timeseries"
            target, content = Path(f"{name}.tsv"), convert_series(source, atlas)
            write_json(Path(f"{name}.json"), sidecar)
            write_bytes(target, content)
        else:
            name = f"{stem}_space-MNI152NLin6Asym_desc-preproc_bold"
            write_json(Path(f"{name}.json"), sidecar | {"SkullStripped": True})
            _link_or_copy(source, Path(f"{name}.nii.gz"))
    write_table(path / "participants.tsv", people[list(COLUMNS)], COLUMNS)
    cases = int((people["diagnosis"] == "ASD").sum())
    logger.info(
        "Wrote %d participants (%d ASD, %d controls) from %d site(s) to %s, from %s.",
        *(len(people), cases, len(people) - cases, people["site"].nunique(), path, variant),
    )


def _sidecar(variant: Variant, person: Any) -> dict[str, object]:
    filtering, global_signal = str(variant.strategy).split("_")
    return {
        "TaskName": "rest",
        "RepetitionTime": person.repetition_time,
        "SamplingFrequency": 1 / person.repetition_time,
        **({"MeanFramewiseDisplacement": person.mean_fd} if pd.notna(person.mean_fd) else {}),
        "NuisanceRegression": True,
        "GlobalSignalRegression": global_signal == "global",
        **(BAND if filtering == "filt" else {}),
    }


def _link_or_copy(source: Path, target: Path) -> None:
    """Images are large, so they are hard-linked where the file system allows it."""
    with atomic(target) as partial:
        try:
            partial.hardlink_to(source.resolve())
        except OSError:
            shutil.copyfile(source, partial)
