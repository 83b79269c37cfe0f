"""Predictions as tables: by row of a cohort for the metrics, and by participant for people."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bids_idgcn.core.records import Array, Classes
from bids_idgcn.core.results import MAIN, NEUTRAL
from bids_idgcn.evaluation.outcome import Outcome


def prediction_rows(
    rows: Array, outcome: Outcome, repeat: int | None = None, fold: int | None = None
) -> pd.DataFrame:
    neutral = outcome.neutral if outcome.neutral.size else np.nan
    reasons = [reason or None for reason in outcome.unlike.tolist()] or None
    return (
        pd.DataFrame({"row": rows, "repeat": repeat, "fold": fold})
        .assign(
            probability=outcome.probability,
            predicted=outcome.predicted,
            neutral=neutral,
            neutral_predicted=neutral > outcome.threshold,
            unlike_training=pd.Series(reasons, dtype="str"),
        )
        .astype({"repeat": "Int64", "fold": "Int64"})
    )


def with_neutral(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """ID-GCN's rows, and as a method of their own those that have a motion-neutral score."""
    known = rows[rows["neutral"].notna()]
    neutral = known.assign(probability=known["neutral"], predicted=known["neutral_predicted"])
    return {MAIN: rows} | ({NEUTRAL: neutral} if len(neutral) else {})


def prediction_table(samples: pd.DataFrame, rows: pd.DataFrame, classes: Classes) -> pd.DataFrame:
    """A row that has no probability has no prediction; ``unlike_training`` says why."""
    rows = rows.sort_values(["row", "repeat"], ignore_index=True)
    who = samples.iloc[rows["row"]].reset_index(drop=True)
    names = dict(enumerate(classes))
    return (
        who[["participant_id", "session_id", "site"]]
        .assign(
            repeat=rows["repeat"],
            fold=rows["fold"],
            label=who["label"].map(names),
            probability=rows["probability"],
            prediction=rows["predicted"].astype(int).map(names).where(rows["probability"].notna()),
        )
        .join(rows.filter(["unlike_training", "site_seen", "in_training"]))
    )


def training_tables(
    samples: pd.DataFrame,
    held_out: Mapping[str, pd.DataFrame],
    by_final: Mapping[str, pd.DataFrame],
    classes: Classes,
) -> dict[str, pd.DataFrame]:
    """Each method's table. The rows of ``held_out`` count the labelled samples alone."""
    labelled = np.flatnonzero(samples["label"].notna())
    rows = {name: own.assign(row=labelled[own["row"]]) for name, own in held_out.items()}
    rows |= {name: pd.concat([rows.get(name), own]) for name, own in by_final.items()}
    return {name: prediction_table(samples, own, classes) for name, own in rows.items()}
