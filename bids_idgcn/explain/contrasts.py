"""The difference between cases and controls, as weights on the samples that confounds cannot use.

Everything here is small: it depends on the samples' table, and not on their edges.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import orth
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import SplineTransformer

from bids_idgcn.core.records import Array
from bids_idgcn.evaluation.confounds_reference import encode
from bids_idgcn.evaluation.motion import log_motion, numbers
from bids_idgcn.models.dealing import person_weights

_PEOPLE_FOR_DEGREE, _PEOPLE_FOR_KNOT, _MOST_KNOTS = 12, 100, 8
# What two cases and two controls who are alike in every confound would give.
_LEAST_INFORMATION = 1.0


def confound_design(samples: pd.DataFrame, names: Sequence[str]) -> Array:
    """The named columns as regressors, with curves for age and motion.

    Where motion nearly separates the groups, any bend that the curves miss would pass for a group
    difference. So the chance of being a case at each level of motion is a regressor too, which
    leaves the comparison to the people whose motion both groups reach.
    """
    columns, people = [encode(samples, samples, names)], samples["participant_id"].nunique()
    degree = int(np.clip(people // _PEOPLE_FOR_DEGREE, 1, 3))
    knots = min(2 + people // _PEOPLE_FOR_KNOT, _MOST_KNOTS)
    for name in sorted({"age", "mean_fd"} & set(names)):
        values = _filled(numbers(samples, name))
        places = np.unique(np.quantile(values, np.linspace(0, 1, knots)))
        if len(places) > 1:
            spline = SplineTransformer(degree=degree, knots=places[:, None])
            columns.append(spline.fit_transform(values[:, None]))
    if "mean_fd" in names and samples["label"].nunique() == 2:
        motion = _filled(log_motion(samples))[:, None]
        chance = LogisticRegression(C=1e4, max_iter=1000).fit(motion, samples["label"])
        columns += [motion, chance.predict_proba(motion)[:, 1]]
    return np.column_stack(columns)


def _filled(values: Array) -> Array:
    known = values[~np.isnan(values)]
    return np.nan_to_num(values, nan=np.median(known) if len(known) else 0)


class Adjustment:
    """Least squares on a design, in which each person counts once.

    Attributes
    ----------
    scale : (samples,)
        The root of each sample's weight. Residuals are multiplied by it.
    basis : (samples, rank)
        Orthonormal, and spanning the scaled design.
    """

    def __init__(self, samples: pd.DataFrame, design: Array) -> None:
        self.scale = np.sqrt(person_weights(samples["participant_id"]))
        self.basis = orth(design * self.scale[:, None], rcond=1e-9)

    def residuals(self, values: Array) -> Array:
        """What the design leaves of each row of (..., samples) ``values``."""
        scaled = values * self.scale
        return scaled - scaled @ self.basis @ self.basis.T


class Contrast(NamedTuple):
    """A t-test that allows for relatives, visits and unequal variances.

    Attributes
    ----------
    direction : (samples,)
        The adjusted labels, at unit length.
    influence : (samples,)
        Each residual's weight in its family's error, raised by the family's leverage.
    family : (samples,)
        Numbered from 0.
    freedom : float
        Bell and McCaffrey's degrees of freedom, which are few if few families carry the comparison.
    """

    direction: Array
    influence: Array
    family: Array
    freedom: float


def group_contrast(samples: pd.DataFrame, adjustment: Adjustment) -> Contrast | None:
    """None where the confounds leave next to nothing of the labels."""
    labels = adjustment.residuals(samples["label"].to_numpy())
    if labels @ labels < _LEAST_INFORMATION:
        return None
    direction, family = labels / np.linalg.norm(labels), pd.factorize(samples["family"])[0]
    share = np.bincount(family, direction**2)
    fitted = np.zeros((len(share), adjustment.basis.shape[1] + 1))
    np.add.at(fitted, family, direction[:, None] * np.column_stack([adjustment.basis, direction]))
    # Fitting shrinks a family's error from ``share`` to ``left``; the gain undoes that.
    left = share - (fitted**2).sum(axis=1)
    gain = np.divide(share, left, out=np.zeros_like(share), where=left > 1e-12)
    fitted *= np.sqrt(gain)[:, None]
    own, overlap = gain * share, (fitted**2).sum(axis=1)
    variance = own @ own - 2 * own @ overlap + ((fitted.T @ fitted) ** 2).sum()
    if variance <= 0:
        return None
    freedom = (gain @ left) ** 2 / variance
    return Contrast(direction, direction * np.sqrt(gain)[family], family, freedom)
