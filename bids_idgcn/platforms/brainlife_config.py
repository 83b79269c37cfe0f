"""brainlife's ``config.json``: input files with their metadata, and the app's options."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bids_idgcn.bids.names import read_json
from bids_idgcn.core.errors import DataError, MissingInputError, UsageError, listing
from bids_idgcn.core.options import Option, flag, name_or_path
from bids_idgcn.core.settings import LEVELS
from bids_idgcn.platforms.declarations import options

FILE_KEYS = ("bold", "mask", "regressors", "connectivity")


@dataclass(frozen=True)
class Input:
    """A file or folder, and what brainlife knows about it."""

    path: Path
    meta: dict[str, Any]
    tags: tuple[str, ...]


@dataclass(frozen=True)
class Config:
    """One task. ``inputs`` has each of ``FILE_KEYS``; ``options`` are command-line arguments."""

    level: str
    inputs: dict[str, list[Input]]
    options: list[str]
    space: str | None
    extraction_label: str | None


def read_config(path: Path) -> Config:
    if not path.is_file():
        raise MissingInputError(
            f"There is no {path.absolute()}. brainlife writes it; docs/examples has samples."
        )
    content = read_json(path)
    # brainlife sends a field that was left blank as null or as an empty string.
    given = {key: value for key, value in content.items() if value not in (None, "", [])}
    records = _records(path, given.get("_inputs", []))
    declared = options()
    known = {"analysis_level", *FILE_KEYS, *declared}
    known.update(key for record in records for key in record["keys"])
    if unknown := [key for key in given if key not in known and not key.startswith("_")]:
        raise UsageError(
            f"{path}: unknown keys: {listing(unknown)}. Name each option as on the command line, "
            "with underscores, such as fd_thresh."
        )
    if (level := given.get("analysis_level")) not in LEVELS:
        raise UsageError(f"{path}: analysis_level must be {' or '.join(LEVELS)}, not {level!r}.")
    return Config(
        level,
        {key: _inputs(path, key, given.get(key, []), records) for key in FILE_KEYS},
        [
            argument
            for name, value in given.items()
            if name in declared
            for argument in _arguments(path, name, value, declared[name])
        ],
        given.get("space"),
        given.get("extraction_label"),
    )


def _records(path: Path, records: Any) -> list[dict[str, Any]]:
    if not isinstance(records, list) or not all(
        isinstance(record, dict)
        and isinstance(record.get("keys"), list)
        and isinstance(record.get("meta", {}), dict)
        for record in records
    ):
        raise DataError(f'{path}: _inputs must be a list of objects with "keys" and "meta".')
    return records


def _inputs(path: Path, key: str, value: Any, records: list[dict[str, Any]]) -> list[Input]:
    """The n-th path under ``key`` belongs to the n-th record that lists ``key``."""
    paths = [Path(str(item)) for item in (value if isinstance(value, list) else [value])]
    own = [record for record in records if key in record["keys"]] or [{}] * len(paths)
    if paths and len(own) != len(paths):
        raise DataError(
            f"{path}: {key} has {len(paths)} paths, but _inputs describes {len(own)}. "
            "They must correspond one to one."
        )
    if missing := [item for item in paths if not item.exists()]:
        raise MissingInputError(f"{path}: {key} names what does not exist: {listing(missing, 4)}.")
    return [
        Input(item, record.get("meta", {}), tuple(map(str, record.get("tags") or ())))
        for item, record in zip(paths, own, strict=False)
    ]


def _arguments(path: Path, name: str, value: Any, declared: Option) -> list[str]:
    if declared.parse is bool:
        if not isinstance(value, bool):
            raise UsageError(f"{path}: {name} must be true or false, not {value!r}.")
        return [flag(name)] if value else []
    if isinstance(value, list) and not declared.many:
        raise UsageError(f"{path}: {name} takes one value, not {len(value)}.")
    if declared.many and isinstance(value, str):  # brainlife's forms have no lists.
        is_path = declared.parse is name_or_path and os.path.lexists(value)
        value = [value] if is_path else _words(path, name, value)
    # With "=", a value that starts with a hyphen stays a value.
    return [f"{flag(name)}={item}" for item in (value if isinstance(value, list) else [value])]


def _words(path: Path, name: str, text: str) -> list[str]:
    """Split as a shell does, except that an apostrophe inside a word is no quotation mark."""
    try:
        words = shlex.split(re.sub(r"(?<=\w)'(?=\w)", "\0", text))
    except ValueError as error:
        raise UsageError(
            f"{path}: {name} is {text!r}: {error}. Put double quotation marks around that value."
        ) from error
    return [word.replace("\0", "'") for word in words]
