"""Everything on disk that one run's result depends on."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bids_idgcn.bids.discovery import AtlasInUse, discover, shared_variant
from bids_idgcn.bids.history import History, preparation, read_history
from bids_idgcn.bids.locate import is_image
from bids_idgcn.bids.names import File, RunFile, Sidecars, read_json
from bids_idgcn.connectivity.recipe import ExtractionRecipe
from bids_idgcn.core.errors import DataError
from bids_idgcn.core.records import Atlas, Dataset, Processing, Visit
from bids_idgcn.core.settings import SelectionSettings

_REPLACED_KEYS = ("atlas", "seg", "stat", "meas", "desc")
_GZIP_END = 2**16


@dataclass(frozen=True, eq=False)
class Source:
    """One run to extract. ``problem`` says why it cannot be, where that is known already.

    ``motion`` and ``outliers`` are XCP-D's tables, which have a row for each acquired volume.
    ``prepared`` names how an earlier tool denoised the run, as far as it says.
    """

    visit: Visit
    file: File
    history: History
    mask: Path | None = None
    confounds: Path | None = None
    motion: Path | None = None
    outliers: Path | None = None
    problem: str | None = None
    prepared: str = ""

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

    def names_atlas(self, atlas: Atlas) -> bool:
        return self.file.atlas == atlas.name.lower()

    def fingerprint(self, settings: str) -> str:
        """A digest of ``settings`` and of the inputs' content, wherever they are mounted."""
        paths = self.paths
        if self.confounds and (sidecar := self.confounds.with_suffix(".json")).exists():
            paths.append(sidecar)
        digest = hashlib.sha256(f"{settings}{self.history}{self.file.name}".encode())
        for path in paths:
            digest.update(content_digest(path))
        return digest.hexdigest()[:32]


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
    sources = [resolve(run, sidecars[run.visit.dataset]) for run in found]
    sources.sort(key=lambda s: (s.visit.participant_id, s.visit.session_id or "", s.name))
    return tuple(sources), shared_variant(found)


def resolve(run: RunFile, sidecars: Sidecars) -> Source:
    """Read a run's metadata and find the files that go with it."""
    visit, file = run.visit, run.file
    try:
        metadata = sidecars.metadata(file, run.siblings)
        # XCP-D describes its denoising beside the image from which it took the series.
        if not is_image(file) and (image := run.beside("bold.json", desc=("denoised",))):
            metadata = read_json(image) | metadata
        history = read_history(file, metadata)
    except DataError as error:
        return Source(visit, file, History(Processing(None, None)), problem=str(error))

    prepared = preparation(file, metadata)
    if not is_image(file):
        if record := run.beside("quality.json"):  # this app's own output
            with suppress(ValueError, KeyError, TypeError):
                prepared += ExtractionRecipe(**read_json(record)["Settings"]).censoring()
        motion = run.beside("motion.tsv", desc=(None, "filtered"))
        outliers = run.beside("outliers.tsv")
        return Source(visit, file, history, motion=motion, outliers=outliers, prepared=prepared)
    space = (file.entities["space"],)
    mask = run.beside("mask.nii.gz", "mask.nii", desc=("brain", "bold"), space=space)
    if history.processing.nuisance_regression:
        return Source(visit, file, history, mask, prepared=prepared)
    confounds = run.beside("timeseries.tsv", "regressors.tsv", desc=("confounds",))
    return Source(visit, file, history, mask, confounds)


def content_digest(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            if path.suffix != ".gz":
                return hashlib.file_digest(file, "sha256").digest()
            # A gzip file ends with the checksum of all its content.
            size = file.seek(0, os.SEEK_END)
            file.seek(max(0, size - _GZIP_END))
            return hashlib.sha256(b"%d" % size + file.read()).digest()
    except OSError as error:
        hint = " Its link is broken: fetch it (datalad get)." if path.is_symlink() else ""
        raise DataError(f"{path}: cannot be read ({error.strerror}).{hint}") from error
