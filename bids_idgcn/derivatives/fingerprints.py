"""Digests of what a stored run was made from: its input's content, and its settings."""

import hashlib
import json
from collections.abc import Mapping
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

from bids_idgcn.bids.sources import Source
from bids_idgcn.connectivity.recipe import ExtractionRecipe
from bids_idgcn.core.errors import DataError
from bids_idgcn.extraction.treatment import effect

_GZIP_END = 2**16


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def content_digest(path: Path) -> bytes:
    try:
        status = path.stat()
        return _read_digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError as error:
        hint = " Its link is broken: fetch it (datalad get)." if path.is_symlink() else ""
        raise DataError(f"{path}: cannot be read ({error.strerror}).{hint}") from error


@lru_cache(maxsize=2**16)
def _read_digest(path: Path, size: int, *_times: int) -> bytes:
    """A file is read once, for as long as its size and times stay the same."""
    with path.open("rb") as file:
        if path.suffix != ".gz":
            return hashlib.file_digest(file, "sha256").digest()
        file.seek(max(0, size - _GZIP_END))  # A gzip file ends with the checksum of its content.
        return hashlib.sha256(b"%d" % size + file.read()).digest()


def input_digest(source: Source) -> str:
    """Changes with the content of a run's data files, and not with their names or place."""
    return digest([content_digest(path).hex() for path in _with_sidecar(source, source.paths)])


def settings_digest(source: Source, recipe: ExtractionRecipe, atlas_digest: str) -> str:
    """Changes with all else that shapes a run's results, including what its sidecar says."""
    history, before = source.history, source.history.processing
    return digest(
        {
            "Settings": effect(source, recipe),
            "Atlas": atlas_digest,
            "File": source.file.name,
            "Regression": [before.nuisance_regression, before.global_signal_regression],
            "Band": [before.high_pass, before.low_pass],
            "RepetitionTime": history.repetition_time,
            "MeanFramewiseDisplacement": history.mean_fd,
            "RemovedVolumes": [history.removed_volumes, history.gaps],
            "Regressors": history.regressors,
        }
    )


def made_from(record: Mapping[str, Any], source: Source, now: str, atlas_digest: str) -> bool:
    """Whether a stored run came from this input, whose ``input_digest`` is ``now``."""
    if "InputDigest" in record:
        return bool(record["InputDigest"] == now)
    try:
        return record["Fingerprint"] in _joint_digests(record, source, atlas_digest)
    except (KeyError, TypeError, AttributeError):
        return False


def _with_sidecar(source: Source, paths: list[Path]) -> list[Path]:
    sidecar = source.confounds.with_suffix(".json") if source.confounds else None
    return [*paths, sidecar] if sidecar and sidecar.exists() else paths


def _joint_digests(record: Mapping[str, Any], source: Source, atlas_digest: str) -> set[str]:
    """The fingerprints that a record without ``InputDigest`` may hold for this input.

    They cover the settings and the metadata too, as text. Metadata was then read as it is now, as
    the record has it, or not at all.
    """
    settings = ", ".join(f"{name}={value!r}" for name, value in record["Settings"].items())
    names = {uri.rpartition("/")[2] for uri in record["Sources"]}
    paths = _with_sidecar(source, [path for path in source.paths if path.name in names])
    content = b"".join(map(content_digest, paths))
    history, then = source.history, record["Processing"]
    steps = ("nuisance_regression", "global_signal_regression", "high_pass", "low_pass")
    readings = product(
        *({getattr(history.processing, step), then[step], None} for step in steps),
        {history.repetition_time, record["RepetitionTime"], None},
        {history.mean_fd, None},
        {history.removed_volumes, 0},
        {history.regressors, 0},
    )
    metadata = (
        "History(processing=Processing(nuisance_regression={}, global_signal_regression={}, "
        "high_pass={}, low_pass={}, window=60.0, strategy=None), repetition_time={}, mean_fd={}, "
        "removed_volumes={}, regressors={})"
    )
    start = f"1Recipe({settings}){record.get('AtlasDigest', atlas_digest)}"
    texts = (f"{start}{metadata.format(*reading)}{source.file.name}" for reading in readings)
    return {hashlib.sha256(text.encode() + content).hexdigest()[:32] for text in texts}
