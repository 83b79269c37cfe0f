"""A network for each atlas, fitted to series that were prepared in one way, and their verdict."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from torch import Tensor

from bids_idgcn.core.presets import NetworkRecipe
from bids_idgcn.core.records import Array, Atlas, Processing
from bids_idgcn.models.devices import fetch
from bids_idgcn.models.fitting.fit import adapt_network, fit_network
from bids_idgcn.models.fitting.fitted import Fitted
from bids_idgcn.models.guards.compatibility import shared_atlases
from bids_idgcn.models.guards.likeness import Likeness
from bids_idgcn.models.guards.membership import Membership
from bids_idgcn.models.readout import MOTION, Readout, has_motion
from bids_idgcn.models.tensors import CohortTensors, Memo
from bids_idgcn.models.training_set import TrainingSet


class Expert(NamedTuple):
    """One atlas's network. A model that is kept also knows its training scans, and their like."""

    network: Fitted
    likeness: Likeness | None = None
    memberships: Sequence[Membership] = ()


class Readouts(NamedTuple):
    """``neutral`` also takes out head motion, if the training samples' was known."""

    main: Readout
    neutral: Readout | None = None


@dataclass(frozen=True, eq=False)
class Committee:
    """``readouts`` has one entry for each set of experts that new data may leave, by number.

    ``threshold`` is the training prevalence.
    """

    experts: Sequence[Expert]
    readouts: Mapping[tuple[int, ...], Readouts]
    threshold: float
    processing: Processing | None

    @property
    def atlases(self) -> list[Atlas]:
        return [expert.network.atlas for expert in self.experts]

    def matched(self, by_atlas: Sequence[CohortTensors]) -> dict[int, CohortTensors]:
        """The number of the expert for each of the atlases that it has one for."""
        numbers = shared_atlases(self.atlases, [own.cohort.atlas for own in by_atlas])
        return {number: by_atlas[place] for place, number in numbers.items()}

    def read(self, by_atlas: Sequence[CohortTensors], sites: Array) -> "Reading":
        """``sites`` are the model's names for the samples' sites."""
        matched = self.matched(by_atlas)
        parts = [(self.experts[number], own) for number, own in matched.items()]
        return Reading(parts, self.readouts[tuple(sorted(matched))], self.threshold, sites)

    def remembering(self, by_atlas: Sequence[CohortTensors]) -> Self:
        """Learn to recognise the training scans. An adapted model adds them to the earlier ones."""
        experts = [
            Expert(network, likeness or Likeness.fit(own), [*earlier, Membership.fit(own)])
            for (network, likeness, earlier), own in zip(self.experts, by_atlas, strict=True)
        ]
        return replace(self, experts=experts)


@dataclass(frozen=True, eq=False)
class Reading:
    """A committee's view of some samples, with each atlas's expert and tensors in ``parts``."""

    parts: Sequence[tuple[Expert, CohortTensors]]
    readouts: Readouts
    threshold: float
    sites: Array
    memo: Memo = field(default_factory=Memo)

    @property
    def samples(self) -> pd.DataFrame:
        return self.parts[0][1].cohort.samples

    @property
    def share(self) -> float:
        """The weight of each atlas's log-odds in the whole."""
        return self.readouts.main.slope / len(self.parts)

    @property
    def scores(self) -> Array:
        """Each atlas's own log-odds: (atlases, samples)."""
        each = (expert.network.log_odds(own, self.sites) for expert, own in self.parts)
        return self.memo.get("scores", lambda: np.array(list(each)))

    def log_odds(self) -> Array:
        return self.readouts.main.log_odds(self.scores.mean(axis=0), self.samples)

    def neutral_log_odds(self) -> Array:
        """With the dependence on motion taken out; NaN where motion is unknown."""
        known, neutral = has_motion(self.samples), self.readouts.neutral
        if neutral is None or not known.any():
            return np.full(len(known), np.nan)
        return np.where(known, neutral.log_odds(self.scores.mean(axis=0), self.samples), np.nan)

    def by_edge(self, function: Callable[[Fitted, CohortTensors, Array], Tensor]) -> Array:
        """Each network's (samples, edges) values, side by side."""
        return np.hstack([fetch(function(e.network, own, self.sites)) for e, own in self.parts])

    def unlike_training(self) -> Array:
        """Why each scan cannot be judged, or None."""
        found = [
            expert.likeness.reasons(own, expert.network.atlas)
            for expert, own in self.parts
            if expert.likeness
        ]
        return first_reasons([np.full(len(self.sites), None), *found])

    def in_training(self) -> Array:
        each = [known.contains(own) for expert, own in self.parts for known in expert.memberships]
        return np.any(each, axis=0)


def first_reasons(by_atlas: Sequence[Array]) -> Array:
    return np.array([next(filter(None, own), None) for own in zip(*by_atlas, strict=True)], object)


@dataclass(frozen=True, eq=False)
class Procedure:
    """How a committee is fitted: from nothing by ``recipe``, or by adapting an ``earlier`` one.

    ``schedule`` holds the epochs and the ensemble if they were asked for, which comparisons follow.
    """

    recipe: NetworkRecipe
    covariates: Sequence[str] = ()
    earlier: Committee | None = None
    schedule: Mapping[str, Any] = field(default_factory=dict)

    def fit(self, by_atlas: Sequence[TrainingSet]) -> Committee:
        if self.earlier:
            numbers = self.earlier.matched([training.tensors for training in by_atlas])
            experts = [self.earlier.experts[number] for number in numbers]
            fits = [adapt_network(e.network, own) for e, own in zip(experts, by_atlas, strict=True)]
            experts = [e._replace(network=fit.model) for e, fit in zip(experts, fits, strict=True)]
        else:
            fits = [fit_network(self.recipe, training) for training in by_atlas]
            experts = [Expert(fit.model) for fit in fits]
        training, scores = by_atlas[0], np.array([fit.scores for fit in fits])
        readouts = {
            numbers: self._readouts(scores[list(numbers)], training)
            for count in range(len(fits))
            for numbers in combinations(range(len(fits)), count + 1)
        }
        return Committee(experts, readouts, training.prevalence, training.cohort.processing)

    def _readouts(self, scores: Array, training: TrainingSet) -> Readouts:
        """Only held-out scores can calibrate, and an adapted network has weighed its own."""
        samples, recalibrate = training.cohort.samples, self.recipe.ridge_start and not self.earlier

        def without(names: Sequence[str]) -> Readout:
            known = [
                n for n in dict.fromkeys(names) if n not in samples or samples[n].notna().any()
            ]
            if not known and not (recalibrate and len(scores) > 1):
                return Readout()
            return Readout.fit(scores.mean(axis=0), training, known, recalibrate=recalibrate)

        neutral = without([*self.covariates, MOTION]) if has_motion(samples).any() else None
        return Readouts(without(self.covariates), neutral)
