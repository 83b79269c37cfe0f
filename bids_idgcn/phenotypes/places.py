"""Where a study's tables are, and whom each may describe."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bids_idgcn.core.records import Dataset, Visit

Visits = Sequence[Visit]


class Place(NamedTuple):
    """A table on disk, and the selected ``visits`` that it serves.

    ``everyone`` has all whom its ids may name, and is empty for one person's own table. A sessions
    table ``overrides`` the others.
    """

    path: Path
    visits: Visits
    everyone: Visits
    overrides: bool = False


def find_tables(visits: Visits, everyone: Visits, given: Path | None) -> list[Place]:
    """The ``given`` table alone, or else all that serve any of the ``visits``."""
    if given:
        return [Place(given.expanduser(), visits, everyone)]
    return [*_participants_tables(visits, everyone), *_sessions_tables(visits, everyone)]


def folders(dataset: Dataset) -> list[Path]:
    """Where a dataset's tables may be, the nearest first."""
    root = dataset.root.resolve()
    # The folder as it was named counts too: derivatives/ is often a link to another disk.
    raw = [
        next((part.parent for part in (path, *path.parents) if part.name == "derivatives"), root)
        for path in (Path(os.path.normpath(dataset.root.absolute())), root)
    ]
    return list(dict.fromkeys(folder.resolve() for folder in (root, dataset.given, *raw)))


def _participants_tables(visits: Visits, everyone: Visits) -> Iterator[Place]:
    served = defaultdict(set)
    for dataset in dict.fromkeys(visit.dataset for visit in everyone):
        for folder in folders(dataset):
            served[folder / "participants.tsv"].add(dataset)
    for path, datasets in served.items():
        if os.path.lexists(path) and (own := [v for v in visits if v.dataset in datasets]):
            yield Place(path, own, [v for v in everyone if v.dataset in datasets])


def _sessions_tables(visits: Visits, everyone: Visits) -> Iterator[Place]:
    served = defaultdict(list)
    nearby = {dataset: folders(dataset) for dataset in {visit.dataset for visit in visits}}
    for visit in (visit for visit in visits if visit.session_id):
        for name in ("sessions.tsv", f"{visit.source_id}/{visit.source_id}_sessions.tsv"):
            for folder in nearby[visit.dataset]:
                served[folder / name, visit.dataset].append(visit)
    for (path, dataset), own in served.items():
        if path.is_file():
            named = everyone if path.name == "sessions.tsv" else []
            yield Place(path, own, [v for v in named if v.dataset == dataset], overrides=True)
