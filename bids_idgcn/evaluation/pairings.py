"""Paired differences between analyses that held out the same people in the same folds."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from bids_idgcn.connectivity.edges import ratio
from bids_idgcn.core.holdings import Pairing, StoredAnalysis
from bids_idgcn.evaluation.metrics import corrected_mean
from bids_idgcn.evaluation.scores import ordered_pairs

_VISIT = ["participant_id", "session_id", "repeat"]


def pairings(analyses: Sequence[StoredAnalysis]) -> Iterator[Pairing]:
    """Each analysis against the first one before it with which it shares people and folds."""
    held_out = {
        analysis.name: rows
        for analysis in analyses
        if len(rows := analysis.predictions.dropna(subset=["fold", "label", "probability"]))
    }
    for position, (name, rows) in enumerate(held_out.items()):
        for against in list(held_out)[:position]:
            both = rows.merge(held_out[against], on=_VISIT, suffixes=("", "_other"))
            alike = (both["fold"] == both["fold_other"]) & (both["case"] == both["case_other"])
            if (folds := both["fold"].nunique()) > 1 and alike.all():
                gaps = pd.Series([_gap(fold) for _, fold in both.groupby(["repeat", "fold"])])
                people = both["participant_id"].nunique()
                yield Pairing(name, against, people, *corrected_mean(gaps, folds))
                break


def _gap(fold: pd.DataFrame) -> float:
    weights = 1 / fold.groupby("participant_id")["case"].transform("size").to_numpy()[:, np.newaxis]
    own, other = (
        ratio(*ordered_pairs(fold["case"].to_numpy(), fold[column].to_numpy(), weights))
        for column in ("probability", "probability_other")
    )
    return float(own[0] - other[0])
