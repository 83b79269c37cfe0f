"""ABIDE Preprocessed as a BIDS derivative dataset."""

import logging
import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rich.progress import track

from bids_idgcn.core.atomic import atomic, write_json
from bids_idgcn.core.errors import DataError, MissingInputError, listing
from bids_idgcn.core.records import Atlas, Processing
from bids_idgcn.core.terminal import console
from bids_idgcn.core.tsv import write_table
from bids_idgcn.datasets.abide_download import download_files, download_table
from bids_idgcn.datasets.abide_folder import Files, find_files, find_table
from bids_idgcn.datasets.abide_release import ATLASES, DEFAULT, IMAGES, PIPELINES, TERMS, Variant
from bids_idgcn.datasets.abide_table import COLUMNS, read_people, select_sites
from bids_idgcn.datasets.destination import claim_destination
from bids_idgcn.datasets.series_files import describe_run, series_file, write_series
from bids_idgcn.extraction.atlas import ABIDE_ARTEFACT, PACKAGED_SPACES, packaged_atlas
from bids_idgcn.extraction.loose import read_sheet

logger = logging.getLogger(__name__)

NAME = "ABIDE I Preprocessed ({})"
DESCRIPTION = {
    "License": "CC-BY-NC-SA-3.0",
    "Authors": ["Autism Brain Imaging Data Exchange", "Preprocessed Connectomes Project"],
    "HowToAcknowledge": TERMS,
    "SourceDatasets": [{"URL": "http://preprocessed-connectomes-project.org/abide/"}],
}


def import_abide(path: Path, folder: Path, wanted: Variant, sites: Sequence[str] = ()) -> None:
    """Import from a local ``folder``: the people of ``sites``, or else everyone in it."""
    variant, files = find_files(folder, wanted)
    anyone = {number: file for own in files.values() for number, file in own.items()}
    table = find_table(folder, next(iter(anyone.values())))
    people = read_people(table)
    if strangers := [file.name for number, file in anyone.items() if number not in people.index]:
        raise DataError(
            f"{table} has no row for {listing(strangers, 4)}. Use ABIDE's whole table, "
            "or move those files away."
        )
    people = select_sites(people, sites, anyone) if sites else people.loc[sorted(anyone)]
    present = people.index.isin(set.intersection(*map(set, files.values())))
    if not present.any():
        raise MissingInputError(f"{folder} has no file of those asked for. Check --sites.")
    if missing := people.loc[~present, "file_id"].tolist():
        logger.warning("These lack a file in %s and are left out: %s", folder, ", ".join(missing))
    _claim(path, variant, people.loc[present, "participant_id"])
    (path / "participants.tsv").unlink(missing_ok=True)  # It marks a finished dataset.
    _write(path, variant, people[present], files)


def download_abide(
    path: Path, base_url: str, wanted: Variant, sites: Sequence[str] = (), connections: int = 8
) -> None:
    """Download ``sites``, or else the paper's cohort, into ``path/sourcedata`` and import it."""
    variant, sites, cache = wanted.otherwise(DEFAULT), sites or ["paper"], path / "sourcedata"
    _claim(path, variant, ())
    people = select_sites(read_people(download_table(base_url, cache)), sites)
    _claim(path, variant, people["participant_id"])
    download_files(base_url, cache, variant, people["file_id"], connections)
    import_abide(path, cache, variant, sites)


def _claim(path: Path, variant: Variant, people: Iterable[str]) -> None:
    parts = [NAME.format(variant._replace(derivatives=(one,))) for one in variant.derivatives]
    claim_destination(path, {"Name": NAME.format(variant)} | DESCRIPTION, TERMS, set(people), parts)


def _write(path: Path, variant: Variant, people: pd.DataFrame, files: Files) -> None:
    # NIAK registered to the template of Fonov et al. 2011, and the others to FSL's.
    space = PACKAGED_SPACES[variant.pipeline == "niak"]
    for person in track(people.itertuples(), "Converting", total=len(people), console=console):
        stem = path / person.participant_id / "func" / f"{person.participant_id}_task-rest"
        sidecar = _sidecar(variant, person)
        for derivative, own in files.items():
            source = own[person.Index]
            if not os.access(source, os.R_OK):
                raise MissingInputError(f"Cannot read {source}. Check its permissions or its link.")
            if derivative == IMAGES:
                name = f"{stem}_space-{space}_desc-preproc_bold"
                write_json(Path(f"{name}.json"), sidecar | {"SkullStripped": True})
                _link_or_copy(source, Path(f"{name}.nii.gz"))
            else:
                atlas = packaged_atlas(name=ATLASES[derivative])
                _convert(source, series_file(stem, atlas), atlas, sidecar)
    write_table(path / "participants.tsv", people[list(COLUMNS)], COLUMNS)
    cases = int((people["diagnosis"] == "ASD").sum())
    logger.info(
        "Wrote %d participants (%d ASD, %d controls) from %d site(s) to %s, from %s.",
        *(len(people), cases, len(people) - cases, people["site"].nunique(), path, variant),
    )


def _convert(source: Path, target: Path, atlas: Atlas, sidecar: dict[str, object]) -> None:
    try:
        sheet, labels = read_sheet(source, atlas), list(map(str, atlas.labels))
        if not sheet.top or not set(sheet.top) <= {*labels, str(ABIDE_ARTEFACT)}:
            raise DataError(f"{source} does not start with {atlas.name}'s labels (#10 #11 ...).")
        if absent := sorted(set(labels) - set(sheet.top)):  # They were wholly out of view.
            cells = np.hstack([sheet.cells, np.full((len(sheet.cells), len(absent)), "0", object)])
            sheet = replace(sheet, cells=cells, top=[*sheet.top, *absent])
        write_series(target, sheet, atlas, sidecar)
    except DataError as error:
        raise DataError(f"{error} Delete it and download it again.") from error


def _sidecar(variant: Variant, person: Any) -> dict[str, object]:
    filtering, global_signal = str(variant.strategy).split("_")
    niak = variant.pipeline == "niak"  # It scrubs, and regresses out cosines, in every strategy.
    band = (0.01, 0.1) if filtering == "filt" else (0.01 if niak else None, None)
    return describe_run(
        person.repetition_time,
        Processing(True, global_signal == "global", *band),
        MeanFramewiseDisplacement=person.mean_fd if pd.notna(person.mean_fd) else None,
        Pipeline=PIPELINES.get(str(variant.pipeline)),
        DenoisingStrategy=variant.strategy,
        VolumesRemoved=niak or None,
    )


def _link_or_copy(source: Path, target: Path) -> None:
    """Images are large, so they are hard-linked where the file system allows it."""
    with atomic(target) as partial:
        try:
            partial.hardlink_to(source.resolve())
        except OSError:
            shutil.copyfile(source, partial)
