"""Tables of who was included, who was not, and what the model predicted for whom."""

import pandas as pd

from bids_idgcn.core.results import Results
from bids_idgcn.report import lookup
from bids_idgcn.report.blocks import Column, Table, estimated
from bids_idgcn.report.lookup import flag
from bids_idgcn.report.text.wording import Estimate, text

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
    sites = sorted({*included["site"].map(text), *excluded["site"].map(text)})
    total = len(sites) > 1
    columns = [Column("Site", sites + ["All sites"] * total)]
    for heading, rows in (("Included", included), ("Excluded", excluded)):
        for name in (*results.classes[::-1], None):
            members = rows[rows["label"].isna() if name is None else rows["label"] == name]
            if not members.empty or (name and rows["label"].notna().any()):
                tally = members.groupby(members["site"].map(text))["participant_id"].nunique()
                counts = [tally.get(site, 0) for site in sites] + [lookup.people(members)] * total
                columns.append(Column(f"{heading}: {name or UNLABELLED.lower()}", counts, ",.0f"))
    caption = "Excluded means that none of a person's visits was used."
    return Table("inclusion", "By site and group", caption, columns, total=total)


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
    columns = [Column("Group", results.classes[::-1])]
    for column in shown:
        values = (samples.loc[group == name, column].astype(float) for name in columns[0].values)
        quartiles = [Estimate(*own.quantile([0.5, 0.25, 0.75])) for own in values]
        columns.append(estimated(names[column][0], quartiles, names[column][1]))
    caption = "The median over included visits, and the lower to upper quartile."
    return Table("characteristics", "How the groups compare", caption, columns)


def exclusions(results: Results) -> Table:
    rows = results.exclusions.sort_values("stage", key=lambda s: s == "no-label", kind="stable")
    return Table(
        "exclusions",
        "Runs and visits set aside",
        "A visit is still included if another of its runs was usable, or if it was only kept out "
        "of some training or scoring.",
        [
            Column("Participant", visit_names(rows)),
            Column("Site", rows["site"]),
            Column("Group", rows["label"]),
            Column("Stage", rows["stage"].replace(_STAGES)),
            Column("Reason", rows["reason"], details=rows["run"].fillna("")),
            Column("Included", _yes_or_no(rows, "included")),
        ],
        sortable=True,
    )


def predictions(results: Results) -> Table | None:
    """The final model's predictions."""
    rows = lookup.new_predictions(results)
    if rows.empty:
        return None
    # The smaller set comes first, so that cutting the table short hides neither.
    trained = flag(rows, "in_training")
    rows = rows.loc[trained.sort_values(ascending=trained.mean() > 0.5, kind="stable").index]
    columns = [
        Column("Participant", visit_names(rows)),
        Column("Site", rows["site"]),
        Column(f"Probability of {results.classes.positive}", rows["probability"], ".2f"),
        Column("Prediction", rows["prediction"]),
    ]
    if rows["label"].notna().any():
        columns.append(Column("Label", rows["label"]))
    if results.applied:
        columns.append(Column("Site seen", _yes_or_no(rows, "site_seen")))
        columns.append(Column("In training set", _yes_or_no(rows, "in_training")))
    return Table("predictions", "Predictions", "One row for each visit.", columns, sortable=True)


def explanations(results: Results) -> Table | None:
    """The edges behind each prediction, when there are few enough people to read them."""
    rows = lookup.select(results.maps[0].explanations)
    if rows.empty or not results.applied or len(results.samples) > _EXPLAINED_SAMPLES:
        return None
    rows = rows[rows["rank"] <= _EXPLAINED_EDGES]
    negative, positive = results.classes
    return Table(
        "explanations",
        "Edges behind the predictions",
        "The edges that moved each prediction most, compared with the training set's mean. A "
        f"positive contribution to the log-odds points to {positive}, a negative one to "
        f"{negative}. They describe the model, not what causes a condition.",
        [
            Column("Participant", visit_names(rows)),
            Column("Region A", rows["region_a"]),
            Column("Region B", rows["region_b"]),
            Column("Contribution", rows["contribution"], "+.3f"),
        ],
    )


def visit_names(rows: pd.DataFrame) -> pd.Series:
    return (rows["participant_id"] + " " + rows["session_id"].fillna("").astype(str)).str.strip()


def _yes_or_no(rows: pd.DataFrame, column: str) -> pd.Series:
    return flag(rows, column).map({True: "yes", False: "no"})
