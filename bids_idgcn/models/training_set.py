"""The training side of one split in one atlas."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from torch import Tensor

from bids_idgcn.core.errors import DataError
from bids_idgcn.core.records import Array
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.dealing import deal
from bids_idgcn.models.tensors import CohortTensors, Memo

INNER_FOLDS = 10
FEWEST_IN_CLASS = 2


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """All that a fit may see. It holds no test sample, so nothing can be learned from one.

    Methods and permutations on one split share ``tensors``, and all that is kept in its memo.
    What depends on the labels is kept in ``memo``.
    """

    tensors: CohortTensors
    labels: Array
    seed: int = 0
    memo: Memo = field(default_factory=Memo)

    def relabelled(self, labels: Array) -> Self:
        return replace(self, labels=labels, memo=Memo())

    @property
    def cohort(self) -> Cohort:
        return self.tensors.cohort

    @property
    def weights(self) -> Array:
        return self.tensors.weights

    @property
    def prevalence(self) -> float:
        return float(np.average(self.labels, weights=self.weights))

    @property
    def inner_folds(self) -> Array:
        """The fold from 0 in which each sample is held out to calibrate a score."""
        return self.memo.get(
            "folds", lambda: deal(self.cohort.samples, self.labels, INNER_FOLDS, self.seed)
        )

    @cached_property
    def fits(self) -> Array:
        """The samples' weights in each inner fold's fit, and last in the fit to everybody.

        All add up to the same, so that held-out scores are on the scale of the last fit's.
        """
        fold = self.inner_folds
        weights = self.weights[:, None] * (fold[:, None] != np.arange(fold.max() + 2))
        return weights * self.weights.sum() / weights.sum(axis=0)

    def centred(self, columns: Array) -> Array:
        """(samples, fits) values less each fit's mean over its own training samples."""
        fits = self.fits
        return columns - (fits * columns).sum(axis=0) / fits.sum(axis=0)

    def held_out(self, scores: Array) -> Array:
        """From (samples, fits) scores, each sample's in the fit that did not see it."""
        return self.centred(scores)[np.arange(len(scores)), self.inner_folds]

    def contrasts(self) -> Tensor:
        """(fits, samples): times an edge of unit SD, each fit's z of its group difference."""
        labels, fits = self.centred(self.labels[:, None]), self.fits
        spread = np.sqrt((fits * labels**2).sum(axis=0))
        return self.tensors.put((fits * labels / np.maximum(spread, 1e-9)).T)


def check_trainable(families: Array, labels: Array, where: str) -> None:
    """Refuse a training set in which a class is too small to fit and calibrate on."""
    for label, name in enumerate(("controls", "cases")):
        count = len(np.unique(families[labels == label]))
        if count < FEWEST_IN_CLASS:
            raise DataError(
                f"{where} leaves {count} unrelated {name} to train on, and at least "
                f"{FEWEST_IN_CLASS} are needed. Add participants, or split them another way."
            )
