"""What the layers hand to each other about a study: its datasets, atlas, runs and cohort."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[Any]
MISSING = "n/a"


@dataclass(frozen=True, eq=False)
class Atlas:
    """Regions in ascending order of label value; ``centroids`` is (regions, 3), in mm."""

    name: str
    labels: Array
    names: tuple[str, ...]
    centroids: Array

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def edges(self) -> tuple[Array, Array]:
        """Both regions of each edge: the upper triangle, row by row, without the diagonal."""
        first, second = np.triu_indices(len(self), k=1)
        return first, second


@dataclass(frozen=True)
class Dataset:
    """An input dataset.

    ``name`` is its ``--dataset`` name, or None for BIDS_DIR. ``root`` is the preprocessed folder
    that is read, and ``given`` the folder that the user named, which may be the raw dataset.
    ``title`` and ``synthetic`` come from its description.
    """

    name: str | None
    root: Path
    given: Path
    title: str = ""
    synthetic: bool = False


@dataclass(frozen=True)
class Visit:
    """One visit of one person. Ids keep their ``sub-`` and ``ses-`` prefixes.

    ``participant_id`` is unique over datasets and names the output folder; ``source_id`` is the
    name inside the visit's own dataset.
    """

    participant_id: str
    session_id: str | None
    source_id: str
    dataset: Dataset


@dataclass(frozen=True)
class Processing:
    """What series have undergone, here or in an earlier tool. None is unknown, or no filter."""

    nuisance_regression: bool | None
    global_signal_regression: bool | None
    high_pass: float | None = None
    low_pass: float | None = None
    window: float = 60.0
    strategy: str | None = None  # the denoising strategy, where this app applied one
    # Not in the repr, which fingerprints of stored runs include; they have the option itself.
    fd_thresh: float | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Run:
    """The outcome of extracting one run.

    ``exclusion`` says why the run is not used, and ``failed`` tells an error from poor quality.
    ``fingerprint`` changes with the input or the settings, and not with where either is mounted.
    """

    visit: Visit
    name: str
    fingerprint: str = ""
    processing: Processing | None = None
    repetition_time: float | None = None
    usable_seconds: float | None = None
    mean_fd: float | None = None
    exclusion: str | None = None
    failed: bool = False


class Classes(NamedTuple):
    """The names of label 0 and label 1."""

    negative: str
    positive: str


@dataclass(frozen=True, eq=False)
class Cohort:
    """Samples that an estimator can fit or predict, one for each visit, indexable by row.

    Attributes
    ----------
    samples : DataFrame
        ``participant_id``, ``session_id``, ``site``, ``family``, ``label`` (1, 0 or NaN), the
        confounds ``usable_seconds``, ``repetition_time``, ``mean_fd``, ``age`` and ``sex``, and
        ``dataset`` and ``files``, digests by which a model knows its own dataset and people.
    correlation, variability : (samples, edges) float32
        In the order of ``Atlas.edges``; NaN where a region was not covered.
    """

    samples: pd.DataFrame
    correlation: Array
    variability: Array
    atlas: Atlas
    classes: Classes | None = None
    processing: Processing | None = None
    synthetic: bool = False

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, rows: Any) -> Self:
        index = np.atleast_1d(np.arange(len(self))[rows])
        return replace(
            self,
            samples=self.samples.iloc[index].reset_index(drop=True),
            correlation=self.correlation[index],
            variability=self.variability[index],
        )

    def labelled(self) -> Self:
        return self[~np.isnan(self.labels)]

    def canonical_order(self) -> Array:
        """Row numbers by participant and visit, so that no result depends on the given order."""
        visits = self.samples["session_id"].fillna("").to_numpy(dtype=str)
        return np.lexsort([visits, self.persons])

    @property
    def datasets(self) -> Array:
        return np.full(len(self), self.samples.get("dataset", ""), dtype=object)

    @property
    def files(self) -> list[str]:
        return list(self.samples.get("files", [""] * len(self)))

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
