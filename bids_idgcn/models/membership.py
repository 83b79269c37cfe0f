"""Recognising a training participant by their data, with no id and no matrix stored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from bids_idgcn.connectivity.edges import blocks, observed_mean
from bids_idgcn.core.records import Array, Identity
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.dealing import person_weights
from bids_idgcn.models.training_set import TrainingSet, tangent_vectors

_BITS = 2048
_EDGES_IN_BIT = 32
# Cosines: different people in ABIDE reach 0.41, and its duplicated scans 0.84 or more.
_LOWEST_LIMIT = 0.6
_STRANGER_RANK = 6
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
    def fit(cls, training: TrainingSet) -> Self:
        mean = observed_mean(training.tangent, training.weights)
        sketches = _sketch(training.tangent - mean)
        files = np.array(
            sorted({f for own in training.cohort.origins for f in own.files}), np.uint64
        )
        return cls(training.mean_correlation, mean, np.unique(sketches, axis=0), files)

    def contains(self, cohort: Cohort) -> Array:
        """Whether each sample matches a training sample."""
        sketches = _sketch(tangent_vectors(cohort, self.reference) - self.mean)
        alike = _matches(sketches, self.sketches, len(self.mean))[0]
        return np.isin(np.arange(len(cohort)), alike) | self.shares_files(cohort.origins)

    def shares_files(self, people: Sequence[Identity]) -> Array:
        """Whether any of each person's file digests is a training participant's."""
        known = set(() if self.files is None else self.files.tolist())
        return np.array([not known.isdisjoint(person.files) for person in people], dtype=bool)


def join_duplicates(cohort: Cohort, workers: int = 1) -> tuple[Cohort, list[tuple[int, int]]]:
    """Make one family of people whose scans are the same, so that no split separates them.

    A scan that was shared twice under two ids would otherwise be tested on a model that was
    trained on it. No label is used. The pairs of rows come back with the cohort.
    """
    weights, persons = person_weights(cohort.persons), cohort.persons
    vectors = tangent_vectors(cohort, observed_mean(cohort.correlation, weights), workers)
    vectors -= observed_mean(vectors, weights)
    sketches = _sketch(vectors)
    pairs = _matches(sketches, sketches, vectors.shape[1])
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


def _sketch(vectors: Array) -> Array:
    # The raw stream, unlike a Generator's methods, is the same in every release of numpy.
    draws = np.random.PCG64(0).random_raw(_BITS * _EDGES_IN_BIT)
    weights = (draws >> 48).astype(np.float32) - 2**15 + 0.5
    edges = (draws % vectors.shape[1]).astype(np.int64)
    starts = np.arange(_BITS + 1) * _EDGES_IN_BIT
    projection = csr_array((weights, edges, starts), shape=(_BITS, vectors.shape[1]))
    return np.packbits(vectors @ projection.T > 0, axis=1)


def _cosines(first: Array, second: Array) -> Array:
    signs = [np.unpackbits(part, axis=1).astype(np.float32) * 2 - 1 for part in (first, second)]
    return np.sin(np.pi / 2 * (signs[0] @ signs[1].T) / _BITS)
