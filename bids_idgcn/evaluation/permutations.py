"""Labels shuffled within site, and p-values from them."""

from collections import defaultdict

import numpy as np
import pandas as pd

from bids_idgcn.core.records import Array

_TRIALS = 10


def shuffle_labels(samples: pd.DataFrame, parts: Array, seed: int) -> Array:
    """Shuffle among those who are exchangeable when connectivity says nothing.

    Labels stay within a site and within ``parts``. Whole families trade labels with families of
    the same make-up, and then relatives with each other; a person's visits move together.
    """
    random = np.random.default_rng(seed)
    people: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, (family, person) in enumerate(samples[["family", "participant_id"]].to_numpy()):
        people[family][person].append(row)
    places = list(zip(samples["site"], parts.tolist(), strict=True))

    def make_up(rows: list[int]) -> tuple[tuple[str, int], ...]:
        return tuple(places[row] for row in rows)

    alike = defaultdict(list)
    for family in people.values():
        members = sorted(family.values(), key=make_up)
        alike[tuple(map(make_up, members))].append(members)
    labels = samples["label"].to_numpy()
    shuffled = labels.copy()
    for families in alike.values():
        for members, donor in zip(families, random.permutation(len(families)), strict=True):
            givers = sorted(families[donor], key=lambda rows: (make_up(rows), random.random()))
            shuffled[np.concatenate(members)] = labels[np.concatenate(givers)]
    return shuffled


def moved_share(samples: pd.DataFrame, parts: Array) -> float:
    """How many labels a shuffle changes, as a share of what a free shuffle would."""
    labels = samples["label"].to_numpy()
    moved = np.mean([shuffle_labels(samples, parts, seed) != labels for seed in range(_TRIALS)])
    return float(moved / (2 * labels.mean() * (1 - labels.mean())))


def p_values(observed: Array | float, null: Array) -> Array:
    """The share of outcomes, the real one included, that are at least as large."""
    at_least = len(null) - np.searchsorted(np.sort(null), observed, side="left")
    return np.where(np.isnan(observed), np.nan, (1 + at_least) / (1 + len(null)))
