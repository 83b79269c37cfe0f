"""The page that lists an output folder's analyses, and the quality of every run."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bids_idgcn.core.holdings import Pairing, StoredAnalysis, StoredRun
from bids_idgcn.core.options import flag
from bids_idgcn.core.results import HIGH_MOTION
from bids_idgcn.report import lookup
from bids_idgcn.report.blocks import Block, Column, Paragraph, Section, Table, estimated
from bids_idgcn.report.rendering import render
from bids_idgcn.report.text.wording import Estimate, count, number

_MARK = b'<meta name="generator" content="bids-idgcn">'
_SHOWN_RUNS = 1000
_BY_DIGEST = {"model": "the model", "start_from": "adapted from the model"}
_SCORES = {
    "auc": ("AUC", ".3f"),
    "balanced_accuracy": ("Balanced accuracy", ".1%"),
    "matched_auc": ("Matched AUC", ".3f"),
}


def is_index_page(path: Path) -> bool:
    with path.open("rb") as file:
        return _MARK in file.read(1000)


def index_page(
    runs: Sequence[StoredRun],
    analyses: Sequence[StoredAnalysis],
    pairings: Sequence[Pairing],
    *,
    synthetic: bool,
) -> str:
    sections = [
        Section("analyses", "Analyses", _analyses(analyses, pairings)),
        Section("quality", "Quality", _quality(pd.DataFrame(runs, columns=StoredRun._fields))),
    ]
    notice = "This folder holds synthetic data, which say nothing about real people."
    return render("index.html", sections=sections, synthetic=notice if synthetic else "")


def _analyses(analyses: Sequence[StoredAnalysis], pairings: Sequence[Pairing]) -> list[Block]:
    if not analyses:
        return [Paragraph("None yet. The group level adds them here.")]
    verdicts = {True: "yes", False: "no", None: None}
    columns = [
        Column(
            "Report",
            [analysis.name for analysis in analyses],
            details=["applied" if "in_training" in a.predictions else "trained" for a in analyses],
            links=[f"group/{analysis.name}/report.html" for analysis in analyses],
        ),
        Column("People predicted", [lookup.people(a.predictions) for a in analyses], ",.0f"),
    ]
    tables = [lookup.Scores(analysis.metrics, analysis.scope) for analysis in analyses]
    for metric, (title, spec) in _SCORES.items():
        scores = [own.whole(metric) for own in tables]
        if any(score.known for score in scores):
            columns.append(estimated(title, scores, spec))
    columns.append(Column("Confounded", [verdicts[a.confounded] for a in analyses]))
    if len(analyses) > 1:
        columns.append(Column("Settings", [_changes(a, analyses[0]) for a in analyses]))
    caption = "ID-GCN's scores, with 95% confidence intervals."
    table = Table("analysis-table", "Side by side", caption, columns, sortable=len(analyses) > 10)
    return [table, _paired(pairings)] if len(analyses) > 1 else [table]


def _changes(analysis: StoredAnalysis, first: StoredAnalysis) -> str:
    if analysis is first:
        return "The others are described against this one."

    changes = [
        _setting(name, value)
        for name, value in analysis.settings.items()
        if (value or None) != (first.settings.get(name) or None)
    ]
    return "; ".join(changes) or "The same options."


def _setting(name: str, value: object) -> str:
    """Options are lower case in the record, which knows a model by its digest."""
    words = _BY_DIGEST.get(name, flag(name) if name.islower() else name.lower())
    if value in (None, []):
        return f"no {words}"
    return f"{words} {' '.join(map(str, value)) if isinstance(value, list) else value}"


def _paired(pairings: Sequence[Pairing]) -> Block:
    if not pairings:
        return Paragraph(
            "No two of these held out the same people in the same folds, so there is no paired "
            "difference. Analyses that are given one --folds-file have one."
        )
    names, against, people, *_, p = zip(*pairings, strict=True)
    gaps = [Estimate(pair.difference, pair.ci_low, pair.ci_high) for pair in pairings]
    return Table(
        "pairings",
        "Paired differences",
        "Each analysis minus the first one above it that put the people whom they share in the "
        "same folds. Only those people count, and the difference is a mean over folds. An "
        "interval that holds 0 means that the change of settings made no clear difference.",
        [
            Column("Analysis", names),
            Column("Against", against),
            Column("Shared people", people, ",.0f"),
            estimated("Difference in AUC", gaps, "+.3f"),
            Column("p", p, "p"),
        ],
    )


def _quality(runs: pd.DataFrame) -> list[Block]:
    if runs.empty:
        return [Paragraph("No run has been extracted yet.")]
    visit, stored = ["participant_id", "name"], runs[~runs["failed"]]
    distinct = stored.drop_duplicates(visit)
    excluded = stored.dropna(subset="exclusion").drop_duplicates(visit)
    opening = (
        f"{count(len(distinct), 'run')} of {count(lookup.people(stored), 'participant')}, "
        f"{len(excluded):,} excluded for quality."
    )
    if failed := runs["failed"].sum():
        opening += f" {count(failed, 'run')} failed, and {'is' if failed == 1 else 'are'} on top."
    if len(motion := distinct["mean_fd"].dropna()):
        opening += (
            f" The median run moved {number(motion.median())} mm from volume to volume, and "
            f"{(motion > HIGH_MOTION).sum():,} moved more than {HIGH_MOTION} mm."
        )
    reasons = runs["failed"].map({True: "Failed: ", False: ""}) + runs["exclusion"].fillna("no")
    columns = [
        Column("Participant", runs["participant_id"], details=runs["name"], links=runs["page"]),
        Column("Mean displacement (mm)", runs["mean_fd"], ".3f"),
        Column("Usable time (s)", runs["usable_seconds"], ".0f"),
        Column("Censored", runs["censored"], ".0%"),
        Column("Coverage", runs["coverage"], ".0%"),
        Column("Excluded", reasons),
    ]
    if len(stored) > len(distinct):
        columns.insert(1, Column("Atlas", runs["atlas"], details=runs["extraction"]))
    caption = (
        "Coverage is the share of regions that have a signal. An analysis may leave out more "
        "people, and its report says whom. "
    )
    if runs["page"].any():
        caption += "A participant's name leads to their quality page."
    elif len(stored):
        caption += "These runs came as series, so they have no quality pages."
    search = "Participant, session or reason"
    return [
        Paragraph(opening, warning=bool(failed)),
        Table("runs", "Every run", caption, columns, search=search, shown=_SHOWN_RUNS),
    ]
