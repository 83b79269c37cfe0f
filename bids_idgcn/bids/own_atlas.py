"""The atlas that a dataset of series brings with it."""

import logging
from collections.abc import Sequence
from pathlib import Path

from bids_idgcn.bids.discovery import every_version, participants, selected_runs
from bids_idgcn.bids.locate import NIFTI, is_image
from bids_idgcn.bids.names import File, parse, read_text
from bids_idgcn.core.errors import listing
from bids_idgcn.core.records import Dataset
from bids_idgcn.core.settings import SelectionSettings

logger = logging.getLogger(__name__)

# XCP-D has used the last two; BIDS, this app and its importer the first.
_FOLDERS = ("", "tpl-*/**/", "atlases/**/", "sourcedata/atlases/**/")
_WHOLE_BRAIN = 100  # regions; XCP-D's smaller atlases have only subcortex or networks


def own_atlas(
    datasets: tuple[Dataset, ...], selection: SelectionSettings, packaged: Sequence[str]
) -> str | Path | None:
    """The atlas that the selected series name, or None where the first ``packaged`` one serves.

    That is another packaged name, or a label image or table in the dataset. Of several of those,
    the smallest with at least 100 regions is taken, or else the largest.
    """
    # The first person usually settles it, which spares listing everyone's files once more.
    first = next(filter(None, (list(every_version(one)) for one in participants(datasets))), [])
    if any(is_image(run.file) or run.file.atlas == packaged[0].lower() for run in first):
        return None
    named = {run.file.atlas: run.file for run in reversed(selected_runs(datasets, selection))}
    if name := next((name for name in packaged if name.lower() in named), None):
        return name
    brought = _brought(datasets)
    if not (series := {file.atlas: named[file.atlas] for file in brought if file.atlas in named}):
        return None
    sizes = {
        run: read_text(run.path).partition("\n")[0].count("\t") + 1
        for _, run in sorted(series.items())
    }
    chosen = min(sizes, key=lambda run: (sizes[run] < _WHOLE_BRAIN, abs(sizes[run] - _WHOLE_BRAIN)))
    path = _best(brought, chosen.atlas, chosen.space)
    others = listing((run.atlas_label for run in sizes if run is not chosen), 20)
    logger.info("The atlas is %s.%s", path, others and f" --atlas can also name {others}.")
    return path


def named_atlas(datasets: tuple[Dataset, ...], name: str) -> Path | None:
    """The label image or table of the atlas that a dataset has under ``name``."""
    return _best(_brought(datasets), name.lower(), "")


def _brought(datasets: tuple[Dataset, ...]) -> list[File]:
    paths = [
        path
        for dataset in datasets
        for folder in _FOLDERS
        for path in sorted(dataset.root.glob(f"{folder}*_dseg.*"))
    ]
    files = filter(None, (parse(path.parent, path.name) for path in paths))
    return [file for file in files if file.atlas and file.extension in (*NIFTI, ".tsv")]


def _best(brought: list[File], atlas: str, space: str) -> Path | None:
    """An image has coordinates, which a table may lack. CIFTI atlases are read by their table."""
    versions = {
        file.path: (file.extension in NIFTI, file.space == space)
        for file in brought
        if file.atlas == atlas
    }
    return max(versions, key=versions.__getitem__, default=None)
