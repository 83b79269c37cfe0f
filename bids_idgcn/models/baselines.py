"""The methods without a graph that ID-GCN is compared with.

Each takes one atlas's training set and returns a function from samples to probabilities.
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from bids_idgcn.connectivity.edges import centred, mean_square
from bids_idgcn.connectivity.screening import TREES
from bids_idgcn.core.records import Array
from bids_idgcn.models.devices import fetch
from bids_idgcn.models.fitting.ridge import Ridge, calibrate
from bids_idgcn.models.tensors import CohortTensors
from bids_idgcn.models.training_set import TrainingSet

Predictor = Callable[[CohortTensors], Array]


class TangentRidge:
    """Ridge regression in the tangent space, with no prior and no site."""

    def __init__(self, training: TrainingSet) -> None:
        tensors = training.tensors
        self.reference, self.mean = tensors.reference, tensors.mean(tensors.tangent())
        no_sites, nothing = self.mean.new_zeros(len(tensors), 0), torch.zeros_like(self.mean)
        ridge = Ridge(
            tensors.tangent() - self.mean, tensors.put(tensors.weights), no_sites, nothing
        )
        solution = ridge.fit(training, training.labels)
        slope, self.bias = calibrate(training.held_out(solution.scores)[:, None], training)
        self.weight = slope.item() * solution.weight

    def __call__(self, tensors: CohortTensors) -> Array:
        scores = (tensors.tangent(self.reference) - self.mean) @ self.weight
        return expit(fetch(scores).astype(float) + self.bias)


def random_forest(training: TrainingSet) -> Predictor:
    mean = training.tensors.reference
    forest = RandomForestClassifier(TREES, random_state=training.seed)
    forest.fit(centred(training.cohort.correlation, mean), training.labels, training.weights)
    return lambda new: forest.predict_proba(centred(new.cohort.correlation, mean))[:, 1]


def svm(training: TrainingSet) -> Predictor:
    """A linear SVM on correlations, with Platt scaling on the inner folds."""
    mean, folds = training.tensors.reference, training.inner_folds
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
    slope, intercept = calibrate(held_out[:, None], training)
    model = fitted(folds >= 0)

    def predict(new: CohortTensors) -> Array:
        products = centred(new.cohort.correlation, mean) @ values.T / norm
        return expit(slope * model.decision_function(products) + intercept)

    return predict


BASELINES: dict[str, Callable[[TrainingSet], Predictor]] = {
    "tangent-ridge": TangentRidge,
    "svm": svm,
    "random-forest": random_forest,
}
