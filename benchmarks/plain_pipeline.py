"""What a nilearn user would run: tangent connectivity and logistic regression.

python -m benchmarks.plain_pipeline STUDY            five-fold cross-validation
python -m benchmarks.plain_pipeline STUDY MODEL      predict the first two people
"""

import sys
from pathlib import Path

import joblib
import pandas as pd
from nilearn.connectome import ConnectivityMeasure
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline

from bids_idgcn.core.records import Array


def pipeline() -> Pipeline:
    tangent = ConnectivityMeasure(kind="tangent", vectorize=True, discard_diagonal=True)
    return make_pipeline(tangent, LogisticRegression(max_iter=1000))


def read_study(study: Path, first: int | None = None) -> tuple[list[Array], Array]:
    table = pd.read_csv(study / "participants.tsv", sep="\t")[:first]
    paths = [next((study / name).rglob("*_timeseries.tsv")) for name in table["participant_id"]]
    series = [pd.read_csv(path, sep="\t", na_values="n/a").fillna(0).to_numpy() for path in paths]
    return series, (table["diagnosis"] == "ASD").to_numpy()


if __name__ == "__main__":
    if len(sys.argv) > 2:
        # Two, because nilearn's tangent transform refuses a single person.
        print(joblib.load(sys.argv[2]).predict_proba(read_study(Path(sys.argv[1]), 2)[0]))
    else:
        print(cross_val_score(pipeline(), *read_study(Path(sys.argv[1])), cv=5, scoring="roc_auc"))
