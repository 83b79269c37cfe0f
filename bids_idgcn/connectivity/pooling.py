"""Whether runs were prepared alike enough to form one cohort."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bids_idgcn.core.errors import DataError, listing
from bids_idgcn.core.records import Processing, Run


def differences(runs: Sequence[Run]) -> list[str]:
    """Sentences on smaller differences in preparation, which a model could still learn."""
    states = [
        {
            "high-pass": run.processing.high_pass,
            "low-pass": run.processing.low_pass,
            "recorded global signal regression": run.processing.global_signal_regression,
            "denoising": run.denoising,
        }
        for run in runs
        if run.processing and not run.exclusion
    ]
    sentences = []
    for name in states[0] if states else ():
        if len(counts := Counter(state[name] for state in states)) > 1:
            shown = listing(
                f"{n} with {'none' if v is None else v}" for v, n in counts.most_common()
            )
            sentences.append(
                f"Runs differ in their {name} ({shown}). If that follows the diagnosis, the model "
                "can learn it."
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
