"""Time the ABIDE importer beside np.loadtxt and DataFrame.to_csv, on synthetic series.

python benchmarks/importer.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from bids_idgcn.datasets.abide import import_abide
from bids_idgcn.datasets.abide_release import DEFAULT, PHENOTYPES
from bids_idgcn.extraction.atlas import ABIDE_ARTEFACT, packaged_atlas

PARTICIPANTS, VOLUMES, ROUNDS = 200, 200, 3


def write_source(folder: Path) -> None:
    rng = np.random.default_rng(0)
    labels = sorted([*packaged_atlas().labels, ABIDE_ARTEFACT])
    header = "\t".join(f"#{label}" for label in labels)
    rows = ["SUB_ID,SITE_ID,FILE_ID,DX_GROUP,AGE_AT_SCAN,SEX,func_mean_fd"]
    for number in range(PARTICIPANTS):
        file_id = f"NYU_{number:07d}"
        rows.append(f"{number},NYU,{file_id},{number % 2 + 1},20,1,0.1")
        series = rng.normal(0, 15, (VOLUMES, len(labels)))
        np.savetxt(folder / f"{file_id}_rois_ho.1D", series, "%.6f", "\t", "\n", header, "", "")
    (folder / PHENOTYPES).write_text("\n".join(rows))


def reference(output: Path, source: Path) -> None:
    """The series alone, without the sidecars and table that the importer also writes."""
    atlas = packaged_atlas()
    artefact = np.searchsorted(atlas.labels, ABIDE_ARTEFACT)
    for path in source.glob("*.1D"):
        series = np.delete(np.loadtxt(path), artefact, axis=1)
        series[:, ~series.any(axis=0)] = np.nan
        table = pd.DataFrame(series, columns=atlas.names)
        table.to_csv(output / f"{path.stem}.tsv", sep="\t", index=False, na_rep="n/a")


def main() -> None:
    methods = {
        "np.loadtxt + DataFrame.to_csv": reference,
        "bids-idgcn-data abide": lambda output, source: import_abide(output, source, DEFAULT),
    }
    seconds: dict[str, list[float]] = {name: [] for name in methods}
    with tempfile.TemporaryDirectory() as source:
        write_source(Path(source))
        for _ in range(ROUNDS):
            for name, method in methods.items():
                with tempfile.TemporaryDirectory() as output:
                    start = time.perf_counter()
                    method(Path(output), Path(source))
                    seconds[name].append(time.perf_counter() - start)
    medians = {name: float(np.median(times)) for name, times in seconds.items()}
    baseline = next(iter(medians.values()))
    print(f"| {PARTICIPANTS} participants, {VOLUMES} volumes | Median of {ROUNDS} | Speed-up |")
    print("|---|---|---|")
    for name, median in medians.items():
        print(f"| {name} | {median:.2f} s | {baseline / median:.1f}x |")


if __name__ == "__main__":
    main()
