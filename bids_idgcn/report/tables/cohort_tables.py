"""Tables of who was included, who was not, and how the groups compare."""

import pandas as pd

from bids_idgcn.core.results import CONFOUND_NAMES, Results
from bids_idgcn.report import lookup
from bids_idgcn.report.blocks import Column, Table
from bids_idgcn.report.lookup import flag
from bids_idgcn.report.text.wording import number, text

_STAGES = {
    "failed": "Could not be read",
    "quality": "Poor quality",
    "selection": "Not selected",
    "unlike-training": "Unlike the training data",
    "no-data": "No data",
    "no-label": "No label",
    "duplicate": "Duplicate scan",
    "in-training": "In the training set",
}
_UNITS = {"mean_fd": " (mm)", "usable_seconds": " (s)", "repetition_time": " (s)"}


def groups(results: Results) -> pd.Series:
    """Each sample's class name, missing where it has no label."""
    return results.samples["label"].map(dict(enumerate(results.classes)))


def inclusion(results: Results) -> Table:
    """Participants by site and class. A person counts once in each cell that they belong to."""
    included = results.samples.assign(label=groups(results))
    excluded = lookup.left_out(results)
    sites = sorted({*included["site"].map(text), *excluded["site"].map(text)})
    total = len(sites) > 1
    columns = [Column("Site", sites + ["All sites"] * total)]
    # Those who were not selected have no class here, although the table may give them one.
    for heading, rows, rest in (
        ("Included", included, "no label"),
        ("Excluded", excluded, "other"),
    ):
        for name in (*results.classes[::-1], None):
            members = rows[rows["label"].isna() if name is None else rows["label"] == name]
            if not members.empty or (name and rows["label"].notna().any()):
                tally = members.groupby(members["site"].map(text))["participant_id"].nunique()
                counts = [tally.get(site, 0) for site in sites] + [lookup.people(members)] * total
                columns.append(Column(f"{heading}: {name or rest}", counts, ",.0f"))
    caption = "Excluded means that none of a person's visits was used."
    return Table("inclusion", "By site and group", caption, columns, total=total)


def comparison(results: Results) -> Table | None:
    """A row for each numeric variable, and for each level of the others but site."""
    rows = lookup.select(results.groups)
    if rows.empty or groups(results).nunique() < 2:
        return None
    first = ~rows["variable"].duplicated()
    rows = rows.assign(p=rows["p"].where(first))[first | (rows["variable"] != "site")]
    records, tested = rows.to_dict("records"), rows["p"].notna()
    p = [number(value, "p") if pd.notna(value) else "" for value in rows["p"]]
    return Table(
        "characteristics",
        "How the groups compare",
        "The mean (SD), or the number of people (share). Each labelled person counts once.",
        [
            Column("Variable", [_variable(row) for row in records]),
            Column(results.classes.positive, [_described(row, "cases") for row in records]),
            Column(results.classes.negative, [_described(row, "controls") for row in records]),
            Column("p", p, details=rows["test"].astype(object).where(tested, "")),
        ],
    )


def _variable(row: dict) -> str:
    column = row["variable"]
    name = CONFOUND_NAMES[column].capitalize() if column in CONFOUND_NAMES else column
    if column != "site" and pd.notna(row["level"]):
        return f"{name}: {row['level']}"
    return name + _UNITS.get(column, "")


def _described(row: dict, group: str) -> str:
    size, mean, spread = (row[f"{group}_{figure}"] for figure in ("n", "mean", "sd"))
    if row["variable"] == "site":
        return "see above"
    if pd.notna(row["level"]):
        return f"{number(size, ',.0f')} ({number(mean, '.0%')})"
    return f"{number(mean)} ({number(spread)})"


def exclusions(results: Results) -> list[Table]:
    """What was set aside, apart from the visits that are included and only have a note."""
    last = ("no-label", "selection")  # These can be most of a study, and are no surprise.
    rows = results.exclusions.sort_values("stage", key=lambda s: s.isin(last), kind="stable")
    used = flag(rows, "included") & rows["run"].isna()
    copies = used & (rows["stage"] == "duplicate")
    parts = {
        "exclusions": (
            "Runs and visits set aside",
            "A visit that has another usable run is still included.",
            ~used,
        ),
        "duplicates": (
            "Duplicate scans, included",
            "A scan and its copy stay in one fold. Remove one from the dataset to leave it out.",
            copies,
        ),
        "noted": ("Included, but not trained on or not scored", "", used & ~copies),
    }
    return [
        Table(
            name,
            title,
            caption,
            _reasons(rows[own]),
            search="Participant, site or reason" * bool(own.sum() > 10),
        )
        for name, (title, caption, own) in parts.items()
    ]


def _reasons(rows: pd.DataFrame) -> list[Column]:
    return [
        visit_column(rows),
        Column("Site", rows["site"]),
        Column("Group", rows["label"]),
        Column("Stage", [_STAGES.get(stage, stage) for stage in rows["stage"]]),
        Column("Reason", rows["reason"], details=rows["run"].astype(object).fillna("")),
    ]


def visit_column(rows: pd.DataFrame) -> Column:
    sessions = rows["session_id"].astype(object).fillna("")
    return Column("Participant", rows["participant_id"], details=sessions)


def yes_or_no(rows: pd.DataFrame, column: str) -> pd.Series:
    return flag(rows, column).map({True: "yes", False: "no"})
