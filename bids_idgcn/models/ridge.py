"""Ridge regression on the label, calibrated on folds inside the training set."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import logit

from bids_idgcn.connectivity.edges import mean_square
from bids_idgcn.connectivity.screening import best_of_rows, effect_scores
from bids_idgcn.core.records import Array
from bids_idgcn.models.training_set import TrainingSet

# Log-odds for each SD of a score that showed no skill: it still ranks, but claims next to nothing.
_FLATTEST_SLOPE = 0.02


class Block(NamedTuple):
    """Centred (samples, columns) values, and the prior SD of their weights.

    With ``kept``, the columns are edges, and only so many of each region's best are used.
    """

    values: Array
    prior: float = 1.0
    kept: int | None = None


class Linear(NamedTuple):
    """Log-odds = bias + each block's values @ its weights.

    ``optimism`` is how far each training sample's log-odds exceed what they were when held out.
    """

    weights: list[Array]
    bias: float
    optimism: Array


def calibrate(scores: Array, training: TrainingSet) -> tuple[float, float]:
    """The slope and intercept that turn held-out scores into log-odds."""
    from sklearn.linear_model import LogisticRegression  # slow, and not needed to predict

    spread = float(scores.std()) or 1.0
    model = LogisticRegression(tol=1e-8).fit(
        scores.astype(float)[:, None] / spread, training.labels, sample_weight=training.weights
    )
    if model.coef_.item() < _FLATTEST_SLOPE:
        slope = _FLATTEST_SLOPE / spread
        centre = np.average(scores, weights=training.weights)
        return slope, float(logit(training.prevalence) - slope * centre)
    return model.coef_.item() / spread, model.intercept_.item()


def fit_ridge(blocks: Sequence[Block], training: TrainingSet) -> Linear:
    """Fit with the penalty equal to a sample's mean squared norm in the first block.

    That needs no tuning. Screening is repeated in each inner fold; otherwise held-out scores
    would look better than they are, and the probabilities would be too sure.
    """
    fold = training.inner_folds
    # One column for each inner fold, and a last one that trains on everybody.
    weights = training.weights[:, None] * (fold[:, None] != np.arange(fold.max() + 2))
    penalty = mean_square(blocks[0].values, training.weights) or 1.0
    design = np.hstack([block.values for block in blocks])
    priors = np.vstack([_priors(block, training.labels, weights) for block in blocks])
    solution = priors * _solve(design, training.labels, weights.astype(np.float32), priors, penalty)
    scores = _centre(design @ solution, weights)
    held_out = scores[np.arange(len(fold)), fold]
    slope, intercept = calibrate(held_out, training)
    ends = np.cumsum([block.values.shape[1] for block in blocks])
    by_block = np.split(np.float32(slope) * solution[:, -1], ends[:-1])
    return Linear(by_block, intercept, slope * (scores[:, -1] - held_out))


def _priors(block: Block, labels: Array, weights: Array) -> Array:
    """Each column's prior SD in each fit, which is 0 where screening drops it."""
    priors = np.full((block.values.shape[1], weights.shape[1]), block.prior, dtype=np.float32)
    if block.kept is not None:
        for fit, own in enumerate(weights.T):
            best = best_of_rows(effect_scores(block.values, labels, own), block.kept)
            priors[:, fit] *= np.isin(np.arange(len(priors)), best)
    return priors


def _centre(columns: Array, weights: Array) -> Array:
    return columns - (weights * columns).sum(axis=0) / weights.sum(axis=0)


def _solve(design: Array, labels: Array, weights: Array, priors: Array, penalty: float) -> Array:
    """Solve one weighted ridge problem for each column, all in the same passes over the data.

    Conjugate gradients keep time and memory proportional to samples times edges.
    """

    def back(residuals: Array) -> Array:
        return (((weights * _centre(residuals, weights)).T @ design).T * priors).ravel()

    def normal(flat: Array) -> Array:
        return back(design @ (flat.reshape(priors.shape) * priors)) / np.float32(penalty) + flat

    system = LinearOperator((priors.size, priors.size), normal, dtype=np.float32)
    target = back(labels.astype(np.float32)[:, None]) / np.float32(penalty)
    return cg(system, target, rtol=1e-5)[0].reshape(priors.shape)
