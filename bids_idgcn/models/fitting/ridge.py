"""Ridge regression for the whole training set and its inner folds at once, and its calibration."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import logit
from torch import Tensor

from bids_idgcn.core.records import Array
from bids_idgcn.models.devices import fetch
from bids_idgcn.models.tensors import Memo
from bids_idgcn.models.training_set import TrainingSet

# Log-odds for each SD of a score that showed no skill: it still ranks, but claims next to nothing.
FLATTEST_SLOPE = 0.02
# Prior variance of a site's effect, relative to that of all edges together.
_SITE_VARIANCE = 0.05
_STEPS = 40


class Solution(NamedTuple):
    """The whole fit's weights on the columns and the sites, and (samples, fits) scores."""

    weight: Tensor
    site: Tensor
    scores: Array


@dataclass(frozen=True, eq=False)
class Ridge:
    """What a ridge needs apart from labels. Its penalty is a sample's mean squared norm.

    That needs no tuning. ``values`` are (samples, columns), ``weights`` (samples,) and ``sites``
    (samples, sites). The fit is blind to the direction ``ignored``, a unit vector or zeros.
    """

    values: Tensor
    weights: Tensor
    sites: Tensor
    ignored: Tensor
    memo: Memo = field(default_factory=Memo)

    @property
    def penalty(self) -> Tensor:
        return self.memo.get("penalty", self._mean_square)

    @property
    def kernel(self) -> Tensor:
        return self.memo.get("kernel", self._products)

    @property
    def chance(self) -> Tensor:
        """The variance that each column's weight would have if the labels were shuffled."""
        return self.memo.get("chance", self._variances)

    def fit(self, training: TrainingSet, targets: Array, kept: Tensor | None = None) -> Solution:
        """``kept`` is (columns, fits): 1 for the columns that each fit may use, by default all."""

        def weights(dual: Tensor) -> Tensor:
            weight = (dual.T @ self.values).T / self.penalty
            return self._blind(weight) if kept is None else weight * kept

        def scores(dual: Tensor) -> Tensor:
            if kept is None:
                return (dual.T.contiguous() @ self.kernel).T  # Few long rows are faster on a CPU.
            return self.values @ weights(dual) + _SITE_VARIANCE * self.sites @ (self.sites.T @ dual)

        put = training.tensors.put
        dual = _solve(scores, put(targets)[:, None], put(training.fits).sqrt())
        site = _SITE_VARIANCE * self.sites.T @ dual[:, -1]
        weight = weights(dual[:, -1:] if kept is None else dual)[:, -1]
        return Solution(weight, site, fetch(scores(dual)).astype(float))

    def _mean_square(self) -> Tensor:
        squares = torch.linalg.vector_norm(self.values, dim=1).square()
        return (self.weights @ squares / self.weights.sum()).clamp_min(1e-30)

    def _products(self) -> Tensor:
        along = self.values @ self.ignored
        products = (self.values @ self.values.T).addr_(along, along, alpha=-1).div_(self.penalty)
        return products.addmm_(self.sites, self.sites.T, alpha=_SITE_VARIANCE)

    def _variances(self) -> Tensor:
        inverse = torch.linalg.inv_ex(self.kernel + torch.diag(1 / self.weights)).inverse
        inverse *= self.weights.rsqrt()[:, None]
        along = inverse @ (self.values @ self.ignored)
        parts = zip(self.values.split(2**12, dim=1), self.ignored.split(2**12), strict=True)
        return torch.cat(
            [
                (inverse @ own).addr_(along, part, alpha=-1).square_().sum(dim=0)
                for own, part in parts
            ]
        )

    def _blind(self, weight: Tensor) -> Tensor:
        return weight - torch.outer(self.ignored, self.ignored @ weight)


def _solve(scores: Callable[[Tensor], Tensor], targets: Tensor, roots: Tensor) -> Tensor:
    """The dual solution, with an intercept, for each column of the weights' square ``roots``.

    Conjugate gradients need only matrix products, which all fits share.
    """
    unit = roots / roots.norm(dim=0)

    def centred(columns: Tensor) -> Tensor:
        return columns - unit * (unit * columns).sum(dim=0)

    direction = residual = centred(roots * targets)
    solution, size = torch.zeros_like(roots), residual.square().sum(dim=0)
    floor = size * 1e-14 + 1e-30  # Beyond this a fit has converged, and takes no more steps.
    for _ in range(_STEPS):
        image = centred(roots * scores(roots * direction)) + direction
        step = size * (size > floor) / (direction * image).sum(dim=0).clamp_min(1e-30)
        solution, residual = solution + step * direction, residual - step * image
        size, before = residual.square().sum(dim=0), size
        direction = residual + size / before.clamp_min(1e-30) * (size > floor) * direction
    return roots * solution


def calibrate(scores: Array, training: TrainingSet) -> tuple[Array, float]:
    """The slopes and intercept that turn (samples, scores) held-out scores into log-odds."""
    from sklearn.linear_model import LogisticRegression  # slow, and not needed to predict

    spread = np.where(scores.std(axis=0) > 0, scores.std(axis=0), 1)
    model = LogisticRegression(tol=1e-8).fit(scores / spread, training.labels, training.weights)
    slopes = np.maximum(model.coef_[0], FLATTEST_SLOPE) / spread
    if model.coef_.min() < FLATTEST_SLOPE:
        return slopes, centring(scores @ slopes, training)
    return slopes, model.intercept_.item()


def centring(log_odds: Array, training: TrainingSet) -> float:
    """The intercept that puts the mean sample on the decision threshold."""
    return float(logit(training.prevalence) - np.average(log_odds, weights=training.weights))
