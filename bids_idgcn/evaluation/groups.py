"""How cases and controls differ in what is known about them besides their connectivity."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy.stats import chi2_contingency, fisher_exact, mannwhitneyu

from bids_idgcn.core.records import MISSING
from bids_idgcn.evaluation.confounds_reference import known_confounds, varying_confounds

_GROUPS = ("controls", "cases")
_FIGURES = [f"{group}_{figure}" for group in _GROUPS for figure in ("n", "mean", "sd")]


def groups_table(samples: pd.DataFrame, covariates: Sequence[str] = ()) -> pd.DataFrame | None:
    """``Results.groups``, over age, sex and whichever other confounds and covariates vary.

    A person counts once, with the mean of their visits' numbers and their first visit's categories.
    """
    samples = samples.dropna(subset="label")
    shown = {"age", "sex", *varying_confounds(samples, covariates)}
    people, rows = samples.groupby(["label", "participant_id"]), []
    for name in known_confounds(samples, covariates):
        if name in shown:
            numeric = is_numeric_dtype(samples[name])
            own = _numbers(people[name].mean()) if numeric else _levels(people[name].first())
            rows += [{"variable": name} | row for row in own]
    return (
        pd.DataFrame(rows, columns=["variable", "level", *_FIGURES, "test", "p"]) if rows else None
    )


def _by_class(values: pd.Series) -> list[pd.Series]:
    return [values[values.index.get_level_values("label") == label] for label in (0, 1)]


def _numbers(values: pd.Series) -> Iterator[dict[str, Any]]:
    both = _by_class(values.dropna().astype(float))
    figures = [figure for own in both for figure in (len(own), own.mean(), own.std())]
    row = dict(zip(_FIGURES, figures, strict=True))
    if all(len(own) for own in both) and values.nunique() > 1:
        row |= {"test": "Mann–Whitney U", "p": mannwhitneyu(*both).pvalue}
    yield row


def _levels(values: pd.Series) -> Iterator[dict[str, Any]]:
    both = _by_class(values.astype(object).fillna(MISSING).astype(str))
    counts = pd.concat([own.value_counts() for own in both], axis=1, keys=_GROUPS)
    counts = counts.fillna(0).astype(int).sort_index()
    test = {}
    if len(counts) == 2 and counts.any().all():
        test = {"test": "Fisher's exact", "p": fisher_exact(counts).pvalue}
    elif len(counts) > 2 and counts.any().all():
        test = {"test": "χ²", "p": chi2_contingency(counts).pvalue}
    table = pd.concat(
        [counts.add_suffix("_n"), (counts / counts.sum()).add_suffix("_mean")], axis=1
    )
    yield from table.assign(**test).reset_index(names="level").to_dict("records")
