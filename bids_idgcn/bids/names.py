"""BIDS file names, the files of one participant, and sidecar inheritance.

Folders are listed directly, because a pybids index takes seconds for each thousand participants
even when it is told what to ignore. The tests check that both give the same answers.
"""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from bids_idgcn.core.errors import DataError
from bids_idgcn.core.limits import MAX_TABLE_BYTES
from bids_idgcn.core.records import Visit

# Entities that tell versions of one run apart, not one run from another.
VARIANT_KEYS = frozenset(
    {"space", "cohort", "res", "den", "hemi", "echo", "part", "filt", "reg", "desc"}
    | {"atlas", "seg", "stat", "meas", "feature", "hash"}
)
# giga_connectome writes strategies such as "Scrubbing.2+gsr" into its labels.
_NAME = re.compile(r"((?:[a-z]+-[A-Za-z0-9+.-]+_)*)([A-Za-z0-9]+)(\.[A-Za-z0-9.]+)")
_RUN = re.compile(r"sub-.*_(?:desc-preproc_bold\.nii(?:\.gz)?|(?<!confounds_)timeseries\.tsv)")
# Before 1.8.5, C-PAC had one folder for a participant and session.
_FOLDER = re.compile(r"(sub-[A-Za-z0-9+]+)(?:_ses-[A-Za-z0-9+]+)?|(ses-[A-Za-z0-9+]+)")
# What C-PAC then called "template" is FSL's, unless its configuration was changed.
_SPACE_NAMES = {"template": "MNI152NLin6Asym"}


@dataclass(frozen=True, eq=False)
class File:
    """A file with a BIDS name. ``entities`` keeps the short keys, in the name's order."""

    folder: Path
    name: str
    entities: dict[str, str]
    suffix: str
    extension: str

    @cached_property
    def path(self) -> Path:
        return self.folder / self.name

    @cached_property
    def atlas_label(self) -> str:
        """The letters and digits of the atlas in the name; some tools call the entity ``seg``."""
        return re.sub(r"\W", "", self.entities.get("atlas", self.entities.get("seg", "")))

    @property
    def atlas(self) -> str:
        return self.atlas_label.lower()

    def names_atlas(self, name: str) -> bool:
        """Whether an atlas's name is this file's label. Words may follow it, but no number."""
        return bool(re.match(rf"{self.atlas}(?!\d)", name.lower()))

    @property
    def space(self) -> str:
        """The template, with any cohort as in ``MNIInfant+1``; empty if none is named."""
        space = self.entities.get("space", self.entities.get("tpl", ""))
        cohort = self.entities.get("cohort")
        return f"{space}+{cohort}" if cohort else _SPACE_NAMES.get(space, space)

    @cached_property
    def run(self) -> tuple[tuple[str, str], ...]:
        """The entities that name the acquisition."""
        return tuple(item for item in self.entities.items() if item[0] not in VARIANT_KEYS)

    @property
    def variant(self) -> frozenset[tuple[str, str]]:
        """The entities that name the version: its space, resolution, fork ..."""
        return frozenset(self.entities.items()).difference(self.run)


@dataclass(frozen=True, eq=False)
class RunFile:
    """A readable version of a run, and the other files in its folder."""

    visit: Visit
    file: File
    siblings: list[File]

    def beside(self, *endings: str, **wanted: tuple[str | None, ...]) -> Path | None:
        """The sibling that belongs to exactly this run and agrees best on space, resolution ...

        ``endings`` are suffixes with their extension. ``wanted`` gives the values that some of the
        sibling's entities may have.
        """
        own = {key: value for key, value in self.file.entities.items() if key not in wanted}
        found = {
            other.path: (len(own.keys() & other.entities), -len(other.entities))
            for other in self.siblings
            if other.suffix + other.extension in endings
            and other.run == self.file.run
            and all(other.entities.get(key) in values for key, values in wanted.items())
            and all(other.entities.get(key, value) == value for key, value in own.items())
        }
        return max(found, key=found.__getitem__, default=None)


