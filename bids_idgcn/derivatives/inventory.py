"""What an output folder holds, read while other jobs may be writing to it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from bids_idgcn.bids.names import read_json
from bids_idgcn.core.errors import DataError
from bids_idgcn.core.holdings import StoredAnalysis, StoredRun
from bids_idgcn.core.records import MISSING
from bids_idgcn.core.tsv import as_text

_RECORD_NAME = re.compile(r"(.+)_atlas-([^_]+)_desc-([^_]+)_quality\.json")
# A file that has just gone, or that is damaged, leaves out its own row and no other.
_UNREADABLE = (OSError, DataError, KeyError, TypeError, ValueError, ZeroDivisionError)
_TEXT = dict.fromkeys(("participant_id", "session_id", "label"), str)


def finished(root: Path) -> list[Path]:
    """The files that are written last: a record for each run, and a report for each analysis."""
    patterns = ("sub-*/func/sub-*_quality.json", "sub-*/ses-*/func/sub-*_quality.json")
    return sorted(path for glob in (*patterns, "group/*/report.html") for path in root.glob(glob))


def stored_runs(root: Path, paths: Iterable[Path]) -> list[StoredRun]:
    runs = []
    for path in paths:
        if not (match := _RECORD_NAME.fullmatch(path.name)):
            continue
        name, atlas, label = match.groups()
        participant = path.parts[len(root.parts)]
        page = f"{participant}/{participant}_atlas-{atlas}_desc-{label}_quality.html"
        with suppress(*_UNREADABLE):
            record = read_json(path)
            covered = record["CoveredRegions"]
            run = StoredRun(
                participant_id=participant,
                name=name.removeprefix(participant).strip("_"),
                atlas=atlas,
                extraction=label,
                mean_fd=record["MeanFramewiseDisplacement"],
                usable_seconds=record["UsableSeconds"],
                censored=record["CensoredVolumes"] / record["Volumes"],
                coverage=covered / (covered + len(record["UncoveredRegions"])),
                exclusion=record["Exclusion"],
                page=page if "figure" in record["FileSizes"] else "",
            )
            runs.append(run)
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
