"""The samples that an estimator reads. This needs no torch."""

from collections.abc import Mapping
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

    @classmethod
    def from_series(
        cls, series: Any, *, repetition_time: Any, atlas: Any = "HO110", **about: Any
    ) -> Self:
        """A cohort from denoised time series, with the edges that the participant level gives.

        Parameters
        ----------
        series : list of (volumes, regions) arrays or DataFrames
            Regions go by a DataFrame's names, or else in ascending order of label value.
        repetition_time : float, or one for each sample
            In seconds.
        atlas : str, Path or Atlas, or a list of them
            As for ``--atlas``. With a list, ``series`` has a list of arrays for each atlas.
        **about
            ``labels`` (1 for a case, 0 or NaN), ``sites`` and ``families``, one for each sample;
            ``columns``, a mapping or DataFrame of further columns of ``samples``; ``classes``, the
            names of label 0 and 1; and what the series have undergone: ``nuisance_regression``,
            ``global_signal_regression``, and ``high_pass`` and ``low_pass`` in Hz.
        """
        from bids_idgcn.models.arrays import for_each_atlas, one_each, series_edges

        given = for_each_atlas(series, atlas)
        seconds = one_each("repetition_time", repetition_time, len(given[0][1])).astype(float)
        found = [(own, series_edges(scans, own, seconds)) for own, scans in given]
        measured = {"repetition_time": seconds, "usable_seconds": found[0][1][2]}
        return cls._described(
            [Connectomes(own, *edges[:2]) for own, edges in found], measured, **about
        )

    @classmethod
    def from_matrices(cls, correlations: Any, *, atlas: Any = "HO110", **about: Any) -> Self:
        """A cohort from (samples, regions, regions) Pearson correlations, as in `from_series`.

        Its variability is NaN throughout.
        """
        from bids_idgcn.models.arrays import for_each_atlas, matrix_edges

        found = [
            (own, matrix_edges(given, own)) for own, given in for_each_atlas(correlations, atlas)
        ]
        parts = [Connectomes(own, edges, np.full_like(edges, np.nan)) for own, edges in found]
        return cls._described(parts, {}, **about)

    @classmethod
    def _described(
        cls,
        parts: list[Connectomes],
        measured: Mapping[str, Array],
        *,
        labels: Any = None,
        sites: Any = None,
        families: Any = None,
        columns: Any = (),
        classes: tuple[str, str] | None = None,
        nuisance_regression: bool | None = None,
        global_signal_regression: bool | None = None,
        high_pass: float | None = None,
        low_pass: float | None = None,
    ) -> Self:
        from bids_idgcn.models.arrays import sample_table

        (atlas, correlation, variability), *further = parts
        named = {"label": labels, "site": sites, "family": families}
        given = {**dict(columns), **measured, **{k: v for k, v in named.items() if v is not None}}
        return cls(
            sample_table(correlation, given),
            correlation,
            variability,
            atlas,
            Classes(*classes) if classes else None,
            Processing(nuisance_regression, global_signal_regression, high_pass, low_pass),
            further=tuple(further),
        )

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
        return self[~np.isnan(self.labels)] if np.isnan(self.labels).any() else self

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
