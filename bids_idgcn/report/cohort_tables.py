"""Tables of who was included, who was not, and what the model predicted for whom."""

from collections import Counter

import pandas as pd

from bids_idgcn.core.results import Results
from bids_idgcn.report import lookup
from bids_idgcn.report.blocks import MOST_ROWS, Cell, Table, figures, numeric, shown_of, words
from bids_idgcn.report.lookup import flag
from bids_idgcn.report.wording import interval, text

UNLABELLED = "No label"
_STAGES = {
    "failed": "Could not be read",
    "quality": "Poor quality",
    "no-data": "No data",
    "no-label": "No label",
    "duplicate": "Duplicate scan",
    "in-training": "In the training set",
}
_EXPLAINED_SAMPLES = 10
_EXPLAINED_EDGES = 10


def groups(results: Results) -> pd.Series:
    """Each sample's class name, missing where it has no label."""
    return results.samples["label"].map(dict(enumerate(results.classes)))


def inclusion(results: Results) -> Table:
    """Participants by site and class. A person counts once in each cell that they belong to."""
    included = results.samples.assign(label=groups(results))
    excluded = results.exclusions.reindex(columns=["participant_id", "site", "label"])
    excluded = excluded[~excluded["participant_id"].isin(included["participant_id"])]
    titles, tallies = [], []
    for heading, rows in (("Included", included), ("Excluded", excluded)):
        for name in (*results.classes[::-1], None):
            members = rows[rows["label"].isna() if name is None else rows["label"] == name]
            if not members.empty or (name and rows["label"].notna().any()):
                titles.append(f"{heading}: {name or UNLABELLED.lower()}")
                pairs = set(zip(members["participant_id"], members["site"].map(text), strict=True))
                tallies.append((Counter(site for _, site in pairs), lookup.people(members)))
    sites = sorted({site for tally, _ in tallies for site in tally})
    return Table(
        "inclusion",
        "By site and group",
        "Excluded means that none of a person's visits was used.",
        words("Site") + figures(*titles),
        [[Cell(site), *(numeric(tally[site], ",.0f") for tally, _ in tallies)] for site in sites],
        total=[Cell("All sites"), *(numeric(total, ",.0f") for _, total in tallies)]
        if len(sites) > 1
        else (),
    )


def characteristics(results: Results) -> Table | None:
    """The median and quartiles of each confound, by group."""
    names = {
        "age": ("Age", ".1f"),
        "mean_fd": ("Mean displacement (mm)", ".2f"),
        "usable_seconds": ("Usable scan time (s)", ".0f"),
    }
    samples, group = results.samples, groups(results)
    shown = [column for column in names if column in samples and samples[column].notna().any()]
    if not shown or group.nunique() < 2:
        return None
    rows = []
    for name in results.classes[::-1]:
        cells = [Cell(name)]
        for column in shown:
            values = pd.to_numeric(samples.loc[group == name, column], errors="coerce")
            low, median, high = values.quantile([0.25, 0.5, 0.75])
            spec = names[column][1]
            cells.append(numeric(median, spec)._replace(detail=interval(low, high, spec)))
        rows.append(cells)
    return Table(
        "characteristics",
        "How the groups compare",
        "The median over included visits, and the lower to upper quartile.",
        words("Group") + figures(*(names[column][0] for column in shown)),
        rows,
    )


def exclusions(results: Results) -> Table | None:
    rows = lookup.present(results.exclusions)
    if rows is None:
        return None
    shown = rows.sort_values("stage", key=lambda stage: stage == "no-label", kind="stable")
    shown = shown.head(MOST_ROWS)
    return Table(
        "exclusions",
        "Runs and visits set aside",
        "A visit is still included if another of "
        "its runs was usable, or if it was only kept out of some training or scoring."
        + shown_of(len(rows)),
        words("Participant", "Site", "Group", "Stage", "Reason", "Included"),
        [
            [
                Cell(_visit(row)),
                Cell(text(row["site"])),
                Cell(text(row["label"])),
                Cell(_STAGES.get(row["stage"], text(row["stage"]))),
                Cell(text(row["reason"]), detail="" if pd.isna(row["run"]) else str(row["run"])),
                _yes_or_no(included),
            ]
            for row, included in zip(shown.to_dict("records"), flag(shown, "included"), strict=True)
        ],
        sortable=len(rows) > 1,
    )


def predictions(results: Results) -> Table | None:
    """The final model's predictions."""
    rows = lookup.new_predictions(results)
    if rows.empty:
        return None
    rows = rows.assign(site_seen=flag(rows, "site_seen"), in_training=flag(rows, "in_training"))
    # The smaller set comes first, so that cutting the table short hides neither.
    new_first = bool(rows["in_training"].mean() > 0.5)
    shown = rows.sort_values("in_training", ascending=new_first, kind="stable").head(MOST_ROWS)
    order = f" The training set comes {'last' if new_first else 'first'}."
    labels = ["Label"] if rows["label"].notna().any() else []
    flags = {"site_seen": "Site seen", "in_training": "In training set"} if results.applied else {}
    return Table(
        "predictions",
        "Predictions",
        "One row for each visit."
        + (order if rows["in_training"].nunique() > 1 else "")
        + shown_of(len(rows)),
        words("Participant", "Site")
        + figures(f"Probability of {results.classes.positive}")
        + words("Prediction", *labels, *flags.values()),
        [
            [
                Cell(_visit(row)),
                Cell(text(row["site"])),
                numeric(row["probability"]),
                Cell(text(row["prediction"])),
                *(Cell(text(row["label"])) for _ in labels),
                *(_yes_or_no(row[column]) for column in flags),
            ]
            for row in shown.to_dict("records")
        ],
        sortable=len(rows) > 1,
    )


def explanations(results: Results) -> Table | None:
    """The edges behind each prediction, when there are few enough people to read them."""
    rows = lookup.present(results.explanations)
    if rows is None or not results.applied or len(results.samples) > _EXPLAINED_SAMPLES:
        return None
    negative, positive = results.classes
    return Table(
        "explanations",
        "Edges behind the predictions",
        "The edges that moved each prediction most, compared with the training set's mean. A "
        f"positive contribution to the log-odds points to {positive}, a negative one to "
        f"{negative}. They describe the model, not what causes a condition.",
        words("Participant", "Region A", "Region B") + figures("Contribution"),
        [
            [
                Cell(_visit(row)),
                Cell(text(row["region_a"])),
                Cell(text(row["region_b"])),
                numeric(row["contribution"], "+.3f"),
            ]
            for row in rows[rows["rank"] <= _EXPLAINED_EDGES].to_dict("records")
        ],
    )


def _visit(row: dict) -> str:
    return " ".join(str(row[key]) for key in ("participant_id", "session_id") if pd.notna(row[key]))


def _yes_or_no(value: bool) -> Cell:
    return Cell("yes" if value else "no")
