"""Whether a study's diagnoses can be told without looking at the brain."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy.stats import chi2_contingency, norm

from bids_idgcn.connectivity.edges import ratio
from bids_idgcn.core.records import Array
from bids_idgcn.core.results import CONFOUND_NAMES, MAIN, Confounding
from bids_idgcn.evaluation.confounds_reference import (
    known_confounds,
    may_be_codes,
    varying_confounds,
)
from bids_idgcn.evaluation.scores import ordered_pairs
from bids_idgcn.models.dealing import person_weights

TELLING_AUC = 0.7
ALPHA = 0.01
_MOST_BANDS, _PEOPLE_IN_BAND = 5, 15


class Association(NamedTuple):
    """How well one variable tells the diagnosis, and the chance of that if it is unrelated."""

    auc: float
    p: float


def assess_confounding(
    samples: pd.DataFrame, headline: pd.DataFrame | None, covariates: Sequence[str] = ()
) -> Confounding:
    """``headline`` is the metrics table in its headline scope, if there was cross-validation."""
    samples = samples.dropna(subset="label")
    label, weights = samples["label"].to_numpy(), person_weights(samples["participant_id"])
    known, varying = known_confounds(samples, covariates), varying_confounds(samples, covariates)
    found = {name: _association(samples[name], label, weights) for name in ("site", *varying)}
    related = [name for name in varying if found[name].p < ALPHA]
    telling = [name for name in related if found[name].auc >= TELLING_AUC]
    reasons = [_given_away(name, found[name].auc) for name in telling]
    if headline is not None and (auc := _rivalling_auc(headline)):
        lead = "The groups differ in" if related else "They are"
        reasons.append(
            f"The confounds alone reach an AUC of {auc:.2f}, and the model does not clearly do "
            f"better. {lead}: {_in_words(related or varying)}."
        )
    return Confounding(
        found["site"].auc,
        tuple(reasons),
        telling=tuple(telling),
        available=tuple(varying),
        constant=tuple(name for name in known if name not in varying),
        unavailable=tuple(name for name in (*CONFOUND_NAMES, *covariates) if name not in known),
    )


def _association(values: pd.Series, label: Array, weights: Array) -> Association:
    """Numbers are tried in their order, and in bands so that a relation of any shape shows."""
    bands = np.clip(weights.sum() // _PEOPLE_IN_BAND, 2, _MOST_BANDS)
    levels = values if may_be_codes(values) else np.ceil(values.rank(pct=True) * bands)
    tried = [_by_level(levels, label, weights)]
    if is_numeric_dtype(values):
        tried.append(_by_order(values.to_numpy(float), label, weights * values.notna().to_numpy()))
    return max(tried, key=lambda found: (found.p < ALPHA, found.auc))


def _by_order(values: Array, label: Array, weights: Array) -> Association:
    """The AUC in either direction, and Mann and Whitney's test."""
    right, pairs = ordered_pairs(label, values, weights[:, None])
    gap = abs(ratio(right, pairs).item() - 0.5)
    z = gap * np.sqrt(12 * pairs.item() / (weights.sum() + 1))
    return Association(0.5 + gap, 2 * norm.sf(z))


def _by_level(values: pd.Series, label: Array, weights: Array) -> Association:
    """The AUC of each level's share of cases, and a χ² test."""
    level = pd.factorize(values, use_na_sentinel=False)[0]
    counts = np.array([np.bincount(level, weights * (label == value)) for value in (0, 1)])
    if not counts.any(axis=1).all():
        return Association(np.nan, np.nan)
    share = counts[1] / counts.sum(axis=0)
    auc = ratio(*ordered_pairs(label, share[level], weights[:, None])).item()
    return Association(auc, chi2_contingency(counts, correction=False).pvalue)


def _rivalling_auc(headline: pd.DataFrame) -> float | None:
    """The reference's AUC, if it is above chance and the model's is not clearly higher."""
    auc = headline[headline["metric"] == "auc"].set_index("method")
    if "confounds" not in auc.index:
        return None
    plain, model = auc.loc["confounds"], auc.loc[MAIN]
    rivals = plain["ci_low"] > 0.5 and plain["value"] >= min(model["ci_low"], model["value"] - 0.02)
    return plain["value"] if rivals else None


def _given_away(name: str, auc: float) -> str:
    so = "the scores may reflect it and not the diagnosis"
    if name == "site":
        so = "only the within-site AUC says anything about the brain"
    return f"The diagnosis can be told from {_in_words([name])} alone (AUC {auc:.2f}), so {so}."


def _in_words(names: Iterable[str]) -> str:
    return ", ".join(CONFOUND_NAMES.get(name, name) for name in names)
