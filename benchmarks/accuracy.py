"""Accuracy on ABIDE beside tangent ridge, over five repeats of five folds."""

from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import print_table
from benchmarks.scoring import cross_validated, given_splits, scored
from bids_idgcn import IDGCNClassifier, load_cohort
from bids_idgcn.core.results import MAIN, METHOD_NAMES, REFERENCES
from bids_idgcn.core.settings import EvaluationSettings
from bids_idgcn.evaluation.metrics import differences_table
from bids_idgcn.evaluation.splits import fold_splits
from bids_idgcn.models.cohort import Cohort

POOLED = ("calibration_error", "within_site_auc")
SHOWN = ("auc", "accuracy", "recall", "specificity", *POOLED)
SHUFFLES = 20
ABLATIONS = ("idgcn-static", "idgcn-no-edges")


def rows(name: str, table: pd.DataFrame, scope: str) -> Iterator[list[str]]:
    values = table.set_index(["method", "scope", "metric"])["value"].sort_index()
    for method in table["method"].unique():
        # A single fold is too small for ten bins, or for pairs within a site.
        scopes = ["overall" if metric in POOLED else scope for metric in SHOWN]
        figures = [values[method, *key].item() for key in zip(scopes, SHOWN, strict=True)]
        yield [name, METHOD_NAMES[method], *(f"{figure:.3f}" for figure in figures)]


def all_rows(cohort: Cohort, folds: Path | None) -> Iterator[list[str]]:
    def on(own: Cohort, cv: str, repeats: int, methods: tuple[str, ...]) -> pd.DataFrame:
        splits = fold_splits(own.samples, EvaluationSettings(cv=cv, repeats=repeats), seed=0)
        return scored(own, cross_validated(own, splits, methods, IDGCNClassifier()))

    if folds:
        splits = given_splits(cohort, folds)
    else:
        splits = fold_splits(cohort.samples, EvaluationSettings(repeats=5), seed=0)
    both = MAIN, REFERENCES[0]
    methods = MAIN, *REFERENCES, *ABLATIONS
    found = cross_validated(cohort, splits, methods, IDGCNClassifier())
    for name, repeats in (("Repeats 3 to 5", (3, 5)), ("Repeats 1 to 5", (1, 5))):
        part = {method: own[own["repeat"].between(*repeats)] for method, own in found.items()}
        table = scored(cohort, part)
        yield from rows(name, table, "fold-mean")
        for gap in differences_table(table).query("metric == 'auc'").itertuples():
            interval = f"{gap.difference:+.4f} ({gap.ci_low:+.4f} to {gap.ci_high:+.4f})"
            yield [name, f"ID-GCN minus {gap.method}", interval, "", "", "", ""]
    yield from rows("Leave-site-out", on(cohort, "leave-site-out", 1, both), "overall")

    cases, controls = (np.flatnonzero(cohort.labels == label) for label in (1, 0))
    for draw in range(3):
        few = np.random.default_rng(draw).choice(cases, len(controls) // 9, replace=False)
        rare = cohort[np.sort([*few, *controls])]
        yield from rows(f"10% cases, draw {draw + 1}", on(rare, "kfold", 2, both), "overall")

    yield from shuffled_rows(cohort, lambda own: on(own, "kfold", 1, both))


def shuffled_rows(cohort: Cohort, score: Callable[[Cohort], pd.DataFrame]) -> Iterator[list[str]]:
    tables = []
    for seed in range(SHUFFLES):
        labels = np.random.default_rng(seed).permutation(cohort.labels)
        tables.append(score(replace(cohort, samples=cohort.samples.assign(label=labels))))
    mean = pd.concat(tables).groupby(["method", "scope", "metric"], sort=False)["value"].mean()
    yield from rows(f"Shuffled labels, mean of {SHUFFLES}", mean.reset_index(), "fold-mean")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("abide", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("folds", type=Path, nargs="?", help="a folds file; by default, new folds")
    given = parser.parse_args()
    cohort = load_cohort(given.abide, given.out, extraction_label="denoised")
    print_table(["Split", "Method", *SHOWN], all_rows(cohort, given.folds))
