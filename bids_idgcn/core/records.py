"""What the layers hand to each other about a study: its datasets, atlases and runs."""

from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
MISSING = "n/a"


def row_header(regions: Container[str]) -> str:
    """The name of a matrix's first column, which gives way to a region of that name."""
    header = "Node"
    while header in regions:
        header += "_"
    return header


@dataclass(frozen=True, eq=False)
class Atlas:
    """Regions in ascending order of label value.

    ``centroids`` is (regions, 3), in mm, and NaN for an atlas without coordinates. ``networks`` and
    ``lobes`` name one for each region, or are empty. ``file`` is what ``--atlas`` named, unless
    the atlas is packaged.
    """

    name: str
    labels: Array
    names: tuple[str, ...]
    centroids: Array
    networks: tuple[str, ...] = ()
    lobes: tuple[str, ...] = ()
    file: Path | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def has_coordinates(self) -> bool:
        return bool(np.isfinite(self.centroids).all())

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

    @property
    def name(self) -> str:
        return "_".join(filter(None, (self.participant_id, self.session_id)))


@dataclass(frozen=True)
class Processing:
    """What series have undergone, here or in an earlier tool. None is unknown, or no filter."""

    nuisance_regression: bool | None
    global_signal_regression: bool | None
    high_pass: float | None = None
    low_pass: float | None = None
    window: float = 60.0
    strategy: str | None = None  # the denoising strategy, where this app applied one
    fd_thresh: float | None = None


class ModelNeeds(NamedTuple):
    """The input that a model can read.

    ``atlases`` are packaged names or files; none if the model does not carry its atlas. Raw images
    are brought to the first of the ``states``, and what fits any of them is left as it is.
    """

    atlases: tuple[str | Path, ...]
    states: tuple[Processing, ...]


@dataclass(frozen=True)
class Run:
    """The outcome of extracting one run in one atlas.

    ``exclusion`` says why the run is not used, and ``failed`` tells an error from poor quality.
    ``coverage`` is the share of the atlas's regions. ``band``, ``strategy`` and ``pipeline`` say in
    words how the run was prepared, here or in an earlier tool.
    """

    visit: Visit
    name: str
    input_digest: str = ""
    settings_digest: str = ""
    processing: Processing | None = None
    repetition_time: float | None = None
    usable_seconds: float | None = None
    mean_fd: float | None = None
    exclusion: str | None = None
    failed: bool = False
    atlas: str = ""
    coverage: float | None = None
    band: str = ""
    strategy: str = ""
    pipeline: str = ""
    regressors: tuple[str, ...] = ()

    @property
    def is_due(self) -> bool:
        """Whether it is still to be extracted."""
        return self.usable_seconds is None and not self.failed

    @property
    def fingerprint(self) -> str:
        """Changes with the input or the settings, and not with where either is mounted."""
        return self.input_digest + self.settings_digest


class Classes(NamedTuple):
    """The names of label 0 and label 1."""

    negative: str
    positive: str


@dataclass(frozen=True)
class Identity:
    """Digests of content by which a model knows a sample's dataset and person; ids repeat.

    ``dataset`` has those of a few of the dataset's files, and ``files`` those of all this person's.
    """

    dataset: frozenset[str] = frozenset()
    files: frozenset[int] = frozenset()
