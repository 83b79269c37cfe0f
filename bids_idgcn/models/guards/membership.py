"""Recognising a training participant by their data, with no id and no matrix stored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from torch.nn.functional import embedding_bag

from bids_idgcn.connectivity.edges import blocks
from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.records import Array, Identity
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.devices import fetch
from bids_idgcn.models.tensors import CohortTensors

_BITS = 2048
_EDGES_IN_BIT = 32
# Cosines: different people in ABIDE reach 0.41, and its duplicated scans 0.84 or more.
_LOWEST_LIMIT = 0.6
_STRANGER_RANK = 6
_LEAD = 0.25
_CHANCE_SDS = 6  # Between strangers, a cosine has an SD of 1 / sqrt(edges).


@dataclass(frozen=True, eq=False)
class Membership:
    """The signs of random projections of each training sample's tangent vector.

    The share of signs on which two sketches differ estimates the angle between the vectors.
    It stays small when one scan is stored, filtered or denoised a little differently.

    Attributes
    ----------
    reference, mean : (edges,)
        The training samples' mean correlation and mean tangent vector.
    sketches : (samples, bits / 8) uint8
        Sorted by value, so that their order says nothing.
    files : (digests,) uint64 or None
        Of all the participants' functional files, so that their other visits are known too.
    """

    reference: Array
    mean: Array
    sketches: Array
    files: Array | None = None

    @classmethod
    def fit(cls, tensors: CohortTensors) -> Self:
        mean = tensors.mean(tensors.tangent())
        sketches = np.unique(_sketch(tensors, tensors.tangent(), mean), axis=0)
        files = np.array(
            sorted({f for own in tensors.cohort.origins for f in own.files}), np.uint64
        )
        return cls(tensors.reference, fetch(mean), sketches, files)

    def contains(self, tensors: CohortTensors) -> Array:
        """Whether each sample matches a training sample."""
        sketches = _sketch(tensors, tensors.tangent(self.reference), tensors.put(self.mean))
        edges = len(self.mean)
        alike = np.isin(np.arange(len(tensors)), _matches(sketches, self.sketches, edges)[0])
        alike |= _stands_out(sketches, self.sketches, edges)
        return alike | self.shares_files(tensors.cohort.origins)

    def shares_files(self, people: Sequence[Identity]) -> Array:
        """Whether any of each person's file digests is a training participant's."""
        known = set(() if self.files is None else self.files.tolist())
        return np.array([not known.isdisjoint(person.files) for person in people], dtype=bool)


@dataclass(frozen=True)
class Roster:
    """Whom an estimator was fitted on, by id. It lives in memory only, and is never saved."""

    datasets: frozenset[frozenset[str]] = frozenset()
    families: frozenset[str] = frozenset()
    visits: frozenset[tuple[str, str]] = frozenset()

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        datasets = frozenset(own.dataset for own in cohort.origins)
        return cls(datasets, frozenset(cohort.families), frozenset(_visits(cohort)))

    def refuse_relatives(self, cohort: Cohort) -> None:
        """Ids count only within the datasets that were fitted on: every study has a sub-01."""
        rows = zip(cohort.origins, cohort.families, _visits(cohort), strict=True)
        related = dict.fromkeys(
            visit[0]
            for origin, family, visit in rows
            if origin.dataset in self.datasets
            and family in self.families
            and visit not in self.visits
        )
        if related:
            raise DataError(
                f"The model was fitted on another visit or a relative of {listing(related, 3)}, so "
                "their scores would be inflated. Split with groups=cohort.families and a splitter "
                "that takes groups, such as StratifiedGroupKFold; or set allow_relatives=True."
            )


def _visits(cohort: Cohort) -> list[tuple[str, str]]:
    return list(zip(cohort.persons, cohort.samples["session_id"].fillna(""), strict=True))


def join_duplicates(
    cohort: Cohort, workers: int = 1, device: str = "cpu"
) -> tuple[Cohort, list[tuple[int, int]]]:
    """Make one family of people whose scans are the same, so that no split separates them.

    A scan that was shared twice under two ids would otherwise be tested on a model that was
    trained on it. No label is used. The pairs of rows come back with the cohort.
    """
    tensors, persons = CohortTensors(cohort, torch.device(device), workers), cohort.persons
    sketches = _sketch(tensors, tensors.tangent(), tensors.mean(tensors.tangent()))
    pairs = _matches(sketches, sketches, cohort.correlation.shape[1])
    first, second = np.unique(np.hstack([pairs, pairs[::-1]]), axis=1)
    apart = persons[first] != persons[second]
    names, family = np.unique(cohort.families, return_inverse=True)
    links = np.ones(apart.sum()), (family[first[apart]], family[second[apart]])
    joined = connected_components(csr_array(links, shape=(len(names),) * 2))[1]
    leaders = names[np.unique(joined, return_index=True)[1]]
    samples = cohort.samples.assign(family=leaders[joined[family]])
    return replace(cohort, samples=samples), list(zip(first[apart], second[apart], strict=True))


def _matches(first: Array, second: Array, edges: int) -> Array:
    """The rows of each pair of matching sketches: (2, pairs).

    With few regions, or within a very distinct site, strangers look alike too. A match must
    therefore stand well clear of that sample's own next-best matches.
    """
    lowest = np.clip(_CHANCE_SDS / np.sqrt(edges), _LOWEST_LIMIT, 0.9999)
    pairs, rank = [], min(_STRANGER_RANK, len(second))
    for rows in blocks(len(first), len(second), budget=2**23):
        cosines = _cosines(first[rows], second)
        stranger = np.partition(cosines, -rank, axis=1)[:, [-rank]]
        limit = np.maximum(lowest, (1 + stranger) / 2)
        pairs.append(np.argwhere(cosines >= limit) + np.array([rows.start, 0]))
    return np.concatenate(pairs).T


def _stands_out(first: Array, second: Array, edges: int) -> Array:
    """Whether one match is far ahead of the rest, as that of a scan from another pipeline is."""
    parts = (_cosines(first[rows], second) for rows in blocks(len(first), len(second), 2**23))
    best = np.vstack([np.sort(cosines, axis=1)[:, -2:] for cosines in parts])
    return np.ptp(best, axis=1) >= max(_LEAD, _CHANCE_SDS / np.sqrt(edges))


def _sketch(tensors: CohortTensors, vectors: torch.Tensor, mean: torch.Tensor) -> Array:
    # The raw stream, unlike a Generator's methods, is the same in every release of numpy.
    draws = np.random.PCG64(0).random_raw(_BITS * _EDGES_IN_BIT).reshape(_BITS, -1)
    weights = tensors.put((draws >> 48).astype(np.float32) - 2**15 + 0.5)
    edges = torch.tensor((draws % len(mean)).astype(np.int64), device=tensors.device)
    signs = [
        embedding_bag(
            edges, (vectors[rows] - mean).T.contiguous(), mode="sum", per_sample_weights=weights
        )
        > 0
        for rows in tensors.blocks()
    ]
    return np.packbits(fetch(torch.cat(signs, dim=1).T), axis=1)


def _cosines(first: Array, second: Array) -> Array:
    signs = [np.unpackbits(part, axis=1).astype(np.float32) * 2 - 1 for part in (first, second)]
    return np.sin(np.pi / 2 * (signs[0] @ signs[1].T) / _BITS)
