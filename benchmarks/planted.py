"""Ten edges planted into real ABIDE series under random labels, through the command line."""

import shutil
import tempfile
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import APP, print_table, run
from bids_idgcn.extraction.atlas import packaged_atlas
from bids_idgcn.extraction.numbers import read_numbers, write_numbers

EDGES, TOP = 10, 20
# The SD of the signal that a planted edge's regions share, relative to their own. It raises
# their correlation by about half of its SD between people.
STRENGTH = 0.35


def plant(abide: Path, study: Path, seed: int = 1) -> list[tuple[str, str]]:
    shutil.copytree(abide, study)
    random, names = np.random.default_rng(seed), packaged_atlas().names
    pairs = np.sort(random.permutation(len(names))[: 2 * EDGES].reshape(EDGES, 2))
    table = pd.read_csv(study / "participants.tsv", sep="\t")
    table["diagnosis"] = random.permutation(table["diagnosis"].to_numpy())
    table.to_csv(study / "participants.tsv", sep="\t", index=False, na_rep="n/a")
    for name in table.query("diagnosis == 'ASD'")["participant_id"]:
        path = next((study / name).rglob("*_timeseries.tsv"))
        header, series = read_numbers(path)
        for pair in pairs:
            shared = STRENGTH * random.normal(size=(len(series), 1))
            series[:, pair] += shared * series[:, pair].std(axis=0)
        write_numbers(path, header, series)
    return [(names[first], names[second]) for first, second in pairs]


def row(scratch: Path, preset: str, planted: list[tuple[str, str]]) -> list[object]:
    run(*APP, scratch / "study", scratch / "out", "group", "--preset", preset)
    edges, lesions = (
        pd.read_csv(next(scratch.glob(f"out/group/{preset}/*-{name}_importance.tsv")), sep="\t")
        for name in ("edges", "lesion")
    )
    edges["haufe_rank"] = edges["haufe"].abs().rank(ascending=False)
    own = edges.set_index(["region_a", "region_b"]).loc[planted]
    regions = lesions.set_index("region").loc[np.ravel(planted), "rank"]
    found = [(ranks <= TOP).sum() for ranks in (own["rank"], own["haufe_rank"], regions)]
    return [preset, f"{own['effect_size'].median():.2f}", *found]


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("abide", type=Path)
    with tempfile.TemporaryDirectory() as folder:
        pairs = plant(parser.parse_args().abide, Path(folder) / "study")
        header = ["Preset", "Median d", "Edges in the top 20", "By Haufe", "Regions in the top 20"]
        print_table(header, (row(Path(folder), preset, pairs) for preset in ("default", "paper")))
