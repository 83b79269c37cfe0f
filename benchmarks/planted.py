"""Effects planted into real ABIDE series under random labels, through the command line."""

import shutil
import tempfile
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import APP, print_table, run
from bids_idgcn.connectivity.graphs import distances
from bids_idgcn.core.records import Array
from bids_idgcn.core.results import FINDING_Q, MAIN, METHOD_NAMES
from bids_idgcn.extraction.atlas import packaged_atlas
from bids_idgcn.extraction.numbers import read_numbers, write_numbers

EDGES, TOP = 10, 20
METHODS = (MAIN, "idgcn-no-edges", "tangent-ridge", "random-forest")
NEIGHBOURS = np.argsort(distances(packaged_atlas().centroids), axis=1)[:, :4]
# From a pair of regions, a label, a subtype (1 or -1) and two columns of noise, to the regions
# that change and what is added to them, in their own SDs.
Effect = Callable[[Array, bool, int, Array, np.random.Generator], tuple[Array, Array]]


def shifted(pair: Array, case: bool, subtype: int, noise: Array, random: np.random.Generator):
    """Cases' regions share a signal, which raises their correlation by about half of its SD."""
    return pair, 0.35 * case * noise[:, :1]


def two_subtypes(pair: Array, case: bool, subtype: int, noise: Array, random: np.random.Generator):
    """The noise is independent in controls, and shared with either sign in cases."""
    return pair, 0.25 * (noise[:, :1] * [1, subtype] if case else noise)


def moving(pair: Array, case: bool, subtype: int, noise: Array, random: np.random.Generator):
    """Each person has each end at that region or at one of its three nearest neighbours."""
    place = np.array([random.choice(NEIGHBOURS[region]) for region in pair])
    return place, 0.4 * (noise[:, :1] if case else noise)


EFFECTS: dict[str, Effect] = {"shifted": shifted, "subtypes": two_subtypes, "moving": moving}


def plant(abide: Path, study: Path, effect: Effect, seed: int) -> list[tuple[str, str]]:
    shutil.copytree(abide, study)
    random, names = np.random.default_rng(seed), packaged_atlas().names
    pairs = np.sort(random.permutation(len(names))[: 2 * EDGES].reshape(EDGES, 2))
    table = pd.read_csv(study / "participants.tsv", sep="\t")
    table["diagnosis"] = random.permutation(table["diagnosis"].to_numpy())
    table.to_csv(study / "participants.tsv", sep="\t", index=False, na_rep="n/a")
    for name, diagnosis in table[["participant_id", "diagnosis"]].to_numpy():
        path = next((study / name).rglob("*HO110*_timeseries.tsv"))
        (header, series), subtype = read_numbers(path), random.choice([-1, 1])
        spread = series.std(axis=0)
        for pair in pairs:
            noise = random.normal(size=(len(series), 2))
            place, added = effect(pair, diagnosis == "ASD", subtype, noise, random)
            series[:, place] += added * spread[place]
        write_numbers(path, header, series)
    return [(names[first], names[second]) for first, second in pairs]


def row(abide: Path, effect: str, preset: str, seed: int) -> list[object]:
    with tempfile.TemporaryDirectory() as scratch:
        study, out = Path(scratch, "study"), Path(scratch, "out")
        planted = plant(abide, study, EFFECTS[effect], seed)
        run(*APP, study, out, "group", "--preset", preset, "--compare", METHODS[1], METHODS[3])
        edges, lesions, metrics = (
            pd.read_csv(next(out.glob(f"group/{preset}/*{name}.tsv")), sep="\t")
            for name in ("-edges_importance", "-lesion_importance", "_metrics")
        )
    auc = metrics.query("scope == 'fold-mean' and metric == 'auc'").set_index("method")["value"]
    edges["haufe_rank"] = edges["haufe"].abs().rank(ascending=False)
    own = edges.set_index(["region_a", "region_b"]).loc[planted]
    regions = lesions.set_index("region").loc[np.ravel(planted), "rank"]
    found = [(ranks <= TOP).sum() for ranks in (own["rank"], own["haufe_rank"], regions)]
    return [
        effect,
        *(f"{auc[method]:.3f}" for method in METHODS),
        *found,
        sum(own["q"] < FINDING_Q),
    ]


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("abide", type=Path)
    parser.add_argument("--effects", nargs="+", choices=EFFECTS, default=EFFECTS)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--seed", type=int, default=2)
    given = parser.parse_args()
    found = ["Edges in the top 20", "By Haufe", "Regions in the top 20", "Findings"]
    print_table(
        ["Effect", *(METHOD_NAMES[method] for method in METHODS), *found],
        (row(given.abide, effect, given.preset, given.seed) for effect in given.effects),
    )
