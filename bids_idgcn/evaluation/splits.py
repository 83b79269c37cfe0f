"""Who trains and who is tested. A family is never on both sides."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.records import Array
from bids_idgcn.core.settings import EvaluationSettings
from bids_idgcn.models.dealing import deal, derive_seed
from bids_idgcn.models.training_set import check_trainable

HALF_SPLITS = 3
Kind = Literal["final", "fold", "half"]


@dataclass(frozen=True, eq=False)
class Split:
    """Rows of a cohort.

    ``parts`` are what a shuffle keeps labels within: usually each row's fold or half, so that
    shuffled folds are as stratified as real ones.
    """

    kind: Kind
    repeat: int
    fold: int
    train: Array
    test: Array
    parts: Array

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.repeat}-{self.fold}"

    def seed(self, base: int) -> int:
        if self.kind == "final":
            return base  # the same model as IDGCNClassifier(random_state=base).fit gives
        return derive_seed(base, self.kind == "half", self.repeat, self.fold)


def final_split(samples: pd.DataFrame) -> Split:
    rows = np.arange(len(samples))
    split = Split("final", 0, 0, rows, rows, np.zeros_like(rows))
    _check(samples, split, "This cohort")
    return split


def fold_splits(
    samples: pd.DataFrame, settings: EvaluationSettings, seed: int, given: Array | None = None
) -> list[Split]:
    """The folds that the settings ask for; ``given`` is (samples, repeats) from a folds file."""
    if settings.cv == "none":
        return []
    if given is not None:
        table = given
    elif settings.cv == "leave-site-out":
        table = _site_folds(samples)
    else:
        table = _random_folds(samples, settings, seed)
    families = pd.factorize(samples["family"])[0]
    splits = []
    for repeat, parts in enumerate(table.T, start=1):
        for fold in np.unique(parts).tolist():
            # A family can span folds that are sites, and so can a duplicated scan in given folds.
            train = np.flatnonzero(~np.isin(families, families[parts == fold]))
            splits.append(Split("fold", repeat, fold, train, np.flatnonzero(parts == fold), parts))
            _check(samples, splits[-1], f"Fold {fold} of repeat {repeat}")
    return splits


def half_splits(samples: pd.DataFrame, seed: int) -> list[Split]:
    """Pairs of disjoint halves, or none if a half would be too small to train on.

    Each half is explained on itself, so that a pair's two maps have no data in common.
    """
    splits = []
    for repeat in range(1, HALF_SPLITS + 1):
        parts = deal(samples, samples["label"].to_numpy(), 2, derive_seed(seed, 1, repeat)) + 1
        for half in (1, 2):
            rows = np.flatnonzero(parts == half)
            splits.append(Split("half", repeat, half, rows, rows, parts))
            try:
                _check(samples, splits[-1], "A half")
            except DataError:
                return []
    return splits


def _check(samples: pd.DataFrame, split: Split, where: str) -> None:
    training = samples.iloc[split.train]
    check_trainable(training["family"].to_numpy(str), training["label"].to_numpy(), where)


def _random_folds(samples: pd.DataFrame, settings: EvaluationSettings, seed: int) -> Array:
    for label, name in enumerate(("controls", "cases")):
        count = samples.loc[samples["label"] == label, "family"].nunique()
        if count < settings.folds:
            raise DataError(
                f"{settings.folds} folds need at least {settings.folds} unrelated {name}, and "
                f"there are {count}. Lower --folds, add participants, or pass --cv none."
            )
    labels = samples["label"].to_numpy()
    return np.column_stack(
        [
            deal(samples, labels, settings.folds, derive_seed(seed, 0, repeat)) + 1
            for repeat in range(1, settings.repeats + 1)
        ]
    )


def _site_folds(samples: pd.DataFrame) -> Array:
    folds, sites = pd.factorize(samples["site"], sort=True)
    if len(sites) < 2:
        raise DataError(
            f'--cv leave-site-out needs two sites or more, but everyone is at "{sites[0]}". '
            "Name the site column with --site-column, or use --cv kfold."
        )
    return folds[:, None] + 1


def check_folds(samples: pd.DataFrame, given: Array) -> None:
    """Refuse a folds file that divides a family, or that leaves one out at a time."""
    for repeat, parts in enumerate(given.T, start=1):
        if len(set(parts)) == samples["participant_id"].nunique():
            raise DataError(
                f"Repeat {repeat} of the folds file holds out one person at a time. That tilts "
                "each training set against the held-out label, and drives the AUC below chance. "
                "Use larger folds, and more repeats."
            )
        divided = pd.Series(parts).groupby(samples["family"].to_numpy()).transform("nunique") > 1
        if divided.any():
            raise DataError(
                f"The folds file puts relatives in different folds of repeat {repeat}: "
                f"{listing(samples['participant_id'][divided.to_numpy()])}. "
                "Give each family one fold."
            )
