"""All that predictions say about a study, whether its model was trained here or applied."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

import pandas as pd

from bids_idgcn.core.results import MAIN, Confounding
from bids_idgcn.evaluation.confounding import assess_confounding
from bids_idgcn.evaluation.groups import groups_table
from bids_idgcn.evaluation.metrics import differences_table, metrics_table
from bids_idgcn.evaluation.motion import motion_table


class Assessment(TypedDict, total=False):
    """Those parts of the results that the labels allow."""

    metrics: pd.DataFrame
    differences: pd.DataFrame
    motion: pd.DataFrame | None
    groups: pd.DataFrame | None
    confounding: Confounding


def assess(
    samples: pd.DataFrame,
    predictions: Mapping[str, pd.DataFrame],
    *,
    cv: str,
    covariates: Sequence[str],
    seed: int,
    adapted: bool = False,
) -> tuple[str, Assessment]:
    """The scope of the metrics that is the headline, and the tables.

    ``predictions`` has each method's rows that may be scored. The headline is the mean over folds,
    unless they are sites, or some hold only one class, or the model was ``adapted``: its folds are
    then nearly one model, and a small study's few fold scores would only widen the interval.
    """
    found, scope, headline = Assessment(), "overall", None
    if MAIN in predictions and len(predictions[MAIN]):
        found["metrics"] = metrics = metrics_table(samples, predictions, seed)
        found["motion"] = motion_table(samples, predictions)
        by_fold = metrics.query("scope == 'fold' and metric == 'auc'")["value"]
        if cv == "kfold" and not adapted and by_fold.notna().all():
            scope = "fold-mean"
        headline = metrics[metrics["scope"] == scope]
        if cv != "none":
            found["differences"] = differences_table(metrics)
    if samples["label"].nunique() == 2:
        found["groups"] = groups_table(samples, covariates)
        found["confounding"] = assess_confounding(samples, headline, covariates)
    return scope, found
