"""The folder that a dataset is written to, which is never one that holds something else."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from bids_idgcn import __version__
from bids_idgcn.core.atomic import write_json
from bids_idgcn.core.errors import OutputError, listing

DESCRIPTION = "dataset_description.json"
GENERATOR = "bids-idgcn-data"


def check_destination(path: Path, name: str, parts: Collection[str] = ()) -> None:
    """Accept a new or empty folder, or one in which this command began the dataset ``name``."""
    if not path.exists():
        return
    if not path.is_dir():
        raise OutputError(f"{path} is a file. Name a new or empty folder.")
    found = sorted(item.name for item in path.glob("[!.]*"))
    ours = None
    with suppress(OSError, ValueError, LookupError, TypeError):
        description = json.loads((path / DESCRIPTION).read_bytes())
        if description["GeneratedBy"][0]["Name"] == GENERATOR:
            ours = description["Name"]
    if found and ours not in (name, *parts):
        held = f'"{ours}"' if ours else listing(found, 4)
        raise OutputError(
            f'{path} already holds {held}, so "{name}" cannot go there. Name a new or empty folder.'
        )


def claim_destination(
    path: Path, name: str, description: Mapping[str, object], parts: Collection[str] = ()
) -> None:
    """Describe the dataset before anything else, so that an interrupted run can be repeated.

    ``parts`` are the names of datasets that may grow into this one.
    """
    check_destination(path, name, parts)
    write_json(
        path / DESCRIPTION,
        {
            "Name": name,
            "BIDSVersion": "1.11.0",
            "DatasetType": "derivative",
            "GeneratedBy": [{"Name": GENERATOR, "Version": __version__}],
            **description,
        },
    )


def check_participants(path: Path, participant_ids: Collection[str]) -> None:
    others = sorted({folder.name for folder in path.glob("sub-*")} - set(participant_ids))
    if others:
        raise OutputError(
            f"{path} already holds {len(others)} participants outside this selection "
            f"({listing(others, 3)}). Name a new or empty folder."
        )


def begin_participants(path: Path, participant_ids: Collection[str]) -> None:
    """Remove the participants table, which is written last and so marks a finished dataset."""
    check_participants(path, participant_ids)
    (path / "participants.tsv").unlink(missing_ok=True)
