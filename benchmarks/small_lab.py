"""The packaged model's recipe at sites that it has not seen, and in another pipeline.

Each ABIDE site in turn plays the lab, and the model is built from the other twelve.
"""

import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.measure import print_table
from benchmarks.scoring import cross_validated, drawn_splits
from bids_idgcn import Cohort, IDGCNClassifier, load_cohort
from bids_idgcn.core.results import MAIN
from bids_idgcn.evaluation.splits import Split
from bids_idgcn.models.dealing import deal
from scripts.build_model import STATES, fit, in_state, read_abide

FEW, DRAWS = 20, 5


def fold_mean(cohort: Cohort, predictions: pd.DataFrame) -> float:
    folds = predictions.groupby(["repeat", "fold"])
    return np.mean(
        [roc_auc_score(cohort.labels[own["row"]], own["probability"]) for _, own in folds]
    )


def with_few_labels(lab: Cohort) -> Iterator[Split]:
    """Draws of 20 labelled people, in the site's mix of classes; the rest are tested."""
    for draw in range(DRAWS):
        place = deal(lab.samples, lab.labels, len(lab), draw)
        order = np.argsort(place, kind="stable")[
            np.linspace(0, len(lab) - 1, FEW).round().astype(int)
        ]
        train = np.sort(order)
        test = np.flatnonzero(~np.isin(lab.families, lab.families[train]))
        yield Split("fold", draw + 1, 1, train, test, place)


def at_site(model: IDGCNClassifier, lab: Cohort) -> dict[str, float]:
    probability = model.predict_proba(lab)[:, 1]
    figures = {"No labels": roc_auc_score(lab.labels, probability)}
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        adapted = {"adapted": (MAIN, IDGCNClassifier(start_from=folder))}
        folds = drawn_splits(lab, repeats=5)
        found = cross_validated(lab, folds, adapted | {"alone": (MAIN, IDGCNClassifier())})
        few = cross_validated(lab, list(with_few_labels(lab)), adapted)["adapted"]
    return figures | {
        "Five folds, alone": fold_mean(lab, found["alone"]),
        "Five folds, adapted": fold_mean(lab, found["adapted"]),
        "20 labels, adapted": fold_mean(lab, few),
        "Those tested, unadapted": fold_mean(lab, few.assign(probability=probability[few["row"]])),
    }


def pooled(name: str, parts: list[pd.DataFrame]) -> list[object]:
    rows = pd.concat(parts)
    judged = rows.dropna(subset="probability")
    called, label = judged["probability"] > judged["threshold"], judged["label"]
    figures = roc_auc_score(label, judged["probability"]), (called == label).mean(), called.mean()
    return [
        name,
        len(rows),
        len(rows) - len(judged),
        *(f"{x:.3f}" for x in (*figures, label.mean())),
    ]


def report(copies: list[Cohort], dparsf: Cohort) -> None:
    """``copies`` hold the first and the last of the packaged model's states."""
    by_site, tested = {}, {}
    for site in np.unique(copies[0].sites):
        lab, other = copies[0][copies[0].sites == site], dparsf[dparsf.sites == site]
        model = fit([own[own.sites != site] for own in copies[: 1 + bool(len(other))]])
        by_site[site] = at_site(model, lab)
        inputs = {own.atlas.name: own for own in lab.by_atlas()} | {"Both": lab, "DPARSF": other}
        for name, own in inputs.items():
            if len(own):
                found = {
                    "probability": model.predict_proba(own)[:, 1],
                    "threshold": model.threshold_,
                }
                tested.setdefault(name, []).append(own.samples[["label"]].assign(**found))
    table = pd.DataFrame(by_site).T
    table.loc["Mean"] = table.mean()
    print_table(["Site", *table], table.round(4).itertuples())
    header = ["Input", "Scans", "Not judged", "AUC", "Accuracy", "Called autistic", "Autistic"]
    print_table(header, (pooled(*item) for item in tested.items()))


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("abide", type=Path, help="C-PAC's series in both atlases")
    parser.add_argument("out", type=Path)
    parser.add_argument("dparsf", type=Path, help="DPARSF's filt_global series in CC200")
    given = parser.parse_args()
    abide = read_abide(given.abide, given.out)
    with tempfile.TemporaryDirectory() as out:
        elsewhere = load_cohort(given.dparsf, out, atlas="CC200")
    report([in_state(*abide, state) for state in (STATES[0], STATES[-1])], elsewhere)
