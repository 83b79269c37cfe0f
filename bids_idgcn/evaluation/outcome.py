"""What a model made of some samples, and the arrays that it is stored as."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np

from bids_idgcn.core.records import Array


def _empty() -> Array:
    return np.empty(0)


@dataclass(frozen=True, eq=False, kw_only=True)
class AtlasOutcome:
    """One atlas's part. What a task did not need is empty.

    Attributes
    ----------
    importance, kept, haufe, ridge_weights : (edges,)
    lesions : (samples, regions + 1)
        The model's log-odds without each region in turn, and last with all of them.
    edges, contributions : (samples, 20)
        Each sample's strongest edges.
    pairs : (samples, pairs of networks)
    site, covariates, other_atlases, baseline : (samples,)
        With ``pairs``, these add up to the log-odds.
    """

    importance: Array = field(default_factory=_empty)
    kept: Array = field(default_factory=_empty)
    haufe: Array = field(default_factory=_empty)
    ridge_weights: Array = field(default_factory=_empty)
    lesions: Array = field(default_factory=_empty)
    edges: Array = field(default_factory=_empty)
    contributions: Array = field(default_factory=_empty)
    pairs: Array = field(default_factory=_empty)
    site: Array = field(default_factory=_empty)
    covariates: Array = field(default_factory=_empty)
    other_atlases: Array = field(default_factory=_empty)
    baseline: Array = field(default_factory=_empty)


@dataclass(frozen=True, eq=False, kw_only=True)
class Outcome:
    """One value for each sample, and ``atlases`` in the order of the cohort's.

    ``neutral`` is the probability with motion taken out, or NaN. ``unlike`` says why a scan was
    not judged, or is ""; such a scan's probabilities are NaN, and its terms mean nothing.
    """

    threshold: float
    probability: Array = field(default_factory=_empty)
    neutral: Array = field(default_factory=_empty)
    unlike: Array = field(default_factory=_empty)
    atlases: tuple[AtlasOutcome, ...] = ()

    @property
    def predicted(self) -> Array:
        return self.probability > self.threshold

    def as_arrays(self) -> dict[str, Array]:
        arrays = {name: value for name, value in vars(self).items() if name != "atlases"}
        for number, own in enumerate(self.atlases):
            arrays |= {f"{number}/{name}": value for name, value in vars(own).items()}
        filled = {name: np.asarray(value) for name, value in arrays.items() if np.size(value)}
        return filled | {"atlases": np.array(len(self.atlases))}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        names = [item.name for item in fields(AtlasOutcome)]
        return cls(
            threshold=float(arrays["threshold"]),
            **{name: arrays.get(name, _empty()) for name in ("probability", "neutral", "unlike")},
            atlases=tuple(
                AtlasOutcome(**{name: arrays.get(f"{number}/{name}", _empty()) for name in names})
                for number in range(int(arrays["atlases"]))
            ),
        )