def parse(folder: Path, name: str) -> File | None:
    """Split a BIDS file name, or return None for any other name."""
    match = _NAME.fullmatch(name)
    if match is None:
        return None
    pairs = (pair.partition("-") for pair in match[1].split("_")[:-1])
    return File(folder, name, {key: value for key, _, value in pairs}, match[2], match[3])


def without_hash(column: str) -> str:
    """The multiverse layouts of NiBabies and XCP-D end each column's name with a hash."""
    return column.partition("_hash-")[0]


def names_in(folder: Path) -> list[str]:
    """The sorted names in a folder; none if there is no such folder."""
    try:
        return sorted(os.listdir(folder))  # noqa: PTH208 - Path.iterdir is several times slower
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise DataError(f"Cannot list {folder}: {error.strerror}.") from error


def files_in(folder: Path) -> list[File]:
    return [file for name in names_in(folder) if (file := parse(folder, name))]


def subfolders(folder: Path, key: str) -> list[str]:
    """The names of the ``sub-`` or ``ses-`` folders, which leaves out ``sub-01.html``."""
    matches = (_FOLDER.fullmatch(name) for name in names_in(folder) if name.startswith(key))
    return list(dict.fromkeys(match[1] or match[2] for match in matches if match))


def misnamed(participant: Path) -> list[Path]:
    """Folders and runs that are passed over because their names break the rules of BIDS."""
    if not _FOLDER.fullmatch(participant.name):
        return [participant] * participant.is_dir()
    visits = [name for name in names_in(participant) if name.startswith("ses-")]
    found = [participant / name for name in visits if not _FOLDER.fullmatch(name)]
    for func in (participant / visit / "func" for visit in ["", *subfolders(participant, "ses")]):
        runs = filter(_RUN.fullmatch, names_in(func))
        found += [func / name for name in runs if not _NAME.fullmatch(name)]
    return found


def functional_folders(participant: Path) -> Iterator[list[File]]:
    """Yield the files of each ``func`` folder of a participant, and of its ``task-`` folders."""
    visits = [participant / name for name in ["", *subfolders(participant, "ses")]]
    if not participant.exists():
        visits = sorted(participant.parent.glob(f"{participant.name}_ses-*"))
    for func in (visit / "func" for visit in visits):
        names = names_in(func)
        files = [file for name in names if (file := parse(func, name))]
        tasks = (files_in(func / name) for name in names if name.startswith("task-"))
        yield from filter(None, [files, *tasks])


def read_text(path: Path) -> str:
    """Read a table or a sidecar."""
    try:
        if (size := path.stat().st_size) > MAX_TABLE_BYTES:
            raise DataError(
                f"{path}: {size >> 20} MB is above the limit of {MAX_TABLE_BYTES >> 20} MB."
            )
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise DataError(f"{path}: not UTF-8 text. Save it as UTF-8, as BIDS requires.") from error
    except OSError as error:
        raise DataError(f"{path}: cannot be read ({error.strerror}).") from error


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise DataError(f"{path}: not valid JSON ({error}).") from error
    if not isinstance(content, dict):
        raise DataError(f"{path}: expected a JSON object, in braces.")
    return content


class Sidecars:
    """The metadata of a dataset's files, by the BIDS inheritance principle."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._top = [file for file in files_in(root) if file.extension == ".json"]

    def inherited(self, file: File, siblings: list[File]) -> dict[str, Any]:
        """The metadata of a file that lies among ``siblings``."""
        parts = file.folder.relative_to(self._root).parts
        between = [self._root.joinpath(*parts[:depth]) for depth in range(1, len(parts))]
        merged: dict[str, Any] = {}
        for level in [self._top, *map(files_in, between), siblings]:
            applying = [
                other
                for other in level
                if other.extension == ".json"
                and other.suffix == file.suffix
                and other.entities.items() <= file.entities.items()
            ]
            for sidecar in sorted(applying, key=lambda other: len(other.entities)):
                merged |= read_json(sidecar.path)
        return merged
