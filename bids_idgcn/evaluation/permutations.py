"""Labels shuffled within site, and p-values from them."""

import numpy as np
import pandas as pd

from bids_idgcn.core.records import Array

_TRIALS = 10


def shuffles(samples: pd.DataFrame, parts: Array, seed: int, count: int) -> Array:
    """(count, samples) labels, shuffled among those who are exchangeable by chance.

    Labels stay within a site and within ``parts``. Whole families trade labels with families of
    the same make-up, and then relatives with each other; a person's visits move together.
    """
    site, person, family = (
        pd.factorize(samples[name], sort=True)[0] for name in ("site", "participant_id", "family")
    )
    place = site + (site.max() + 1) * parts
    person_kind = _make_up(person, place)
    family_kind = _make_up(family, person_kind)
    # Two orders by kind of family, family, kind of person and person line up like with like.
    rows = np.lexsort([place, person, person_kind, family, family_kind])
    people = person.max() + 1
    random, labels = np.random.default_rng(seed), samples["label"].to_numpy()
    shuffled = np.empty((count, len(rows)), labels.dtype)
    for own in shuffled:
        between = family_kind * people + random.permutation(people)[family]
        within = person_kind * people + random.permutation(people)[person]
        order = (between * (within.max() + 1) + within)[rows].argsort(kind="stable")
        own[rows] = labels[rows[order]]
    return shuffled


def _make_up(group: Array, kinds: Array) -> Array:
    """For each row, a number that groups share if their rows are of the same kinds."""
    distinct, kind = np.unique(kinds, return_inverse=True)
    tokens = np.random.default_rng(0).integers(2**63, size=len(distinct), dtype=np.uint64)
    digests = np.zeros(group.max() + 1, np.uint64)
    np.add.at(digests, group, tokens[kind])
    return np.unique(digests, return_inverse=True)[1][group]


def moved_share(samples: pd.DataFrame, parts: Array) -> float:
    """How many labels a shuffle changes, as a share of what a free shuffle would."""
    labels = samples["label"].to_numpy()
    moved = np.mean(shuffles(samples, parts, 0, _TRIALS) != labels)
    return float(moved / (2 * labels.mean() * (1 - labels.mean())))


def p_values(observed: Array | float, null: Array) -> Array:
    """The share of outcomes, the real one included, that are at least as large."""
    at_least = len(null) - np.searchsorted(np.sort(null), observed, side="left")
    return np.where(np.isnan(observed), np.nan, (1 + at_least) / (1 + len(null)))
