"""A small synthetic study in fMRIPrep's layout, whose group difference is known."""

import logging
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from isal import igzip
from rich.progress import track
from threadpoolctl import threadpool_limits

from bids_idgcn.core.atomic import write_bytes, write_json, write_text
from bids_idgcn.core.records import MISSING
from bids_idgcn.core.terminal import console
from bids_idgcn.core.tsv import write_table
from bids_idgcn.datasets import DEMO_PARTICIPANTS
from bids_idgcn.datasets.demo_confounds import measure_confounds
from bids_idgcn.datasets.demo_signals import (
    ALTERED_EDGES,
    SITES,
    SPACE,
    Brain,
    Scan,
    Site,
    make_brain,
    simulate_scan,
)
from bids_idgcn.datasets.destination import claim_destination

logger = logging.getLogger(__name__)

NAME = "Synthetic demo study"
NOTICE = (
    "Everything here is synthetic: no person was scanned, and the altered edges in "
    "altered_edges.tsv were made up. They say nothing about autism."
)
UNLABELLED_ONE_IN = 12
PARTICIPANT_COLUMNS: dict[str, str | dict[str, object]] = {
    "participant_id": "Synthetic participant.",
    "diagnosis": {
        "Description": "Synthetic group; n/a for those who are left to be predicted.",
        "Levels": {"ASD": "Has the altered edges", "control": "Does not have them"},
    },
    "site": "Synthetic site, with a repetition time, gain and artefact of its own.",
    "age": {"Description": "Synthetic age, unrelated to the group.", "Units": "year"},
    "sex": {
        "Description": "Synthetic sex, unrelated to the group.",
        "Levels": {"M": "Male", "F": "Female"},
    },
}
EDGE_COLUMNS = {
    "region_a": "One region of the synthetic altered edge.",
    "region_b": "The other region.",
    "change": "Whether the correlation is higher or lower in the ASD group.",
}


def make_demo(path: str | Path, participants: int = DEMO_PARTICIPANTS, seed: int = 0) -> None:
    """Write the study to ``path``. Sites and groups are as even as ``participants`` allows."""
    path = Path(path)
    ids = [f"sub-{number:02d}" for number in range(1, participants + 1)]
    description = {"Name": NAME, "Synthetic": True, "License": "CC-BY-NC-SA-3.0"}
    claim_destination(path, description, f"The seed is {seed}. {NOTICE}", set(ids))
    (path / "participants.tsv").unlink(missing_ok=True)  # It marks a finished dataset.
    brain = make_brain()
    labelled = participants - participants // UNLABELLED_ONE_IN
    rows = []
    with threadpool_limits(1):  # The matrices are too small to gain from threads.
        for position in track(range(participants), "Simulating", console=console):
            rng = np.random.default_rng([seed, position])
            site, autistic = SITES[position % len(SITES)], position // len(SITES) % 2 == 0
            _write_run(path, ids[position], brain, site, simulate_scan(brain, site, autistic, rng))
            diagnosis = ("ASD" if autistic else "control") if position < labelled else None
            age, sex = round(rng.uniform(8, 30), 1), rng.choice(["M", "F"])
            rows.append((ids[position], diagnosis, site.name, age, sex))
    edges = [
        (*sorted(regions, key=brain.atlas.names.index), "higher" if direction > 0 else "lower")
        for *regions, direction in ALTERED_EDGES
    ]
    for name, entries, columns in (
        ("altered_edges.tsv", edges, EDGE_COLUMNS),
        ("participants.tsv", rows, PARTICIPANT_COLUMNS),
    ):
        write_table(path / name, pd.DataFrame(entries, columns=list(columns)), columns)
    logger.info("Wrote %d synthetic participants to %s. %s", participants, path, NOTICE)


def _write_run(path: Path, participant_id: str, brain: Brain, site: Site, scan: Scan) -> None:
    stem = path / participant_id / "func" / f"{participant_id}_task-rest"
    confounds, sidecar = measure_confounds(brain, scan, site.repetition_time)
    write_json(Path(f"{stem}_desc-confounds_timeseries.json"), sidecar)
    write_text(
        Path(f"{stem}_desc-confounds_timeseries.tsv"),
        confounds.to_csv(
            sep="\t", index=False, na_rep=MISSING, float_format="%.8g", lineterminator="\n"
        ),
    )
    bold = np.zeros((*brain.mask.shape, site.volumes), np.int16, order="F")
    bold[brain.mask] = scan.voxels.T
    run = {"TaskName": "rest", "RepetitionTime": site.repetition_time, "SkullStripped": True}
    for kind, values, described in (
        ("brain_mask", brain.mask.astype(np.uint8), {"Type": "Brain"}),
        ("preproc_bold", bold, run),
    ):
        image = nib.Nifti1Image(values, brain.affine)
        image.set_qform(brain.affine, "mni")
        image.set_sform(brain.affine, "mni")
        image.header.set_xyzt_units("mm", "sec")
        image.header["descrip"] = NAME
        image.header["pixdim"][4 : values.ndim + 1] = site.repetition_time
        name = f"{stem}_space-{SPACE}_desc-{kind}"
        write_json(Path(f"{name}.json"), described | {"Synthetic": True})
        write_bytes(Path(f"{name}.nii.gz"), igzip.compress(image.to_bytes(), mtime=0))
