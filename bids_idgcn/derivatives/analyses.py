"""The folder of one group analysis: what it was made from, and its finished tasks."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from bids_idgcn.bids.names import read_json
from bids_idgcn.core.atomic import atomic, remove, write_json
from bids_idgcn.core.errors import OutputError, UsageError, listing
from bids_idgcn.core.options import flag
from bids_idgcn.core.records import Array

RECORD = "analysis.json"
_RESULTS = (
    "report.html",
    "desc-*_*.tsv",
    "desc-*_*.json",
    "atlas-*_*.tsv",
    "atlas-*_*.json",
    "model",
    "methods",
    "figures",
)
# These only add tasks, so the finished ones stay valid.
_ADDITIVE = ("compare", "permutations")


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class AnalysisFolder:
    """``group/<label>``. Its record has ``Settings``, and ``Phenotypes`` and ``Data`` by visit."""

    path: Path
    overwrite: bool

    def check(self, record: Mapping[str, Any]) -> bool:
        """Whether the folder holds nothing else, judged on the parts that ``record`` has so far."""
        differences = self._differences(record)
        if differences and not self.overwrite:
            raise UsageError(
                f"{self.path} holds another analysis: {'; '.join(differences)}. Choose another "
                "--analysis-label, or pass --overwrite to replace it."
            )
        return not differences

    def claim(self, record: Mapping[str, Any]) -> "TaskStore":
        """Freeze the cohort and settings, so that every shard and rerun works on the same."""
        settings = {k: v for k, v in record["Settings"].items() if k not in _ADDITIVE}
        work = self.path / "work" / digest({**record, "Settings": settings})
        if not self.check(record) or self._of_another_method(record):
            stale = [path for pattern in (*_RESULTS, "work/*") for path in self.path.glob(pattern)]
            for path in stale:
                if path != work:
                    remove(path)
        write_json(self.path / RECORD, record)
        return TaskStore(work)

    def confirm(self, record: Mapping[str, Any]) -> None:
        """Stop if another job has claimed the folder since, so as not to write over its results."""
        if differences := self._differences(record):
            raise OutputError(
                f"Another job has taken {self.path} for another analysis meanwhile: "
                f"{'; '.join(differences)}. Give each job its own --analysis-label."
            )

    def _of_another_method(self, record: Mapping[str, Any]) -> bool:
        """Such results are made again without being asked for, and must not pass for the new."""
        path = self.path / RECORD
        return path.exists() and read_json(path).get("MethodVersion") != record["MethodVersion"]

    def _differences(self, record: Mapping[str, Any]) -> list[str]:
        record = json.loads(json.dumps(record))
        try:
            stored = json.loads((self.path / RECORD).read_bytes())
            return [
                *_setting_changes(stored["Settings"], record["Settings"]),
                *_visit_changes(stored, record),
            ]
        except (FileNotFoundError, NotADirectoryError):
            found = any(any(self.path.glob(pattern)) for pattern in _RESULTS)
            return [f"its {RECORD} is missing"] * found
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return [f"its {RECORD} cannot be read"]


def _setting_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    def shown(value: Any) -> str:
        text = " ".join(map(str, value)) if isinstance(value, list) else value
        return "not given" if text in (None, "") else str(text)

    # Options are lower case. What else defines an analysis is capitalised.
    return [
        f"{name.lower() if name[0].isupper() else flag(name)} was {shown(old.get(name))} and is "
        f"now {shown(value)}"
        for name, value in new.items()
        if old.get(name) != value
    ]


def _visit_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    before, now = old["Phenotypes"], new["Phenotypes"]
    changes = {"added": now.keys() - before.keys(), "removed": before.keys() - now.keys()}
    for part, what in (
        ("Phenotypes", "with other phenotypes or folds"),
        ("Data", "with other data"),
    ):
        changes[what] = {k for k, v in new.get(part, {}).items() if old[part].get(k, v) != v}
    return [
        f"{len(visits)} participant{'s' * (len(visits) > 1)} {what} ({listing(sorted(visits), 3)})"
        for what, visits in changes.items()
        if visits
    ]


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
