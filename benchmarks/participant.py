"""The participant level, beside nilearn and pybids

Images are 2 mm, 91×109×91×200, float32 and not skull-stripped. Each side has one worker.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from bids import BIDSLayout
from isal import igzip
from threadpoolctl import threadpool_limits

from benchmarks import plain_extraction
from benchmarks.measure import APP, compared, print_table, run, timed
from benchmarks.studies import write_study
from bids_idgcn.core.settings import Settings
from bids_idgcn.extraction.atlas import packaged_image
from bids_idgcn.workflows.participant import extract
from bids_idgcn.workflows.plan import plan_extraction

SHAPE, VOLUMES, LONG_VOLUMES = (91, 109, 91), 200, 2000
AFFINE = np.array([[-2.0, 0, 0, 90], [0, 2, 0, -126], [0, 0, 2, -72], [0, 0, 0, 1]])
RUNS, TABLES, PARTICIPANTS = 3, 100, 1000
SPACE = "space-MNI152NLin6Asym_res-2"
CONFOUNDS = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"] + [
    "csf",
    "white_matter",
]

Row = tuple[str, str, str, str]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        parts = (images, tables, discovery)
        rows = (row for part in parts for row in part(Path(folder, part.__name__)))
        print_table(("Job", "Reference", "bids-idgcn", "Ratio"), rows)


def images(home: Path) -> Iterator[Row]:
    first = write_run(home / "study", "01", VOLUMES)
    for number in range(2, RUNS + 1):
        (folder := home / f"study/sub-0{number}/func").mkdir(parents=True)
        for file in first.parent.iterdir():
            (folder / file.name.replace("sub-01", f"sub-0{number}")).hardlink_to(file)
    cohort = sorted(home.glob("study/*/func/*_bold.nii.gz"))

    plain = run(sys.executable, "-m", plain_extraction.__name__, packaged_image(), home, first)
    ours = run(*APP, home / "study", home / "one", "participant", "--participant-label", "01")
    yield "One run, whole process (nilearn)", *compared(plain.seconds, ours.seconds)
    ratio = f"{plain.megabytes / ours.megabytes:.1f}x"
    yield "Its peak memory", f"{plain.megabytes:.0f} MB", f"{ours.megabytes:.0f} MB", ratio

    reference = timed(lambda: plain_extraction.from_images(packaged_image(), home, cohort))
    seconds = timed(lambda: extract(plan(home / "study", home / "all")))
    yield f"Each of {RUNS} runs of a cohort (nilearn)", *compared(reference / RUNS, seconds / RUNS)

    shutil.rmtree(home / "study")
    write_run(home / "long", "01", LONG_VOLUMES)
    long = run(*APP, home / "long", home / "longer", "participant")
    yield f"Peak memory with {LONG_VOLUMES:,} volumes", "not run", f"{long.megabytes:.0f} MB", ""
    shutil.rmtree(home / "long")


def tables(home: Path) -> Iterator[Row]:
    write_study(home / "study", TABLES, 110)
    paths = sorted(home.glob("study/*/func/*_timeseries.tsv"))
    reference = timed(lambda: plain_extraction.from_tables(home, paths))
    for job in (f"{TABLES} runs of parcel series (pandas, nilearn)", "The same, all current"):
        yield job, *compared(reference, timed(lambda: extract(plan(home / "study", home / "out"))))


def discovery(home: Path) -> Iterator[Row]:
    write_empty_tree(home)
    out = home.with_name("unused")
    reference = timed(
        lambda: BIDSLayout(home, validate=False, config=["bids", "derivatives"]).get(
            suffix="bold", desc="preproc", extension=".nii.gz"
        )
    )
    everyone = timed(lambda: plan(home, out))
    yield f"Find {PARTICIPANTS:,} participants (BIDSLayout)", *compared(reference, everyone)
    one = timed(lambda: plan(home, out, participant_label=("0500",)))
    yield "Find one of them", *compared(reference, one)


def plan(study: Path, out: Path, **options: object):
    return plan_extraction(Settings.from_options(study, out, "participant", nprocs=1, **options))


def write_run(study: Path, label: str, volumes: int) -> Path:
    random = np.random.default_rng(0)
    (folder := study / f"sub-{label}/func").mkdir(parents=True)
    stem = folder / f"sub-{label}_task-rest"
    path = Path(f"{stem}_{SPACE}_desc-preproc_bold.nii.gz")
    Path(f"{stem}_{SPACE}_desc-preproc_bold.json").write_text('{"RepetitionTime": 2.0}')

    header = nib.Nifti1Header()
    header.set_data_shape((*SHAPE, volumes))
    header.set_data_dtype("float32")
    header.set_sform(AFFINE, 4)
    header.set_zooms((2, 2, 2, 2))
    header.set_data_offset(352)
    with igzip.open(path, "wb", compresslevel=1) as file:
        file.write(header.binaryblock + bytes(4))
        for number in range(volumes):
            if number < VOLUMES:
                volume = 1000 + 20 * random.standard_normal(SHAPE, dtype="float32")
            else:  # A long run only has to be long; this keeps it small on disk.
                volume = np.full(SHAPE, 1000 + number % 7, dtype="float32")
            file.write(volume.tobytes())

    table = pd.DataFrame(random.normal(size=(volumes, len(CONFOUNDS))), columns=CONFOUNDS)
    table = table.join(table.diff().add_suffix("_derivative1"))
    table = table.join((table**2).add_suffix("_power2"))
    table["framewise_displacement"] = 0.1
    table.to_csv(f"{stem}_desc-confounds_timeseries.tsv", sep="\t", index=False, na_rep="n/a")
    return path


def write_empty_tree(root: Path) -> None:
    """The names that fMRIPrep writes for one run in two spaces."""
    spaces = (SPACE, "space-MNI152NLin2009cAsym")
    tissues = [f"label-{tissue}_probseg.nii.gz" for tissue in ("GM", "WM", "CSF")]
    masks = ["desc-brain_mask.nii.gz", "desc-brain_mask.json"]
    anat = ["desc-preproc_T1w.nii.gz", "desc-preproc_T1w.json", "dseg.nii.gz", *masks, *tissues]
    func = ["desc-preproc_bold.nii.gz", "desc-preproc_bold.json", "boldref.nii.gz", *masks]
    endings = {
        "anat": [*anat, *(f"{spaces[0]}_{name}" for name in anat)],
        "func": [
            *(f"task-rest_{space}_{name}" for space in spaces for name in func),
            *(f"task-rest_desc-confounds_timeseries.{extension}" for extension in ("tsv", "json")),
        ],
        "figures": [f"task-rest_desc-{name}_bold.svg" for name in ("carpetplot", "coreg", "rois")],
    }
    for number in range(PARTICIPANTS):
        for datatype, names in endings.items():
            (folder := root / f"sub-{number:04}" / datatype).mkdir(parents=True)
            for name in names:
                text = '{"RepetitionTime": 2.0}' if name.endswith(".json") else ""
                (folder / f"sub-{number:04}_{name}").write_text(text)


if __name__ == "__main__":
    main()
