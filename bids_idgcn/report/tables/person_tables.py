"""What the model predicted for each visit, and the terms and edges behind that."""

import numpy as np
import pandas as pd

from bids_idgcn.core.records import Array
from bids_idgcn.core.results import MAIN, NEUTRAL, AtlasMaps, Results
from bids_idgcn.report import lookup
from bids_idgcn.report.blocks import Card, Column, Table
from bids_idgcn.report.lookup import flag
from bids_idgcn.report.tables.cohort_tables import visit_column, yes_or_no

LISTED_VISITS = 10
_EXPLAINED_EDGES = 10
_NAMED_TERMS = 10
_FEWEST_IN_GROUP = 5
_QUALITY = {
    "mean_fd": ("Mean displacement (mm)", ".2f"),
    "usable_seconds": ("Usable time (s)", ".0f"),
    "coverage": ("Coverage", ".0%"),
}


def predictions(results: Results, rows: pd.DataFrame, name: str, facts: list[Column]) -> Table:
    columns = [
        visit_column(rows),
        Column("Site", rows["site"]),
        Column(f"Probability of {results.classes.positive}", rows["probability"], ".2f"),
        Column("Prediction", rows["prediction"]),
    ]
    if rows["label"].notna().any():
        columns.append(Column("Label", rows["label"]))
    if results.applied:
        columns.append(Column("Site seen", yes_or_no(rows, "site_seen")))
        columns.append(Column("In training set", yes_or_no(rows, "in_training")))
    if len(lookup.known(rows, "unlike_training")):
        columns.append(Column("Unlike the training data", rows["unlike_training"].fillna("no")))
    search = "Participant, site or group" if len(rows) > 1 else ""
    caption = "One row for each visit." + " Choose a name to see more." * bool(facts and search)
    return Table(name, "Predictions", caption, columns, search=search, facts=facts)


def card(results: Results) -> Card | None:
    """Everyone who was predicted, once: with repeats, by the first, whose terms are kept."""
    rows = _first_repeat(results, MAIN)
    if rows.empty:
        return None
    # The smaller set comes first, so that the rows that are shown at first hide neither.
    trained = flag(rows, "in_training")
    rows = rows.loc[trained.sort_values(ascending=trained.mean() > 0.5, kind="stable").index]
    visits, probability = _visits(rows), rows["probability"].to_numpy(float)

    def own(table: pd.DataFrame, column: str) -> Array:
        return table[column].set_axis(_visits(table)).reindex(visits).to_numpy(float)

    facts = [Column(f"Probability of {results.classes.positive}", probability, ".2f")]
    if len(neutral := _first_repeat(results, NEUTRAL)):
        facts.append(Column("Motion-neutral probability", own(neutral, "probability"), ".2f"))
    spread, new = [], rows[~flag(rows, "in_training")]
    for name, style, others in lookup.by_group(new["probability"], new["label"], results.classes):
        if len(others) < _FEWEST_IN_GROUP:
            continue
        below = np.searchsorted(others, probability) / len(others)
        share = np.where(np.isnan(probability), np.nan, below)
        facts.append(Column(f"Percentile among {name}", 100 * share, ".0f"))
        heights = np.histogram(others, bins=20, range=(0, 1))[0]
        spread.append((f"{name} ({len(others):,})", style, list(heights / heights.max())))
    facts += [
        Column(title, own(results.samples, column), spec)
        for column, (title, spec) in _QUALITY.items()
        if len(lookup.known(results.samples, column))
    ]
    edges = None if is_listed(results) else explanations(results, visits)
    terms = (_terms(results, maps, visits) for maps in results.maps)
    tables = [table for table in (*terms, edges) if table]
    return Card(predictions(results, rows, "predictions", facts), spread, tables)


def is_listed(results: Results) -> bool:
    """Whether so few were predicted that everyone's edges fit in one table, which also prints."""
    return results.applied and len(results.samples) <= LISTED_VISITS


def explanations(results: Results, visits: pd.Index | None = None) -> Table | None:
    """Each visit's strongest edges in every atlas; with ``visits``, for a card."""
    parts = [
        lookup.select(maps.explanations).assign(atlas=maps.atlas.name) for maps in results.maps
    ]
    rows = _owned(lookup.known(pd.concat(parts, ignore_index=True), "contribution"), visits)
    if rows.empty:
        return None
    rows = rows[rows["rank"] <= _EXPLAINED_EDGES]
    columns = [
        Column("Region A", rows["region_a"]),
        Column("Region B", rows["region_b"]),
        Column("Contribution", rows["contribution"], "+.3f"),
    ]
    if len(results.maps) > 1:
        columns.insert(0, Column("Atlas", rows["atlas"]))
    if visits is None:
        columns.insert(0, visit_column(rows))
    return Table(
        "explanations",
        "The strongest single edges",
        "They carry a small part of a prediction, and can point against it. They describe the "
        "model, not what causes a condition.",
        columns,
        owners=None if visits is None else rows["owner"].to_numpy(),
    )


def _terms(results: Results, maps: AtlasMaps, visits: pd.Index) -> Table | None:
    """The largest pairs of networks by name, the others as one, the other terms, and their sum."""
    rows = _owned(lookup.known(maps.terms, "contribution"), visits)
    if rows.empty:
        return None
    pairs = rows["term"].isin([term for term in rows["term"].unique() if " – " in term])
    size = rows["contribution"].abs().where(pairs)
    place = size.groupby(rows["owner"]).rank(method="first", ascending=False)
    rows = rows.assign(
        term=rows["term"].mask(place > _NAMED_TERMS, "all other pairs"),
        place=place.clip(upper=_NAMED_TERMS + 1).fillna(_NAMED_TERMS + 2),
    )
    total = rows.groupby("owner", as_index=False)["contribution"].sum()
    rows = pd.concat([rows, total.assign(term="sum: the log-odds", place=_NAMED_TERMS + 3)])
    rows = rows.groupby(["owner", "place", "term"], as_index=False)["contribution"].sum()
    negative, positive = results.classes
    return Table(
        f"{lookup.prefix(results, maps)}terms",
        f"The terms behind the probability{lookup.suffix(results, maps)}",
        f"A positive term points to {positive}, and a negative one to {negative}. They add up to "
        "the log-odds of the probability. A pair of networks stands for all edges between them.",
        [Column("Term", rows["term"]), Column("Contribution", rows["contribution"], "+.3f")],
        total=True,
        owners=rows["owner"].to_numpy(),
    )


def _owned(rows: pd.DataFrame, visits: pd.Index | None) -> pd.DataFrame:
    """The rows with their ``owner``: a position among the visits."""
    if rows.empty or visits is None:
        return rows
    rows = rows.assign(owner=visits.get_indexer(_visits(rows)))
    return rows[rows["owner"] >= 0]


def _first_repeat(results: Results, method: str) -> pd.DataFrame:
    rows = lookup.select(results.predictions.get(method))
    return rows if rows.empty else rows[~_visits(rows).duplicated()].reset_index(drop=True)


def _visits(rows: pd.DataFrame) -> pd.Index:
    return pd.Index(rows["participant_id"] + " " + rows["session_id"].fillna("").astype(str))
