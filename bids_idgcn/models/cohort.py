"""The samples that an estimator reads. This needs no torch."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from bids_idgcn.core.records import Array, Atlas, Classes, Identity, Processing


class Connectomes(NamedTuple):
    """The samples' edges in one atlas."""

    atlas: Atlas
    correlation: Array
    variability: Array


@dataclass(frozen=True, eq=False)
class Cohort:
    """Samples that an estimator can fit or predict, one for each visit, indexable by row.

    Attributes
    ----------
    samples : DataFrame
        ``participant_id``, ``session_id``, ``site``, ``family``, ``label`` (1, 0 or NaN), the
        confounds ``usable_seconds``, ``repetition_time``, ``mean_fd``, ``age`` and ``sex``, and
        the phenotype table's other columns.
    correlation, variability : (samples, edges) float32
        In the order of ``Atlas.edges``; NaN where a region was not covered.
    further : tuple of Connectomes
        The same for each atlas after the first.
    identities : (samples,) Identity, or None for samples that came from no files
    """

    samples: pd.DataFrame
    correlation: Array
    variability: Array
    atlas: Atlas
    classes: Classes | None = None
    processing: Processing | None = None
    synthetic: bool = False
    further: tuple[Connectomes, ...] = ()
    identities: Array | None = None

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, rows: Any) -> Self:
        index = np.atleast_1d(np.arange(len(self))[rows])
        return replace(
            self,
            samples=self.samples.iloc[index].reset_index(drop=True),
            correlation=self.correlation[index],
            variability=self.variability[index],
            further=tuple(
                Connectomes(atlas, correlation[index], variability[index])
                for atlas, correlation, variability in self.further
            ),
            identities=None if self.identities is None else self.identities[index],
        )

    def by_atlas(self) -> list[Self]:
        """The same samples, once for each atlas."""
        first = replace(self, further=())
        return [first, *(replace(first, **other._asdict()) for other in self.further)]

    def labelled(self) -> Self:
        return self[~np.isnan(self.labels)]

    def canonical_order(self) -> Array:
        """Row numbers by participant and visit, so that no result depends on the given order."""
        visits = self.samples["session_id"].fillna("").to_numpy(dtype=str)
        return np.lexsort([visits, self.persons])

    @property
    def origins(self) -> list[Identity]:
        """Each sample's identity, which is empty where it came from no files."""
        return [Identity()] * len(self) if self.identities is None else list(self.identities)

    @property
    def shape(self) -> tuple[int]:
        """Lets scikit-learn split a cohort as it splits an array."""
        return (len(self),)

    @property
    def labels(self) -> Array:
        return self.samples["label"].to_numpy(dtype=float)

    @property
    def sites(self) -> Array:
        return self.samples["site"].to_numpy(dtype=str)

    @property
    def persons(self) -> Array:
        return self.samples["participant_id"].to_numpy(dtype=str)

    @property
    def families(self) -> Array:
        """The groups to keep on one side of a split: a family, or else the person."""
        return self.samples["family"].to_numpy(dtype=str)
