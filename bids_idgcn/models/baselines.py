"""The methods without a graph that ID-GCN is compared with.

Each takes a training set and returns a function from a cohort to probabilities.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from bids_idgcn.connectivity.edges import centred, mean_square, observed_mean
from bids_idgcn.connectivity.screening import TREES
from bids_idgcn.core.records import Array
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.ridge import Block, calibrate, fit_ridge
from bids_idgcn.models.training_set import TrainingSet, tangent_vectors

Predictor = Callable[[Cohort], Array]
CONFOUNDS = ("usable_seconds", "repetition_time", "mean_fd", "age")


class TangentRidge:
    """Ridge regression in the tangent space, with no prior and no site."""

    def __init__(self, training: TrainingSet) -> None:
        self.reference = training.mean_correlation
        self.mean = observed_mean(training.tangent, training.weights)
        (self.weight,), self.bias, _ = fit_ridge([Block(training.tangent - self.mean)], training)

    def __call__(self, cohort: Cohort) -> Array:
        vectors = tangent_vectors(cohort, self.reference) - self.mean
        return expit(vectors.astype(float) @ self.weight + self.bias)


def confounds(training: TrainingSet) -> Predictor:
    """Logistic regression on all that is known about a sample except its connectivity."""
    samples = training.cohort.samples
    present = [name for name in CONFOUNDS if name in samples and samples[name].notna().any()]
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["site"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), present),
    ).fit(samples)
    model = LogisticRegression(max_iter=1000).fit(
        columns.transform(samples), training.labels, sample_weight=training.weights
    )
    return lambda cohort: model.predict_proba(columns.transform(cohort.samples))[:, 1]


def random_forest(training: TrainingSet) -> Predictor:
    mean = training.mean_correlation
    forest = RandomForestClassifier(TREES, random_state=training.seed, n_jobs=training.workers)
    forest.fit(centred(training.cohort.correlation, mean), training.labels, training.weights)
    return lambda cohort: forest.predict_proba(centred(cohort.correlation, mean))[:, 1]


def svm(training: TrainingSet) -> Predictor:
    """A linear SVM on correlations, with Platt scaling on the inner folds."""
    mean, folds = training.mean_correlation, training.inner_folds
    values = centred(training.cohort.correlation, mean)
    norm = mean_square(values, training.weights) or 1
    kernel = values @ values.T / norm

    def fitted(rows: Array) -> SVC:
        return SVC(kernel="precomputed", class_weight="balanced").fit(
            kernel[np.ix_(rows, rows)], training.labels[rows], training.weights[rows]
        )

    held_out = np.zeros(len(folds))
    for fold in np.unique(folds):
        test = folds == fold
        if len(set(training.labels[~test])) == 2:
            held_out[test] = fitted(~test).decision_function(kernel[np.ix_(test, ~test)])
    slope, intercept = calibrate(held_out, training)
    model = fitted(folds >= 0)

    def predict(cohort: Cohort) -> Array:
        products = centred(cohort.correlation, mean) @ values.T / norm
        return expit(slope * model.decision_function(products) + intercept)

    return predict


BASELINES: dict[str, Callable[[TrainingSet], Predictor]] = {
    "tangent-ridge": TangentRidge,
    "confounds": confounds,
    "svm": svm,
    "random-forest": random_forest,
}
