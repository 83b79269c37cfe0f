"""The files of each run in the output folder.

A run's ``_quality.json`` is removed before its tables are written and is written last, with their
sizes and checksums. So it vouches for them, whenever a job was killed.
"""

import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np

from bids_idgcn.bids.names import read_json
from bids_idgcn.bids.sources import Source
from bids_idgcn.connectivity import windows
from bids_idgcn.connectivity.edges import weighted_observed
from bids_idgcn.core.atomic import write_bytes, write_json
from bids_idgcn.core.errors import DataError, OutputError
from bids_idgcn.core.records import Array, Atlas, Run, row_header
from bids_idgcn.derivatives.extractions import Extraction
from bids_idgcn.derivatives.fingerprints import input_digest, made_from, settings_digest
from bids_idgcn.derivatives.matrices import matrix_table, packed_edges
from bids_idgcn.extraction.numbers import write_numbers
from bids_idgcn.extraction.treatment import planned_run

# Raise it when the same inputs and settings come to give other numbers: runs and folds are redone.
METHOD_VERSION = 3

_ENDINGS = {
    "series": ("stat-mean_", "timeseries.tsv"),
    "correlation": ("stat-pearsoncorrelation_", "relmat.tsv"),
    "variability": ("stat-variability_", "relmat.tsv"),
    "coverage": ("stat-coverage_", "bold.tsv"),
    "edges": ("", "edges.npy"),
    "figure": ("", "figure.html"),
    "record": ("", "quality.json"),
}
_MATRICES = ("correlation", "variability")
_READ_ATTEMPTS = 100
_MATRIX = {"Weighted": True, "Directed": False, "ValidDiagonal": False, "StorageFormat": "Full"}
_TABLES: dict[str, tuple[str, dict[str, object]]] = {
    "series": ("Mean signal of {}; a row of n/a is a censored volume", {}),
    "correlation": (
        "Correlation with {}",
        {"RelationshipMeasure": "Pearson correlation", "NonNegative": False, **_MATRIX},
    ),
    "variability": (
        "SD over sliding windows of the correlation with {}",
        {
            "RelationshipMeasure": "Standard deviation of sliding-window Pearson correlation",
            "NonNegative": True,
            "WindowStep": windows.STEP_SECONDS,
            "WindowBand": list(windows.BAND),
            **_MATRIX,
        },
    ),
    "coverage": ("Share of {} that has valid voxels", {}),
}


