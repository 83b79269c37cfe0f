"""The folder of one group analysis, whose results stay until their replacement is whole."""

import json
import logging
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from bids_idgcn.core.atomic import atomic, remove, write_json
from bids_idgcn.core.errors import OutputError, UsageError
from bids_idgcn.core.records import Array
from bids_idgcn.derivatives.analysis_records import (
    RECORD,
    Record,
    differences,
    is_applied,
    is_outdated,
    work_name,
)

logger = logging.getLogger(__name__)

REPORT = "report.html"
_CLAIM = f"work/{RECORD}"
_SIGNS_OF_RESULTS = (REPORT, "desc-*_predictions.tsv", "model/model.json")
_WORK_FOLDERS = tuple(f"{parent}/{'[0-9a-f]' * 16}" for parent in ("work", "people"))


@dataclass(frozen=True)
class AnalysisFolder:
    """``group/<label>``.

    Its record describes the results that are there. Until a training run has replaced them, its
    own record lies in ``work/``, as a claim that its shards share.
    """

    path: Path
    overwrite: bool
    # A record that another job wrote meanwhile need not list these.
    _written: set[str] = field(default_factory=set)

    def check(self, record: Record) -> None:
        """Refuse a folder that holds another analysis, unless ``record`` has claimed it already."""
        published, claim = self._published(), self._read(_CLAIM)
        if self.overwrite or published is None or (claim and not differences(claim, record)):
            return
        if found := differences(published, record):
            raise UsageError(
                f"{self.path} holds another analysis: {'; '.join(found)}. Choose another "
                "--analysis-label, or pass --overwrite to replace it."
            )

    def claim(self, record: Record) -> "TaskStore":
        """Freeze the cohort and settings, so that every shard and rerun works on the same."""
        self.check(record)
        if self._published() is None:
            write_json(self.path / RECORD, {**record, "Files": []})
        write_json(self.path / _CLAIM, {**record, "Files": []})
        return TaskStore(self.work(record))

    def confirm(self, record: Record) -> None:
        """Stop if another job has taken the folder since, so as not to write over its results."""
        if is_applied(record):
            self.check({**record, "Phenotypes": {}, "Data": {}})
        elif found := differences(self._read(_CLAIM) or self._published() or record, record):
            raise OutputError(
                f"Another job has taken {self.path} for another analysis meanwhile: "
                f"{'; '.join(found)}. Give each job its own --analysis-label."
            )

    def work(self, record: Record) -> Path:
        """Where the jobs of this analysis leave what they have finished."""
        return self.path / ("people" if is_applied(record) else "work") / work_name(record)

    def is_outdated(self, record: Record) -> bool:
        """Whether the folder will be moved aside when ``record``'s results are whole."""
        published = self._published()
        return published is not None and is_outdated(published, record)

    @contextmanager
    def replacing(self, record: Record) -> Iterator[Path]:
        """Yield an empty folder, whose files become the results when the block ends."""
        partial = self.path.resolve().with_name(f".partial-{uuid.uuid4().hex}")
        try:
            yield partial / "results"
            self.confirm(record)
            self._move_aside(record)
            self._take(partial / "results", record)
        except OSError as error:
            raise OutputError(
                f"Cannot write {self.path}: {error.strerror or error}. Check the folder's "
                "permissions and free space, then run the same command again."
            ) from error
        finally:
            remove(partial)

    def _move_aside(self, record: Record) -> None:
        """Keep results whose files we cannot tell from the user's, under the time they were made.

        Jobs that try this at once choose one name, so that only the first of them can succeed.
        """
        folder = self.path.resolve()
        try:
            made = (folder / RECORD if (folder / RECORD).exists() else folder).stat().st_mtime
            if not self.is_outdated(record):
                return
            stamp = time.strftime("%Y%m%dT%H%M%S", time.gmtime(made))
            aside = folder.rename(folder.with_name(f"{folder.name}_{stamp}"))
        except OSError:
            if self.is_outdated(record):
                raise
            return
        logger.warning("%s held an earlier analysis, which is now in %s.", self.path, aside)
        (aside / _CLAIM).unlink(missing_ok=True)
        work = self.work(record).relative_to(self.path)
        (folder / work).parent.mkdir(parents=True, exist_ok=True)
        if (aside / work).exists():
            (aside / work).rename(folder / work)

    def _take(self, results: Path, record: Record) -> None:
        """At every step the record lists all files that are ours, and a report means whole."""
        names = [p.relative_to(results).as_posix() for p in results.rglob("*") if p.is_file()]
        listed = {*(self._read(RECORD) or {}).get("Files", ()), *self._written}
        for name in sorted(listed.difference(names) | {REPORT}, key=lambda name: name != REPORT):
            if ".." not in Path(name).parts and not Path(name).is_absolute():
                (self.path / name).unlink(missing_ok=True)
        if not is_applied(record):  # There, an unlisted file may be another job's.
            for path in (self.path / name for name in set(names) - listed):
                if path.exists():
                    kept = path.rename(f"{path}.{uuid.uuid4().hex[:6]}")
                    logger.warning("%s was not written by this app, and is now %s.", path, kept)
        write_json(self.path / RECORD, {**record, "Files": sorted(names)})
        self._written.update(names)
        for name in sorted(names, key=lambda name: name == REPORT):
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (results / name).replace(self.path / name)
        remove(self.path / _CLAIM)
        for work in [path for pattern in _WORK_FOLDERS for path in self.path.glob(pattern)]:
            if work != self.work(record):
                remove(work)

    def _published(self) -> Record | None:
        """None for a folder without results, and an empty record for results without one."""
        if (stored := self._read(RECORD)) is not None:
            return stored
        found = any(any(self.path.glob(pattern)) for pattern in _SIGNS_OF_RESULTS)
        return (self._read(RECORD) or {}) if found else None  # Another job may just have finished.

    def _read(self, name: str) -> Record | None:
        try:
            return dict(json.loads((self.path / name).read_bytes()))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValueError, TypeError):
            return {}


@dataclass(frozen=True)
class TaskStore:
    """One file for each finished task, in a folder named for the cohort and settings."""

    path: Path

    def save(self, name: str, arrays: Mapping[str, Any]) -> None:
        with atomic(self.path / f"{name}.npz") as partial:
            np.savez(partial, **arrays)

    def load(self, name: str) -> dict[str, Array]:
        with (self.path / f"{name}.npz").open("rb") as file, np.load(file) as arrays:
            return dict(arrays)

    def has(self, name: str) -> bool:
        """A file that a power cut left damaged fails its checksum, and counts as missing."""
        try:
            return bool(self.load(name))
        except (OSError, ValueError, EOFError, BadZipFile):
            return False
