"""The runs and analyses of an output folder, as its index lists them."""

from typing import Any, NamedTuple

import pandas as pd


class StoredRun(NamedTuple):
    """``censored`` and ``coverage`` are shares. ``page`` is below the output folder, or empty."""

    participant_id: str
    name: str
    atlas: str
    extraction: str
    mean_fd: float | None
    usable_seconds: float
    censored: float
    coverage: float
    exclusion: str | None
    page: str


class StoredAnalysis(NamedTuple):
    """``name`` is its folder's. The tables are as in `Results`; predictions also have ``case``."""

    name: str
    settings: dict[str, Any]
    predictions: pd.DataFrame
    metrics: pd.DataFrame | None
    scope: str
    confounded: bool | None


class Pairing(NamedTuple):
    """The AUC of one analysis minus that of another, in the ``people`` whom they share."""

    name: str
    against: str
    people: int
    difference: float
    ci_low: float
    ci_high: float
    p: float
