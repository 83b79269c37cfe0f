"""Telling datasets and people apart by their content, since names and participant ids repeat."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from bids_idgcn.errors import DataError
from bids_idgcn.io.locate import is_image, is_series
from bids_idgcn.io.names import functional_folders
from bids_idgcn.io.sources import content_digest
from bids_idgcn.records import Visit

_BYTES = 2**20
_PARTICIPANTS = 16
_SMALLEST_RUN_BYTES = 1024


def dataset_digests(root: Path) -> list[str]:
    """Digests of the start of a few participants' first functional file.

    The participants are chosen by a hash of their id, so that some of the digests stay the same
    when the dataset is moved, filtered, or gains or loses people.
    """
    chosen = sorted(root.glob("sub-*/"), key=lambda path: _digest(path.name.encode()))
    digests = []
    for participant in chosen[:_PARTICIPANTS]:
        files = [*participant.rglob("*_bold.nii*"), *participant.rglob("*_timeseries.tsv")]
        # There may be no such file, or only a link whose content was never fetched.
        with suppress(OSError, ValueError), min(files).open("rb") as file:
            digests.append(_digest(participant.name.encode() + file.read(_BYTES)))
    return digests


def file_digests(visits: Iterable[Visit]) -> list[str]:
    """For each visit, digests of all of that person's functional data, selected or not."""
    folders = [visit.dataset.root / visit.source_id for visit in visits]
    digests = {folder: _participant_digests(folder) for folder in set(folders)}
    return [digests[folder] for folder in folders]


def _participant_digests(participant: Path) -> str:
    digests = []
    for files in functional_folders(participant):
        for file in filter(lambda file: is_image(file) or is_series(file), files):
            # What a failed job leaves of a file can be the same for everyone.
            with suppress(OSError, DataError):
                if file.path.stat().st_size >= _SMALLEST_RUN_BYTES:
                    digests.append(content_digest(file.path).hex()[:16])
    return " ".join(digests)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
