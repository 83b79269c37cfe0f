"""What an output folder holds, read while other jobs may be writing to it."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from bids_idgcn.bids.names import read_json
from bids_idgcn.core.atomic import write_text
from bids_idgcn.core.errors import DataError
from bids_idgcn.core.holdings import StoredAnalysis, StoredRun
from bids_idgcn.core.records import MISSING, Run
from bids_idgcn.core.tsv import as_text

_RECORD_NAME = re.compile(r"(.+)_atlas-([^_]+)_desc-([^_]+)_quality\.json")
# A file that has just gone, or that is damaged, leaves out its own row and no other.
_UNREADABLE = (OSError, DataError, KeyError, TypeError, ValueError, ZeroDivisionError)
_FAILED = "logs/failed"
_TEXT = dict.fromkeys(("participant_id", "session_id", "label"), str)


def note_failures(root: Path, runs: Sequence[Run]) -> None:
    """Keep the reason of each run that failed, until a later job gets through it."""
    reasons = {run.name: run.exclusion or "" for run in runs if run.failed}
    mended = {run.name for run in runs} - set(reasons)
    for path in root.glob(f"{_FAILED}/*.txt"):
        if path.stem in mended:
            path.unlink(missing_ok=True)
    for name, reason in reasons.items():
        write_text(root / _FAILED / f"{name}.txt", reason)


def finished(root: Path) -> list[Path]:
    """The files that are written last: a run's record or failure, and an analysis's report."""
    patterns = (
        "sub-*/func/sub-*_quality.json",
        "sub-*/ses-*/func/sub-*_quality.json",
        f"{_FAILED}/sub-*.txt",
        "group/*/report.html",
    )
    return sorted(path for pattern in patterns for path in root.glob(pattern))


def stored_runs(paths: Iterable[Path]) -> list[StoredRun]:
    runs = []
    for path in paths:
        with suppress(*_UNREADABLE):
            if path.suffix == ".txt":
                participant, _, name = path.stem.partition("_")
                runs.append(StoredRun(participant, name, path.read_text("utf-8"), failed=True))
            elif match := _RECORD_NAME.fullmatch(path.name):
                runs.append(_run(read_json(path), *match.groups()))
    return runs


def stored_analyses(paths: Iterable[Path]) -> list[StoredAnalysis]:
    """The analysis that has the default label comes first."""
    analyses = []
    for folder in (path.parent for path in paths if path.name == "report.html"):
        with suppress(*_UNREADABLE):
            analyses.append(_analysis(folder))
    return sorted(analyses, key=lambda analysis: analysis.name != "default")


def is_synthetic(root: Path) -> bool:
    with suppress(*_UNREADABLE):
        return read_json(root / "dataset_description.json").get("Synthetic") is True
    return False


def _run(record: dict, name: str, atlas: str, label: str) -> StoredRun:
    participant, _, name = name.partition("_")
    page = f"{participant}/{participant}_atlas-{atlas}_desc-{label}_quality.html"
    covered = record["CoveredRegions"]
    return StoredRun(
        participant_id=participant,
        name=name,
        atlas=atlas,
        extraction=label,
        mean_fd=record["MeanFramewiseDisplacement"],
        usable_seconds=record["UsableSeconds"],
        censored=record["CensoredVolumes"] / record["Volumes"],
        coverage=covered / (covered + len(record["UncoveredRegions"])),
        exclusion=record["Exclusion"],
        page=page if "figure" in record["FileSizes"] else "",
    )


def _analysis(folder: Path) -> StoredAnalysis:
    # A folder that was moved aside keeps its first label in the names of its files.
    table = min(folder.glob("desc-*_predictions.tsv"))
    scores = table.with_name(table.name.replace("_predictions.", "_metrics."))
    predictions = _read(table)
    positive = as_text(read_json(table.with_suffix(".json"))["PositiveClass"])
    about = read_json(scores.with_suffix(".json")) if scores.exists() else {}
    return StoredAnalysis(
        name=folder.name,
        settings=read_json(folder / "analysis.json")["Settings"],
        predictions=predictions.assign(case=predictions["label"] == positive),
        metrics=_read(scores) if about else None,
        scope=about.get("HeadlineScope") or "overall",
        confounded=about.get("Confounded"),
    )


def _read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", dtype=_TEXT, keep_default_na=False, na_values=[MISSING])
