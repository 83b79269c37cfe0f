"""Accuracy on ABIDE beside tangent ridge, over five repeats of five folds."""

from argparse import ArgumentParser
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import print_table
from benchmarks.scoring import cross_validated, drawn_splits, given_splits, scored
from bids_idgcn import Cohort, load_cohort
from bids_idgcn.core.results import MAIN, METHOD_NAMES, REFERENCES
from bids_idgcn.evaluation.metrics import differences_table

POOLED = ("calibration_error", "within_site_auc")
SHOWN = ("auc", "accuracy", "recall", "specificity", *POOLED)
SHUFFLES = 20
BOTH = MAIN, REFERENCES[0]
ABLATIONS = ("idgcn-static", "idgcn-no-edges")


def rows(name: str, table: pd.DataFrame, scope: str) -> Iterator[list[str]]:
    values = table.set_index(["method", "scope", "metric"])["value"].sort_index()
    for method in table["method"].unique():
        # A single fold is too small for ten bins, or for pairs within a site.
        scopes = ["overall" if metric in POOLED else scope for metric in SHOWN]
        figures = [values[method, *key].item() for key in zip(scopes, SHOWN, strict=True)]
        yield [name, METHOD_NAMES[method], *(f"{figure:.4f}" for figure in figures)]


def on_drawn_folds(cohort: Cohort, **settings: object) -> pd.DataFrame:
    return scored(cohort, cross_validated(cohort, drawn_splits(cohort, **settings), BOTH))


def main_rows(cohort: Cohort, folds: Path | None) -> Iterator[list[str]]:
    splits = given_splits(cohort, folds) if folds else drawn_splits(cohort, repeats=5)
    table = scored(cohort, cross_validated(cohort, splits, (MAIN, *REFERENCES, *ABLATIONS)))
    yield from rows("25 folds", table, "fold-mean")
    for gap in differences_table(table).query("metric == 'auc'").itertuples():
        interval = f"{gap.difference:+.4f} ({gap.ci_low:+.4f} to {gap.ci_high:+.4f})"
        yield ["25 folds", f"ID-GCN minus {gap.method}", interval, *[""] * (len(SHOWN) - 1)]
    yield from rows("Leave-site-out", on_drawn_folds(cohort, cv="leave-site-out"), "overall")


def control_rows(cohort: Cohort) -> Iterator[list[str]]:
    cases, controls = (np.flatnonzero(cohort.labels == label) for label in (1, 0))
    for draw in range(3):
        few = np.random.default_rng(draw).choice(cases, len(controls) // 9, replace=False)
        table = on_drawn_folds(cohort[np.sort([*few, *controls])], repeats=2)
        yield from rows(f"10% cases, draw {draw + 1}", table, "overall")
    tables = []
    for seed in range(SHUFFLES):
        labels = np.random.default_rng(seed).permutation(cohort.labels)
        tables.append(on_drawn_folds(replace(cohort, samples=cohort.samples.assign(label=labels))))
    mean = pd.concat(tables).groupby(["method", "scope", "metric"], sort=False)["value"].mean()
    yield from rows(f"Shuffled labels, mean of {SHUFFLES}", mean.reset_index(), "fold-mean")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("abide", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("folds", type=Path, nargs="?", help="a folds file; by default, new folds")
    parser.add_argument("--atlas", nargs="+", default=["HO110"])
    parser.add_argument("--controls", action="store_true", help="rare cases and shuffled labels")
    given = parser.parse_args()
    cohort = load_cohort(given.abide, given.out, atlas=given.atlas)
    found = control_rows(cohort) if given.controls else main_rows(cohort, given.folds)
    print_table(["Split", "Method", *SHOWN], found)
