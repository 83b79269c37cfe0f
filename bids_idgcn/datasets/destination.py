"""The folder that a dataset is written to, which is never one that holds something else."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from bids_idgcn import __version__
from bids_idgcn.core.atomic import write_json, write_text
from bids_idgcn.core.errors import OutputError, listing

GENERATOR = "bids-idgcn-data"


def claim_destination(
    path: Path,
    description: Mapping[str, object],
    notice: str,
    people: Collection[str],
    parts: Collection[str] = (),
) -> None:
    """Describe a dataset of ``people`` first, so that an interrupted run can be repeated.

    The folder must be new or empty, or hold this dataset or one of the ``parts`` that grow into it.
    """
    name, described, ours = description["Name"], path / "dataset_description.json", None
    with suppress(OSError, ValueError, LookupError, TypeError):
        earlier = json.loads(described.read_bytes())
        ours = earlier["Name"] if earlier["GeneratedBy"][0]["Name"] == GENERATOR else None
    found = sorted(item.name for item in path.glob("[!.]*"))
    remedy = "Name a new or empty folder."
    if path.is_file():
        raise OutputError(f"{path} is a file. {remedy}")
    if found and ours not in (name, *parts):
        held = ours or listing(found, 4)
        raise OutputError(f'{path} already holds {held}, so "{name}" cannot go there. {remedy}')
    if others := [own for own in found if people and own.startswith("sub-") and own not in people]:
        raise OutputError(
            f"{path} already holds {len(others)} participants outside this selection "
            f"({listing(others, 3)}). {remedy}"
        )
    generator = {"Name": GENERATOR, "Version": __version__}
    usual = {"BIDSVersion": "1.11.0", "DatasetType": "derivative", "GeneratedBy": [generator]}
    write_json(described, {**description, **usual})
    write_text(path / "README", f"{name}, written by {GENERATOR}.\n\n{notice}\n")
    write_text(path / ".bidsignore", "/altered_edges.*\n*_timeseries.tsv\n*_timeseries.json\n")