@dataclass(frozen=True, eq=False)
class Derivatives:
    """One extraction's files in an output folder. Small, so cheap to send to a worker."""

    root: Path
    atlas: Atlas
    label: str

    def path(self, run: Run, kind: str) -> Path:
        statistic, ending = _ENDINGS[kind]
        name = f"{run.name}_atlas-{self.atlas.name}_{statistic}desc-{self.label}_{ending}"
        if kind == "figure":
            return self.root.joinpath(run.visit.participant_id, "figures", name)
        return self.root.joinpath(
            run.visit.participant_id, run.visit.session_id or "", "func", name
        )

    def page(self, participant_id: str) -> Path:
        """A participant's quality page."""
        name = f"{participant_id}_atlas-{self.atlas.name}_desc-{self.label}_quality.html"
        return self.root / participant_id / name

    def figures(self, participant_id: str) -> list[Path]:
        """The parts of a participant's quality page, one for each run."""
        pattern = f"sub-*_atlas-{self.atlas.name}_desc-{self.label}_figure.html"
        return sorted((self.root / participant_id / "figures").glob(pattern))

    def read_visits(self, visits: Sequence[Sequence[Run]]) -> Array:
        """The edges of each visit's runs, averaged by usable time: (2, visits, edges)."""
        edges = np.empty((2, len(visits), len(self.atlas.edges[0])), dtype=np.float32)
        for row, runs in enumerate(visits):
            own = [self.read_edges(run) for run in runs]
            seconds = np.array([run.usable_seconds for run in runs])
            edges[:, row] = weighted_observed(np.array(own), seconds) if own[1:] else own[0]
        return edges

    def read_edges(self, run: Run) -> Array:
        """Correlation and variability, in the order of ``Atlas.edges``: (2, edges) float32."""
        # The record is read last, to vouch for what was read. It is away for a moment while
        # another job writes the same run.
        for _ in range(_READ_ATTEMPTS):
            try:
                edges: Array = np.load(self.path(run, "edges"))
            except (OSError, ValueError, EOFError):
                break
            if record := self.record(run):
                if record.get("Fingerprint") == run.fingerprint:
                    return edges
                break
            time.sleep(0.1)
        raise OutputError(
            f"Another job is replacing the results of {run.name} in {self.root}. Run the same "
            "command again when it has ended, or give each job its own --extraction-label."
        )

    def record(self, run: Run) -> dict[str, Any]:
        """What was stored about a run; nothing if it is unfinished or the record is damaged."""
        try:
            return read_json(self.path(run, "record"))
        except DataError:
            return {}

    def look_up(self, source: Source, extraction: Extraction) -> tuple[Run, bool]:
        """A run with its stored outcome, if current, and whether another input's is stored."""
        run = planned_run(source, extraction.recipe, self.atlas.name)
        atlas = extraction.atlas_digest
        try:
            if source.problem:
                raise DataError(source.problem)
            run = replace(
                run,
                input_digest=input_digest(source),
                settings_digest=settings_digest(source, extraction.recipe, atlas),
            )
        except DataError as error:
            return replace(run, exclusion=str(error), failed=True), False
        record = self.record(run)
        changed = bool(record) and not made_from(record, source, run.input_digest, atlas)
        return self._current(run, record) or run, changed

    def _current(self, run: Run, record: dict[str, Any]) -> Run | None:
        """The stored outcome, if it has ``run``'s fingerprint, this method and whole files."""
        with suppress(KeyError, TypeError, OSError):
            made = record["Fingerprint"], record["MethodVersion"]
            if made == (run.fingerprint, METHOD_VERSION) and self._is_whole(run, record):
                return replace(
                    run,
                    repetition_time=record["RepetitionTime"],
                    usable_seconds=record["UsableSeconds"],
                    mean_fd=record["MeanFramewiseDisplacement"],
                    coverage=record["CoveredRegions"] / len(self.atlas),
                    regressors=tuple(record["Regressors"]),
                    exclusion=record["Exclusion"],
                )
        return None

    def _is_whole(self, run: Run, record: dict[str, Any]) -> bool:
        """Reading every file would be slow, so only one that is newer than the record is read."""
        written = self.path(run, "record").stat().st_mtime_ns
        for kind, size in record["FileSizes"].items():
            status = (path := self.path(run, kind)).stat()
            if status.st_size != size or (
                status.st_mtime_ns >= written
                and crc32(path.read_bytes()) != record["Checksums"][kind]
            ):
                return False
        return True

    def remove(self, run: Run, but: Collection[str] = ()) -> None:
        """Remove the kinds of file that an earlier call wrote, beginning with the record."""
        try:
            for kind in (kind for kind in reversed(_ENDINGS) if kind not in but):
                path = self.path(run, kind)
                path.unlink(missing_ok=True)
                if kind in _TABLES:
                    path.with_suffix(".json").unlink(missing_ok=True)
        except OSError as error:
            raise OutputError(f"Cannot replace {error.filename}: {error.strerror}.") from error

    def write(
        self,
        run: Run,
        tables: Mapping[str, tuple[Array, Mapping[str, object]]],
        figure: str | None,
        details: Mapping[str, object],
    ) -> None:
        """Write each kind of table with its metadata, then the record with its ``details``."""
        names = self.atlas.names
        files = {kind: matrix_table(names, tables[kind][0]) for kind in _MATRICES if kind in tables}
        if files:
            files["edges"] = packed_edges(self.atlas, [tables[kind][0] for kind in _MATRICES])
        if figure:
            files["figure"] = figure.encode()
        # Files that will be replaced stay meanwhile: a job that did the same run may be reading.
        self.remove(run, but=[*tables, *files])
        # Sidecars come first, so that no reader meets a table without one.
        for kind, (_, metadata) in tables.items():
            description, fixed = _TABLES[kind]
            columns = {row_header(names): "The region of this row"} if kind in _MATRICES else {}
            columns |= {name: description.format(name) for name in names}
            described = {name: {"Description": text} for name, text in columns.items()}
            write_json(
                self.path(run, kind).with_suffix(".json"), {**fixed, **metadata, **described}
            )
        for kind, content in files.items():
            write_bytes(self.path(run, kind), content)
        for kind in [kind for kind in tables if kind not in _MATRICES]:
            write_numbers(path := self.path(run, kind), names, tables[kind][0])
            files[kind] = path.read_bytes()
        assert run.processing is not None
        write_json(
            self.path(run, "record"),
            {
                "Exclusion": run.exclusion,
                "RepetitionTime": run.repetition_time,
                "UsableSeconds": run.usable_seconds,
                "MeanFramewiseDisplacement": run.mean_fd,
                "Regressors": run.regressors,
                **details,
                "Processing": asdict(run.processing),
                "Origin": f"{run.visit.source_id} of {run.visit.dataset.title or 'a dataset'}",
                "InputDigest": run.input_digest,
                "SettingsDigest": run.settings_digest,
                "Fingerprint": run.fingerprint,
                "MethodVersion": METHOD_VERSION,
                "FileSizes": {kind: len(content) for kind, content in files.items()},
                "Checksums": {kind: crc32(content) for kind, content in files.items()},
            },
        )
