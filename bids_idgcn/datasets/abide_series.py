"""ABIDE's ``.1D`` series as BIDS tables.

Numbers are moved as text. Parsing and printing them again would take most of the import's time,
and could only lose digits.
"""

import re
from operator import itemgetter
from pathlib import Path

from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.records import Atlas

ARTEFACT = 3455  # two voxels of ABIDE's mask in which 3401 and 54 were added up
MISSING = b"n/a"
NUMBER_BYTES = b"0123456789.+-eE \t\r\n"


def convert_series(path: Path, atlas: Atlas) -> bytes:
    """The table of ``path``, with a column for each region and n/a where there is no signal."""
    header, _, body = path.read_bytes().lstrip().partition(b"\n")
    labels = _labels(path, header, atlas)
    if body.translate(None, NUMBER_BYTES):
        body = re.sub(rb"(?i)[-+]?\bnan\b", MISSING, body)
        if body.replace(MISSING, b"").translate(None, NUMBER_BYTES):
            raise _damaged(path, "holds text that is not a number")
    rows = [cells for line in body.splitlines() if (cells := line.split())]
    if not rows:
        raise _damaged(path, "holds no volumes")
    for volume, cells in enumerate(rows, start=1):
        if len(cells) != len(labels):
            raise _damaged(path, f"has {len(cells)} values in volume {volume}, not {len(labels)}")
        cells.append(MISSING)
    # An all-zero column is a region outside the field of view.
    covered = {
        label: column
        for column, label in enumerate(labels)
        if any(cells[column].strip(b"0.+-eE") for cells in rows)
    }
    pick = itemgetter(*(covered.get(label, -1) for label in atlas.labels.tolist()))
    lines = ["\t".join(atlas.names).encode(), *(b"\t".join(pick(cells)) for cells in rows), b""]
    return b"\n".join(lines)


def _labels(path: Path, header: bytes, atlas: Atlas) -> list[int]:
    if not re.fullmatch(rb"(#\d{1,9}\s*)+", header):
        raise _damaged(path, "does not start with a row of region labels (#10 #11 ...)")
    labels = [int(label) for label in re.findall(rb"\d+", header)]
    if foreign := sorted(set(labels) - {ARTEFACT, *atlas.labels.tolist()}):
        raise _damaged(path, f"has labels that are not {atlas.name}'s ({listing(foreign, 4)})")
    return labels


def _damaged(path: Path, fault: str) -> DataError:
    return DataError(f"{path} {fault}. Delete it and download it again.")
