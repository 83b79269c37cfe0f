"""Pooling runs into visits and a cohort, and whether they were prepared alike enough for that."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

import numpy as np

from bids_idgcn.connectivity.edges import weighted_observed
from bids_idgcn.connectivity.recipe import Band
from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.records import Processing, Run

_FIGURES = ("repetition_time", "mean_fd", "coverage")
_PREPARATION = ("band", "strategy", "pipeline")


def common_band(states: Collection[Processing]) -> Band:
    """The widest band that runs in all these states can be given."""
    high = max((state.high_pass for state in states if state.high_pass), default=None)
    return Band(high, min((state.low_pass for state in states if state.low_pass), default=None))


def describe_visit(runs: Sequence[Run]) -> dict[str, object]:
    """A sample's figures, as means over its runs by usable time, and how the runs were prepared."""
    seconds = np.array([run.usable_seconds for run in runs], dtype=float)
    figures = np.array([[getattr(run, name) for name in _FIGURES] for run in runs], dtype=float)
    dataset = runs[0].visit.dataset
    return {
        "usable_seconds": seconds.sum(),
        **dict(zip(_FIGURES, weighted_observed(figures, seconds), strict=True)),
        **{name: " + ".join(sorted({getattr(run, name) for run in runs})) for name in _PREPARATION},
        "dataset": dataset.name or dataset.title or "BIDS_DIR",
    }


def differences(runs: Sequence[Run]) -> list[str]:
    """Sentences on smaller differences in preparation, which a model could still learn."""
    used = [run for run in runs if run.processing and not run.exclusion]
    steps = {name: attrgetter(name) for name in _PREPARATION}
    steps["recorded global signal regression"] = attrgetter("processing.global_signal_regression")
    sentences = []
    for name, value_of in steps.items():
        if len(counts := Counter(map(value_of, used))) > 1:
            shown = listing(
                f"{n} with {'none' if v is None else v}" for v, n in counts.most_common()
            )
            sentences.append(
                f"Runs differ in their {name} ({shown}). If that follows the diagnosis, the "
                "scores may reflect it."
            )
    return sentences


def one_processing(runs: Sequence[Run]) -> Processing | None:
    """Runs that were prepared in ways that shift every edge must not be pooled."""
    examples = {run.processing: run.name for run in reversed(runs) if run.processing}
    states: dict[str, Any] = {}
    for step, name in (
        ("nuisance_regression", "nuisance regression"),
        ("global_signal_regression", "global signal regression"),
    ):
        known = {getattr(p, step): run for p, run in examples.items()}
        if True in known and False in known:
            raise DataError(
                f"{known[True]} had {name} but {known[False]} did not, so they cannot be pooled. "
                "Choose inputs or a --denoise-strategy that treat everyone alike."
            )
        # A run that does not say must not hide what is known of the others.
        states[step] = next((value for value in known if value is not None), None)
    commonest = Counter(run.processing for run in runs if run.processing).most_common(1)
    return replace(commonest[0][0], **states) if commonest else None
