"""Synthetic studies of any size, as parcel series on disk or as a cohort in memory."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from bids_idgcn.core.atomic import write_json
from bids_idgcn.core.records import Array, Atlas, Classes
from bids_idgcn.extraction.atlas import packaged_atlas
from bids_idgcn.extraction.numbers import write_numbers
from bids_idgcn.models.cohort import Cohort

VOLUMES, SITES, REPETITION_TIME = 200, 10, 2.0
Person = tuple[str, str, int, Array]


def make_atlas(regions: int) -> Atlas:
    if regions == len(packaged_atlas()):
        return packaged_atlas()
    names = tuple(f"Region {number}" for number in range(1, regions + 1))
    centroids = np.random.default_rng(0).uniform(-60, 60, (regions, 3))
    return Atlas("Grid", np.arange(1, regions + 1), names, centroids)


def simulate(people: int, regions: int) -> Iterator[Person]:
    """Each person's id, site, label and series: seven networks, and a weak group difference."""
    random = np.random.default_rng(0)
    loadings = random.normal(0, 0.4, (8, regions))
    for number in range(people):
        label = number // SITES % 2
        sources = random.normal(size=(VOLUMES, 8)) * [*[1] * 7, 0.15 * label]
        own = loadings + random.normal(0, 0.1, loadings.shape)
        series = sources @ own + random.normal(size=(VOLUMES, regions))
        yield f"sub-{number:05d}", f"site{number % SITES}", label, series


def make_cohort(people: int, regions: int) -> Cohort:
    atlas, rows = make_atlas(regions), []
    correlation, variability = np.empty((2, people, len(atlas.edges[0])), dtype=np.float32)
    for row, (name, site, label, series) in enumerate(simulate(people, regions)):
        correlation[row] = np.corrcoef(series.T)[atlas.edges]
        variability[row] = np.abs(np.corrcoef(series[:30].T)[atlas.edges] - correlation[row])
        rows.append((name, None, site, name, float(label)))
    columns = ["participant_id", "session_id", "site", "family", "label"]
    samples = pd.DataFrame(rows, columns=columns)
    return Cohort(samples, correlation, variability, atlas, Classes("control", "ASD"))


def write_study(folder: Path, people: int, regions: int) -> list[object]:
    return write_series(folder, make_atlas(regions), simulate(people, regions))


def write_series(folder: Path, atlas: Atlas, people: Iterable[Person]) -> list[object]:
    """Write a dataset of series, and return the options that it needs."""
    rows = []
    description = {"Name": "Benchmark", "BIDSVersion": "1.11.0", "DatasetType": "derivative"}
    write_json(folder / "dataset_description.json", description | {"Synthetic": True})
    sidecar = {
        "RepetitionTime": REPETITION_TIME,
        "NuisanceRegression": True,
        "GlobalSignalRegression": False,
    }
    for name, site, label, series in people:
        stem = folder / name / "func" / f"{name}_task-rest_atlas-{atlas.name}_stat-mean_timeseries"
        write_numbers(stem.with_suffix(".tsv"), atlas.names, series)
        write_json(stem.with_suffix(".json"), sidecar)
        rows.append((name, ("control", "ASD")[label], site))
    table = pd.DataFrame(rows, columns=["participant_id", "diagnosis", "site"])
    table.to_csv(folder / "participants.tsv", sep="\t", index=False)
    if atlas.name != "Grid":
        return []
    image = folder.parent / "atlas-Grid_dseg.nii.gz"
    labels = np.pad(atlas.labels, (0, 10**3 - len(atlas))).reshape(10, 10, 10).astype(np.int16)
    affine = nib.affines.from_matvec(np.eye(3) * 12, [-54, -70, -40])
    nib.Nifti1Image(labels, affine).to_filename(image)
    names = pd.DataFrame({"index": atlas.labels, "name": atlas.names})
    names.to_csv(folder.parent / "atlas-Grid_dseg.tsv", sep="\t", index=False)
    return ["--atlas", image]
