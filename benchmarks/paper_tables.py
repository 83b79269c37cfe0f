"""The paper's Tables 2, 4, 5, 7 and 8, on ABIDE."""

from argparse import ArgumentParser
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.measure import print_table
from benchmarks.scoring import cross_validated, drawn_splits, scored
from bids_idgcn import IDGCNClassifier, load_cohort
from bids_idgcn.core.results import MAIN, METHOD_NAMES, REFERENCES
from bids_idgcn.core.settings import COMPARISONS
from bids_idgcn.evaluation.splits import Split
from bids_idgcn.models.cohort import Cohort

METRICS = ("accuracy", "auc", "precision", "recall", "f1")
TABLE_2 = ("svm", "random-forest", "gcn", "siamese-gcn", MAIN, REFERENCES[0])
TABLE_5 = ("gcn", "gcn-spatial", "idgcn-pca", "idgcn-static", "idgcn-no-edges", MAIN)
SWEEPS = {
    "Table 7": ("neighbors", (2, 3, 4, 5, 6, 8, 10, 15, 20)),
    "Table 8": ("features", (10, 30, 48, 50, 70, 90, 110)),
}


def over_folds(table: pd.DataFrame, method: str, metric: str) -> str:
    rows = table[(table["method"] == method) & (table["metric"] == metric)]
    values = 100 * rows.loc[rows["scope"] == "fold", "value"]
    return f"{values.mean():.1f} ± {values.std():.1f}"


def compared(cohort: Cohort, splits: list[Split]) -> None:
    methods = MAIN, REFERENCES[0], *COMPARISONS
    systems = {method: (method, IDGCNClassifier("paper")) for method in methods}
    table = scored(cohort, cross_validated(cohort, splits, systems))
    for name, shown, metrics in (("Table 2", TABLE_2, METRICS), ("Table 5", TABLE_5, METRICS[:2])):
        rows = ([METHOD_NAMES[m], *(over_folds(table, m, k) for k in metrics)] for m in shown)
        print_table([name, *metrics], rows)
    sites = table.query("method == @MAIN and scope == 'site' and metric == 'accuracy'")
    print_table(
        ["Table 4", "n", "accuracy"],
        ((row.site, row.n, f"{100 * row.value:.1f}") for row in sites.itertuples()),
    )


def swept(cohort: Cohort, splits: list[Split]) -> None:
    # Every setting shares its fold's forests.
    systems = {
        f"{parameter} {value}": (MAIN, IDGCNClassifier("paper", **{parameter: value}))
        for parameter, values in SWEEPS.values()
        for value in values
    }
    table = scored(cohort, cross_validated(cohort, splits, systems))
    for name, (parameter, values) in SWEEPS.items():
        rows = (
            [v, *(over_folds(table, f"{parameter} {v}", k) for k in METRICS[:2])] for v in values
        )
        print_table([f"{name}: {parameter}", *METRICS[:2]], rows)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("abide")
    with TemporaryDirectory() as out:
        band_passed = load_cohort(parser.parse_args().abide, out, high_pass=0.01, low_pass=0.1)
    folds = drawn_splits(band_passed)
    compared(band_passed, folds)
    swept(band_passed, folds)
