"""Whether importance has an anatomy on ABIDE when the labels are shuffled."""

from argparse import ArgumentParser
from collections import defaultdict
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from benchmarks.measure import print_table
from benchmarks.scoring import drawn_splits
from bids_idgcn import Cohort, IDGCNClassifier, load_cohort
from bids_idgcn.connectivity.graphs import distances
from bids_idgcn.core.records import Array
from bids_idgcn.evaluation.tasks import Sides, Task, run_tasks
from bids_idgcn.explain.accounts import edge_maps

SHUFFLES = 20


def importances(cohort: Cohort) -> list[Array]:
    """The out-of-fold map under the real labels, and then under each shuffle."""
    classifier, maps = IDGCNClassifier(), defaultdict(list)

    def do(task: Task, sides: Sides) -> None:
        committee = classifier.procedure(cohort).fit(sides.training)
        reading = committee.read(sides.test, sides.test[0].cohort.sites)
        found = edge_maps(reading, sides.training, 0, importance_only=True)
        maps[task.permutation].append(found["importance"])

    tasks = [Task(s, permutation=n) for s in drawn_splits(cohort) for n in range(SHUFFLES + 1)]
    run_tasks(tasks, classifier.tensors(cohort), 0, joblib.cpu_count(), do)
    return [np.mean(maps[number], axis=0) for number in range(SHUFFLES + 1)]


def report(cohort: Cohort) -> None:
    atlas, (real, *shuffled) = cohort.atlas, importances(cohort)
    length = distances(atlas.centroids)[atlas.edges]
    lobes = np.array(atlas.lobes)[np.concatenate(atlas.edges)]

    def by_lobe(importance: Array) -> pd.Series:
        return pd.Series(np.tile(importance / importance.mean(), 2)).groupby(lobes).mean()

    figures = {
        "ρ with edge length": [spearmanr(own, length).statistic for own in shuffled],
        "r of lobe means with the real map's": [by_lobe(o).corr(by_lobe(real)) for o in shuffled],
        **{
            f"{lobe}, over the mean": own
            for lobe, own in pd.DataFrame(map(by_lobe, shuffled)).items()
        },
    }
    print_table(
        [f"Over {SHUFFLES} shuffles", "Mean", "Least", "Most"],
        ([name, *(f"{f(own):.3f}" for f in (np.mean, min, max))] for name, own in figures.items()),
    )


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("abide", type=Path)
    parser.add_argument("out", type=Path)
    given = parser.parse_args()
    report(load_cohort(given.abide, given.out, atlas="HO110"))
