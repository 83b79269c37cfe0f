"""Predictions as tables: by row of a cohort for the metrics, and by participant for people."""

import pandas as pd

from bids_idgcn.core.records import Array, Classes


def prediction_rows(
    rows: Array, outcome: dict[str, Array], repeat: int | None = None, fold: int | None = None
) -> pd.DataFrame:
    columns = {name: outcome[name] for name in ("probability", "predicted")}
    table = pd.DataFrame({"row": rows, "repeat": repeat, "fold": fold} | columns)
    return table.astype({"repeat": "Int64", "fold": "Int64"})


def prediction_table(samples: pd.DataFrame, rows: pd.DataFrame, classes: Classes) -> pd.DataFrame:
    """A row that has no probability has no prediction; ``unlike_training`` says why."""
    rows = rows.sort_values(["row", "repeat"], ignore_index=True)
    who = samples.iloc[rows["row"]].reset_index(drop=True)
    names = dict(enumerate(classes))
    return who[["participant_id", "session_id", "site"]].assign(
        repeat=rows["repeat"],
        fold=rows["fold"],
        label=who["label"].map(names),
        probability=rows["probability"],
        prediction=rows["predicted"].astype(int).map(names).where(rows["probability"].notna()),
        unlike_training=rows.get("unlike_training"),
    )
