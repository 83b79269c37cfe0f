"""``--bids-filter-file``: pybids entity filters, in the form that fMRIPrep takes."""

import re
from pathlib import Path
from typing import Any

from bids_idgcn.bids.names import VARIANT_KEYS, File, read_json
from bids_idgcn.core.errors import MissingInputError, UsageError, listing

_OTHER_QUERIES = {"fmap", "sbref", "flair", "t2w", "t1w", "roi", "pet", "dwi", "asl", "mask"}
_FILE_KIND = {"suffix", "extension", "datatype"}  # decided by what this app can read


class EntityFilter:
    """The ``bold`` query of a filter file. ``null`` wants an entity absent, and ``"*"`` present."""

    def __init__(self, path: Path) -> None:
        from bids.layout import Config

        if not path.is_file():
            raise MissingInputError(f"--bids-filter-file {path} does not exist.")
        content = read_json(path)
        query = content.get("bold", {k: v for k, v in content.items() if k not in _OTHER_QUERIES})
        if not isinstance(query, dict):
            raise UsageError(f'{path}: expected a form like {{"bold": {{"session": "1"}}}}.')
        entities = Config.load("bids").entities | Config.load("derivatives").entities
        # Only the names are pybids': its patterns would cut a label at a dot.
        keys = {name: re.search(r"([a-z]+)-\(", e.pattern) for name, e in entities.items()}
        short: dict[str, str] = {name: key[1] for name, key in keys.items() if key}
        if unknown := query.keys() - {*entities, *short.values(), *VARIANT_KEYS}:
            raise UsageError(
                f"{path}: unknown entities {listing(sorted(unknown))}. Use pybids' names, such as "
                "session, task, acquisition, direction, run, space, res, reg and desc."
            )
        self.query = {
            short.get(k) or str(k): value for k, value in query.items() if k not in _FILE_KIND
        }

    def matches(self, file: File) -> bool:
        return all(_accepts(key, self.query[key], file.entities.get(key)) for key in self.query)


def _accepts(key: str, wanted: Any, value: str | None) -> bool:
    if isinstance(wanted, list):
        return any(_accepts(key, item, value) for item in wanted)
    if wanted is None or value is None:
        return wanted is value
    if isinstance(wanted, int) or (key == "run" and str(wanted).isdigit()):
        return value.isdigit() and int(value) == int(wanted)
    return wanted in ("*", value)
