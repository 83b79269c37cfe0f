"""``--bids-filter-file``: pybids entity filters, in the form that fMRIPrep takes."""

from pathlib import Path
from typing import Any

from bids_idgcn.bids.names import VARIANT_KEYS, File, read_json
from bids_idgcn.core.errors import MissingInputError, UsageError, listing

_OTHER_QUERIES = {"fmap", "sbref", "flair", "t2w", "t1w", "roi", "pet", "dwi", "asl", "mask"}
_SHORT_KEYS = {"sub", "ses", "acq", "dir", "rec", "ce"}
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
        if unknown := query.keys() - entities.keys() - VARIANT_KEYS - _SHORT_KEYS:
            raise UsageError(
                f"{path}: unknown entities {listing(sorted(unknown))}. Use pybids' names, such as "
                "session, task, acquisition, direction, run, space, res, reg and desc."
            )
        self.query = {key: value for key, value in query.items() if key not in _FILE_KIND}
        self._entities = [entity for name, entity in entities.items() if name in self.query]

    def matches(self, file: File) -> bool:
        from bids.layout import parse_file_entities

        found = file.entities | parse_file_entities(f"/{file.name}", entities=self._entities)
        return all(_accepts(wanted, found.get(key)) for key, wanted in self.query.items())


def _accepts(wanted: Any, value: Any) -> bool:
    if isinstance(wanted, list):
        return any(_accepts(item, value) for item in wanted)
    if wanted is None or value is None:
        return wanted is value
    if isinstance(wanted, int) or (isinstance(value, int) and str(wanted).isdigit()):
        return str(value).isdigit() and int(value) == int(wanted)
    return wanted in ("*", str(value))
