"""Dealing families into folds, for cross-validation and for the folds inside a fit."""

import numpy as np
import pandas as pd

from bids_idgcn.core.records import Array


def derive_seed(*parts: int) -> int:
    """A seed that depends on what a job is, never on when or where it runs."""
    return int(np.random.SeedSequence([len(parts), *parts]).generate_state(1)[0])


def person_weights(persons: Array | pd.Series) -> Array:
    """Weights with which each person counts once, however many visits they have."""
    _, person, visits = np.unique(
        np.asarray(persons, dtype=str), return_inverse=True, return_counts=True
    )
    return 1 / visits[person]


def deal(samples: pd.DataFrame, labels: Array, folds: int, seed: int) -> Array:
    """A fold from 0 for each sample, stratified by diagnosis and site, with families whole.

    Families are shuffled, sorted by stratum and dealt in turn, so strata of any size work and
    the order of the rows does not matter.
    """
    family = np.unique(samples["family"].to_numpy(str), return_inverse=True)[1]
    site = np.unique(samples["site"].to_numpy(str), return_inverse=True)[1]
    size = np.bincount(family)
    first_site = np.full(len(size), site.max())
    np.minimum.at(first_site, family, site)
    luck = np.random.default_rng(seed).permutation(len(size))
    order = np.lexsort([luck, size, first_site, np.bincount(family, labels) / size])
    return np.argsort(order)[family] % folds
