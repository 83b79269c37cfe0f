"""From the networks' mean log-odds to the model's: covariates taken out, then calibration."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from bids_idgcn.core.errors import DataError
from bids_idgcn.core.records import Array
from bids_idgcn.models.fitting.ridge import calibrate, centring
from bids_idgcn.models.training_set import TrainingSet

MOTION = "mean_fd"
_STILLEST_MM = 0.01
_PEOPLE_IN_PIECE, _MOST_PIECES = 15, 8
_FEWEST_AT_LEVEL = 3
# In people: it keeps the effect of a rare value, or of a copy of the diagnosis, near zero.
_PENALTY = 0.25


@dataclass(frozen=True)
class Effect:
    """How the score follows one column: by level, or by straight lines between ``knots``.

    A sample with no value, or with a new or rare level, has the mean effect, which is zero.
    """

    name: str
    levels: Sequence[str] = ()
    knots: Sequence[float] = ()
    centre: Sequence[float] = ()
    weights: Sequence[float] = ()

    @classmethod
    def of(cls, samples: pd.DataFrame, name: str, weights: Array) -> Self:
        column = _column(samples, name)
        if is_numeric_dtype(column):
            pieces = np.clip(weights.sum() // _PEOPLE_IN_PIECE, 1, _MOST_PIECES)
            knots = np.nanquantile(_numbers(column), np.linspace(0, 1, int(pieces) + 1))
            effect = cls(name, knots=np.unique(knots).tolist())
        else:
            people = samples["participant_id"].groupby(column.dropna().astype(str)).nunique()
            effect = cls(name, levels=people.index[people >= _FEWEST_AT_LEVEL].tolist())
        terms, known = effect._terms(column)
        terms = np.nan_to_num(terms.astype(float))
        return replace(effect, centre=(weights * known @ terms / (weights @ known or 1)).tolist())

    def terms(self, samples: pd.DataFrame) -> Array:
        terms, known = self._terms(_column(samples, self.name))
        return np.where(known[:, None], terms - self.centre, 0)

    def _terms(self, column: pd.Series) -> tuple[Array, Array]:
        if not self.knots:
            member = column.astype(str).to_numpy(str)[:, None] == np.array(self.levels, dtype=str)
            return member, member.any(axis=1)
        numbers, heights = _numbers(column), np.eye(len(self.knots))
        return np.column_stack([np.interp(numbers, self.knots, h) for h in heights]), ~np.isnan(
            numbers
        )


@dataclass(frozen=True)
class Readout:
    """Log-odds = slope * (score - the covariates' effects) + intercept."""

    slope: float = 1.0
    intercept: float = 0.0
    effects: Sequence[Effect] = ()

    @classmethod
    def fit(
        cls, scores: Array, training: TrainingSet, covariates: Sequence[str], *, recalibrate: bool
    ) -> Self:
        """Effects are fitted within each class, so the diagnosis itself is not taken out."""
        samples, weights = training.cohort.samples, training.weights
        effects = [Effect.of(samples, name, weights) for name in covariates]
        terms = [effect.terms(samples) for effect in effects]
        design = np.column_stack([training.labels, 1 - training.labels, *terms])
        penalty = _PENALTY * np.diag(np.arange(design.shape[1]) > 1)
        influence = np.linalg.solve(design.T * weights @ design + penalty, design.T * weights).T
        solution = scores @ influence
        by_effect = np.split(solution, np.cumsum([2, *(own.shape[1] for own in terms)]))[1:-1]
        effects = [replace(e, weights=w.tolist()) for e, w in zip(effects, by_effect, strict=True)]
        # A new person had no part in the effects, so each sample's own part is undone.
        errors = (scores - design @ solution) / (1 - np.vecdot(design, influence)).clip(1e-6)
        rest = scores - np.vecdot(design[:, 2:], solution[2:] - errors[:, None] * influence[:, 2:])
        if not recalibrate:
            return cls(1.0, centring(rest, training), effects)
        slope, intercept = calibrate(rest[:, None], training)
        return cls(slope.item(), intercept, effects)

    @classmethod
    def described_in(cls, description: dict[str, Any]) -> Self:
        effects = [Effect(**own) for own in description["effects"]]
        return replace(cls(**description), effects=effects)

    def covariate_term(self, samples: pd.DataFrame) -> Array:
        each = (effect.terms(samples) @ effect.weights for effect in self.effects)
        return -self.slope * sum(each, np.zeros(len(samples)))

    def log_odds(self, scores: Array, samples: pd.DataFrame) -> Array:
        return self.slope * scores + self.intercept + self.covariate_term(samples)


def has_motion(samples: pd.DataFrame) -> Array:
    return samples[MOTION].notna().to_numpy() if MOTION in samples else np.zeros(len(samples), bool)


def _column(samples: pd.DataFrame, name: str) -> pd.Series:
    if name not in samples:
        raise DataError(
            f'The model takes the influence of "{name}" out of its score, but there is no such '
            "column. Add it to the participants table."
        )
    return samples[name]


def _numbers(column: pd.Series) -> Array:
    """Displacement acts by ratios, so it is taken as its logarithm."""
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    return np.log(np.maximum(numbers, _STILLEST_MM)) if column.name == MOTION else numbers
