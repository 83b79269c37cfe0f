"""The findings and the network map on ABIDE: how many, how stable, and how often by chance."""

import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import print_table
from bids_idgcn import IDGCNClassifier, load_cohort
from bids_idgcn.core.records import Array, Atlas
from bids_idgcn.core.results import FINDING_Q, NETWORK_P
from bids_idgcn.evaluation.permutations import shuffles
from bids_idgcn.explain.findings import Findings, find_differences
from bids_idgcn.models.cohort import Cohort

SHUFFLES, SMALL = 20, 40
Study = tuple[Array, pd.DataFrame]


def counts(found: Findings) -> tuple[int, int]:
    pairs = 0 if found.networks is None else (found.networks["p_corrected"] < NETWORK_P).sum()
    return int((found.q < FINDING_Q).sum()), int(pairs)


def shuffled(features: Array, samples: pd.DataFrame) -> Iterator[Study]:
    for labels in shuffles(samples, np.zeros(len(samples), int), 0, SHUFFLES):
        yield features, samples.assign(label=labels)


def small(features: Array, samples: pd.DataFrame) -> Iterator[Study]:
    """A few people of the largest site, with shuffled labels."""
    site = samples["site"] == samples["site"].mode()[0]
    for seed, (_, own) in enumerate(shuffled(features, samples)):
        rows = np.random.default_rng(seed).choice(np.flatnonzero(site), SMALL, replace=False)
        yield features[rows], own.iloc[rows]


def by_motion(features: Array, samples: pd.DataFrame) -> Iterator[Study]:
    """Labels drawn from motion alone, with some noise."""
    motion = samples["mean_fd"].rank(pct=True).fillna(0.5).to_numpy()
    for seed in range(SHUFFLES):
        luck = np.random.default_rng(seed).normal(0, 0.22, len(samples))
        yield features, samples.assign(label=(motion + luck > 0.5) * 1.0)


def false_alarms(studies: Iterator[Study], atlas: Atlas) -> list[int]:
    return np.count_nonzero([counts(find_differences(*own, atlas)) for own in studies], 0).tolist()


def report(cohort: Cohort) -> None:
    tangent = IDGCNClassifier(device="cpu").tensors(cohort)[0].tangent().numpy()
    features = np.where(np.isnan(cohort.correlation), np.nan, tangent)
    samples, atlas = cohort.samples, cohort.atlas
    found = find_differences(features, samples, atlas)
    assert found.stability is not None
    r = found.stability.set_index(["map", "labels"])["r"].round(2)
    print_table(
        [atlas.name, "Significant", "r between halves", "With shuffled labels"],
        (
            [name, count, r[name, "real"], r[name, "shuffled"]]
            for name, count in zip(("findings", "networks"), counts(found), strict=True)
        ),
    )
    nulls = {"Shuffled labels": shuffled, f"The same, {SMALL} people": small, "Motion": by_motion}
    print_table(
        [f"{SHUFFLES} studies", "With any finding", "With any network pair"],
        ([name, *false_alarms(make(features, samples), atlas)] for name, make in nulls.items()),
    )


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("abide", type=Path)
    parser.add_argument("--output", type=Path, help="an output folder whose extraction to reuse")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        loaded = load_cohort(arguments.abide, arguments.output or Path(folder) / "out")
    for own in loaded.labelled().by_atlas():
        report(own)
