"""``product.json``: the few lines that brainlife shows beside a finished task."""

from pathlib import Path
from typing import Any

from bids_idgcn.bids.locate import description
from bids_idgcn.bids.names import read_json, subfolders
from bids_idgcn.core.errors import listing
from bids_idgcn.core.settings import Settings

# brainlife keeps this file in its database, and asks that it stay within a few kilobytes.
MOST_WARNINGS = 8
LONGEST_MESSAGE = 500

Message = tuple[str, str]


def product(settings: Settings, warnings: list[str]) -> dict[str, Any]:
    output = settings.output_dir
    messages = _analysis(output) if settings.level == "group" else _extraction(output)
    said = any("synthetic" in text for _, text in messages)
    if description(settings.bids_dir).get("Synthetic") and not said:
        messages.append(("warning", "The data is synthetic: these results say nothing of people."))
    messages += [("warning", text) for text in warnings[:MOST_WARNINGS]]
    if len(warnings) > MOST_WARNINGS:
        messages.append(("warning", f"All {len(warnings)} warnings are in {output / 'logs'}."))
    return _product(messages)


def failure(reason: str) -> dict[str, Any]:
    return _product([("error", reason)])


def _product(messages: list[Message]) -> dict[str, Any]:
    return {"brainlife": [{"type": kind, "msg": text[:LONGEST_MESSAGE]} for kind, text in messages]}


def _extraction(output: Path) -> list[Message]:
    people = [
        name for name in subfolders(output, "sub") if any((output / name).rglob("*_relmat.tsv"))
    ]
    if not people:
        return [("danger", "No run gave usable connectivity.")]
    return [("success", f"Connectivity for {listing(people, 3)}.")]


def _analysis(output: Path) -> list[Message]:
    reports = list(output.glob("group/*/report.html"))
    if not reports:  # One shard alone writes no results.
        return []
    report = max(reports, key=lambda path: path.stat().st_mtime_ns)
    metrics = report.with_name(f"desc-{report.parent.name}_metrics.json")
    summary = read_json(metrics).get("Summary", []) if metrics.exists() else []
    return [("success", f"The report is {report}."), *(("info", text) for text in summary)]
