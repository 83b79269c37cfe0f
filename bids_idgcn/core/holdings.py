"""The runs and analyses of an output folder, as its index lists them."""

from typing import Any, NamedTuple

import pandas as pd


class StoredRun(NamedTuple):
    """``censored`` and ``coverage`` are shares. ``page`` is below the output folder, or empty.

    A run that ``failed`` has only its names, and its reason as the ``exclusion``.
    """

    participant_id: str
    name: str
    exclusion: str | None
    atlas: str | None = None
    extraction: str = ""
    mean_fd: float | None = None
    usable_seconds: float | None = None
    censored: float | None = None
    coverage: float | None = None
    page: str = ""
    failed: bool = False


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
