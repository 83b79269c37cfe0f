"""Telling datasets and people apart by their content, since names and participant ids repeat."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from bids_idgcn.bids.locate import is_image, is_series
from bids_idgcn.bids.names import functional_folders
from bids_idgcn.core.errors import DataError
from bids_idgcn.core.records import Identity, Visit
from bids_idgcn.derivatives.fingerprints import content_digest

_BYTES = 2**20
_PARTICIPANTS = 16
_SMALLEST_RUN_BYTES = 1024


def _dataset_digests(root: Path) -> frozenset[str]:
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
    return frozenset(digests)


def identities(visits: Sequence[Visit]) -> list[Identity]:
    """Each visit's dataset, and all of that person's functional data, selected or not."""
    roots = {root: _dataset_digests(root) for root in {visit.dataset.root for visit in visits}}
    people = [(visit.dataset.root, visit.source_id) for visit in visits]
    known = {
        (root, name): Identity(roots[root], _participant_digests(root / name))
        for root, name in set(people)
    }
    return [known[person] for person in people]


def _participant_digests(participant: Path) -> frozenset[int]:
    digests = []
    for files in functional_folders(participant):
        for file in filter(lambda file: is_image(file) or is_series(file), files):
            # What a failed job leaves of a file can be the same for everyone.
            with suppress(OSError, DataError):
                if file.path.stat().st_size >= _SMALLEST_RUN_BYTES:
                    digests.append(int.from_bytes(content_digest(file.path)[:8]))
    return frozenset(digests)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
