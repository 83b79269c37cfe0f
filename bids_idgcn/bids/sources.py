"""Everything on disk that one run's result depends on."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bids_idgcn.bids.discovery import AtlasInUse, discover, shared_variant
from bids_idgcn.bids.history import UNKNOWN, History, read_history
from bids_idgcn.bids.locate import description, generated_by, is_image
from bids_idgcn.bids.names import File, RunFile, Sidecars
from bids_idgcn.bids.tools import TOOLS
from bids_idgcn.bids.tools.tool import Metadata, Tool
from bids_idgcn.core.errors import DataError
from bids_idgcn.core.records import Dataset, Processing, Visit
from bids_idgcn.core.settings import SelectionSettings

_REPLACED_KEYS = ("atlas", "seg", "stat", "meas", "desc")


@dataclass(frozen=True, eq=False)
class Source:
    """One run to extract. ``problem`` says why it cannot be, where that is known already.

    ``motion`` and ``outliers`` are XCP-D's tables, which have a row for each acquired volume.
    ``tool`` is the reader of the tool that wrote the run, if it needs one.
    """

    visit: Visit
    file: File
    history: History
    mask: Path | None = None
    confounds: Path | None = None
    motion: Path | None = None
    outliers: Path | None = None
    problem: str | None = None
    tool: Tool | None = None

    @property
    def is_image(self) -> bool:
        return is_image(self.file)

    @property
    def denoised(self) -> bool:
        """Whether confound regression is left out: it was done before, or these are series."""
        return not self.is_image or bool(self.history.processing.nuisance_regression)

    @property
    def name(self) -> str:
        """The start of the output names: the input's entities, under the output's ids."""
        entities = {"sub": self.visit.participant_id.removeprefix("sub-")}
        if self.visit.session_id:
            entities["ses"] = self.visit.session_id.removeprefix("ses-")
        skipped = (*entities, *_REPLACED_KEYS)
        entities |= {key: value for key, value in self.file.entities.items() if key not in skipped}
        return "_".join(f"{key}-{value}" for key, value in entities.items())

    @property
    def paths(self) -> list[Path]:
        optional = (self.mask, self.confounds, self.motion, self.outliers)
        return [self.file.path, *(path for path in optional if path)]

    @property
    def uris(self) -> list[str]:
        root, link = self.visit.dataset.root, dataset_link(self.visit.dataset.name)
        return [f"bids:{link}:{path.relative_to(root).as_posix()}" for path in self.paths]


def dataset_link(name: str | None) -> str:
    """The name of an input dataset in BIDS URIs. It cannot be that of a ``--dataset``."""
    return name or "bids_dir"


def find_sources(
    datasets: tuple[Dataset, ...],
    selection: SelectionSettings,
    atlas: AtlasInUse,
    preferred: Mapping[str, str],
) -> tuple[tuple[Source, ...], dict[str, str]]:
    """The selected runs in order, and the space, resolution, fork ... that they all share."""
    found = discover(datasets, selection, atlas, preferred)
    sidecars = {dataset: Sidecars(dataset.root) for dataset in datasets}
    makers = {dataset: generated_by(description(dataset.root))[:1] for dataset in datasets}
    sources = [
        resolve(run, sidecars[run.visit.dataset], *makers[run.visit.dataset]) for run in found
    ]
    sources.sort(key=lambda s: (s.visit.participant_id, s.visit.session_id or "", s.name))
    return tuple(sources), shared_variant(found)


def resolve(run: RunFile, sidecars: Sidecars, pipeline: str = UNKNOWN) -> Source:
    """Read a run's metadata and find the files that go with it. ``pipeline`` made its dataset."""
    visit, file = run.visit, run.file
    try:
        metadata = _known(sidecars.inherited(file, run.siblings))
        tool = next((tool for tool in TOOLS if tool.wrote(run, metadata)), None)
        described = _describe(tool, run, metadata) if tool else {"Pipeline": pipeline}
        history = read_history(file, described | metadata)
    except DataError as error:
        return Source(visit, file, History(Processing(None, None)), problem=str(error))

    if not is_image(file):
        motion = run.beside("motion.tsv", desc=(None, "filtered"))
        outliers = run.beside("outliers.tsv")
        return Source(visit, file, history, motion=motion, outliers=outliers, tool=tool)
    space = (file.entities["space"],)
    mask = run.beside("mask.nii.gz", "mask.nii", desc=("brain", "bold"), space=space)
    if history.processing.nuisance_regression:
        return Source(visit, file, history, mask)
    confounds = run.beside("timeseries.tsv", "regressors.tsv", desc=("confounds",))
    return Source(visit, file, history, mask, confounds)


def _describe(tool: Tool, run: RunFile, metadata: Metadata) -> Metadata:
    try:
        return {"Pipeline": tool.name} | _known(tool.describe(run, metadata))
    except DataError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError, re.error) as error:
        raise DataError(
            f"{run.file.path}: the files that describe it are not as {tool.name} writes them "
            f"({error!r}). Restore them from its output."
        ) from error


def _known(metadata: Metadata) -> Metadata:
    return {key: value for key, value in metadata.items() if value is not None}
