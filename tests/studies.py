"""Tiny preprocessed studies on disk, painted onto a four-region atlas."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from bids_idgcn.core.records import ModelNeeds
from bids_idgcn.core.settings import Settings
from bids_idgcn.extraction.numbers import read_numbers
from bids_idgcn.workflows.participant import extract
from bids_idgcn.workflows.plan import plan_extraction

SPACE = "MNI152NLin6Asym"
AFFINE = np.array([[4.0, 0, 0, -14], [0, 4, 0, -14], [0, 0, 4, -6], [0, 0, 0, 1]])
NAMES = {3: "left back", 7: "left front", 20: "right back", 41: "right front"}
LABELS = np.kron(np.array([[3, 7], [20, 41]])[..., np.newaxis], np.ones((4, 4, 4))).astype("int16")
MOTION = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"]


def save(path, data, affine=AFFINE, header_tr=2.0, dtype=None):
    image = nib.Nifti1Image(data, affine, dtype=dtype)
    if data.ndim == 4:
        image.header.set_zooms((*image.header.get_zooms()[:3], header_tr))
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(image, path)
    return path


def save_table(path, table):
    path.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(path, sep="\t", index=False, na_rep="n/a")
    return path


def bold_data(volumes=120, seed=0):
    rng = np.random.default_rng(seed)
    signals = rng.normal(size=(42, volumes)) + rng.normal(size=volumes)
    noise = rng.normal(size=(*LABELS.shape, volumes))
    return (1000 + 5 * signals[LABELS] + noise).astype("float32")


def confounds_table(volumes=120, seed=0, spikes=()):
    rng = np.random.default_rng(seed + 1000)
    columns = [*MOTION, "csf", "white_matter", "global_signal"]
    table = pd.DataFrame(rng.normal(size=(volumes, len(columns))), columns=columns)
    table["framewise_displacement"] = [np.nan, *rng.uniform(0.02, 0.15, volumes - 1)]
    table.loc[list(spikes), "framewise_displacement"] = 1.5
    return table


def fmriprep_confounds(volumes=200, seed=0, components=12, explained=0.043):
    """A table with all the columns that strategies use, as fMRIPrep writes it, and its sidecar."""
    rng = np.random.default_rng(seed)
    table = confounds_table(volumes, seed, spikes=rng.choice(range(3, volumes), 4))
    table.loc[rng.choice(range(3, volumes), 5), "framewise_displacement"] = 0.3
    added = {"std_dvars": [np.nan, *rng.uniform(0.8, 1.2, volumes - 1)]}
    for name in table.columns.drop("framewise_displacement"):
        added[f"{name}_power2"] = table[name] ** 2
        added[f"{name}_derivative1"] = table[name].diff()
        added[f"{name}_derivative1_power2"] = table[name].diff() ** 2
    for order in range(1, volumes // 32 + 1):
        added[f"cosine{order - 1:02}"] = np.cos(
            np.pi * order * (np.arange(volumes) + 0.5) / volumes
        )
    for volume in range(seed % 3):
        added[f"non_steady_state_outlier{volume:02}"] = np.eye(volumes, dtype=int)[volume]
    sidecar = {
        f"{prefix}_comp_cor_{number:02}": {
            "Mask": mask,
            "Method": "aCompCor",
            "Retained": True,
            "VarianceExplained": explained,
            "CumulativeVarianceExplained": explained * (number + 1),
        }
        for prefix, mask in (("a", "combined"), ("c", "CSF"), ("w", "WM"))
        for number in range(components)
    }
    added |= {name: rng.normal(size=volumes) for name in sidecar}
    return pd.concat([table, pd.DataFrame(added)], axis=1), sidecar


@dataclass
class Study:
    """An input dataset, an atlas and an output folder under ``home``."""

    home: Path

    def __post_init__(self):
        self.root, self.out = self.home / "prep", self.home / "out"
        self.atlas = save(self.home / "atlas-toy_dseg.nii.gz", LABELS)
        names = pd.DataFrame({"index": list(NAMES), "name": list(NAMES.values())})
        save_table(self.home / "atlas-toy_dseg.tsv", names[::-1])
        self.root.mkdir()

    def path(self, run, ending):
        folders = [part for part in run.split("_") if part.startswith(("sub-", "ses-"))]
        return self.root.joinpath(*folders, "func", f"{run}_{ending}")

    def add(
        self,
        run="sub-01_task-rest",
        data=None,
        *,
        variant=f"space-{SPACE}",
        confounds=True,
        sidecar=None,
        seed=0,
        **header,
    ):
        """Add an image with its sidecar and confounds: a table, True for any, or False for none."""
        data = bold_data(seed=seed) if data is None else data
        image = save(self.path(run, f"{variant}_desc-preproc_bold.nii.gz"), data, **header)
        metadata = {"RepetitionTime": 2.0} if sidecar is None else sidecar
        self.path(run, f"{variant}_desc-preproc_bold.json").write_text(json.dumps(metadata))
        if confounds is not False:
            table = confounds_table(data.shape[-1], seed) if confounds is True else confounds
            save_table(self.path(run, "desc-confounds_timeseries.tsv"), table)
        return image

    def add_series(
        self, run="sub-01_task-rest", table=None, *, ending="atlas-toy_stat-mean", sidecar=None
    ):
        path = self.path(run, f"{ending}_timeseries.tsv")
        save_table(path, series_table() if table is None else table)
        metadata = {"RepetitionTime": 2.0} if sidecar is None else sidecar
        path.with_suffix(".json").write_text(json.dumps(metadata))
        return path

    def settings(self, level="participant", **options):
        options = {"atlas": self.atlas, "nprocs": 1} | options
        return Settings.from_options(self.root, self.out, level, **options)

    def plan(self, level="participant", like=None, **options):
        return plan_extraction(self.settings(level, **options), like and ModelNeeds((), (like,)))

    def extract(self, **options):
        self.last_plan = self.plan(**options)
        return extract(self.last_plan)

    def series(self, **options):
        """The stored series of the only run."""
        (run,) = self.extract(overwrite=True, **options)
        assert run.exclusion is None
        return read_numbers(self.last_plan.derivatives.path(run, "series"))[1]

    def failure(self, **options):
        """Why the only run failed."""
        (run,) = self.extract(**options)
        assert run.failed
        return run.exclusion

    def stored(self, ending):
        (path,) = self.out.rglob(f"*{ending}")
        if path.suffix == ".json":
            return json.loads(path.read_text())
        return pd.read_csv(path, sep="\t")

    def arguments(self, *more):
        return [str(self.root), str(self.out), "participant", "--atlas", str(self.atlas), *more]

    def filter_file(self, **query):
        path = self.home / "filter.json"
        path.write_text(json.dumps({"bold": query, "t1w": {"session": "9"}}))
        return path


def series_table(volumes=120, seed=0):
    values = np.random.default_rng(seed).normal(size=(volumes, len(NAMES))).round(4)
    return pd.DataFrame(values, columns=list(NAMES.values()))


def snapshot(folder):
    """The content of each result under a folder."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and "logs" not in path.parts[-3:] and not path.name.startswith(".partial")
    }


def advised_filter(study, error):
    """The filter file that a message spells out."""
    path = study.home / "advised.json"
    path.write_text(re.search(r"\{.*\}", str(error))[0])
    return path
