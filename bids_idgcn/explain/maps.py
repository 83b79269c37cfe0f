"""From the finished tasks of an analysis to the maps of an atlas."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from torch import Tensor

from bids_idgcn.connectivity.edges import to_matrices
from bids_idgcn.core.records import Array
from bids_idgcn.core.results import MAIN, AtlasMaps
from bids_idgcn.evaluation.outcome import Outcome
from bids_idgcn.evaluation.tasks import RIDGE, Task
from bids_idgcn.evaluation.validation import Validation
from bids_idgcn.explain.correlation_maps import effect_sizes
from bids_idgcn.explain.findings import Findings, find_differences
from bids_idgcn.explain.individuals import individual_maps
from bids_idgcn.explain.lesions import lesion_table
from bids_idgcn.explain.ranking import edge_table, stability_table
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.dealing import person_weights

_STABLE_MAPS = {"importance": MAIN, "haufe": MAIN, "ridge_weights": RIDGE}


def every_atlas(
    done: Validation,
    features: Callable[[int], Tensor],
    explained: Sequence[tuple[pd.DataFrame, Outcome]],
    covariates: Sequence[str],
    device: str,
) -> tuple[tuple[AtlasMaps, ...], list[str]]:
    """The maps, and sentences on what could not be tested. ``features`` takes an atlas's number."""
    maps, caveats = [], list[str]()
    for number, own in enumerate(done.cohort.by_atlas()):
        findings = find_differences(
            features(number), own.samples, own.atlas, covariates, seed=done.seed, device=device
        )
        individuals = individual_maps(own.atlas, number, explained, covariates=bool(covariates))
        maps.append(_GroupMaps(done, number, findings, device).added_to(individuals))
        caveats += findings.caveats
    return tuple(maps), list(dict.fromkeys(caveats))


@dataclass(frozen=True, eq=False)
class _GroupMaps:
    """What the models of ``done`` rest on in the atlas of this ``number``."""

    done: Validation
    number: int
    findings: Findings
    device: str

    @cached_property
    def cohort(self) -> Cohort:
        return self.done.cohort.by_atlas()[self.number]

    @cached_property
    def observed(self) -> Array:
        return np.asarray(np.isfinite(self.cohort.correlation).any(axis=0))

    def added_to(self, individuals: AtlasMaps) -> AtlasMaps:
        return replace(
            individuals,
            edges=self._edges(),
            lesions=self._lesions() if self.done.first_repeat else None,
            stability=self._stability(),
            adjusted_for=self.findings.adjusted_for,
            networks=self.findings.networks,
        )

    def _edges(self) -> pd.DataFrame:
        done = self.done
        explained = done.select("fold") or done.select("final")
        kept = np.mean(self._each(explained, "kept"), axis=0)
        return edge_table(
            self.cohort.atlas,
            importance=self._mean(explained, "importance"),
            kept_share=np.where(self.observed, kept, np.nan),
            effect_size=effect_sizes(self.cohort, self.device),
            haufe=self._mean(explained, "haufe"),
            halves=self._each(done.select("half"), "importance"),
            t=self.findings.t,
            q=self.findings.q,
            tested=self._mean(done.first_repeat or explained, "importance"),
            null_maxima=np.array([self._mean(own, "importance").max() for own in done.shuffles]),
        )

    def _lesions(self) -> pd.DataFrame:
        folds, cohort = self.done.first_repeat, self.cohort
        rows = np.concatenate([task.split.test for task in folds])
        log_odds = np.concatenate(self._each(folds, "lesions"))
        log_odds[:, np.flatnonzero(~to_matrices(self.observed).any(axis=1))] = np.nan
        thresholds = [np.full(len(t.split.test), self.done.outcome(t).threshold) for t in folds]
        known = cohort.labels[rows], person_weights(cohort.persons)[rows]
        return lesion_table(cohort.atlas, log_odds, np.concatenate(thresholds), *known)

    def _stability(self) -> pd.DataFrame | None:
        if not self.done.select("half"):
            return self.findings.stability
        halves = {
            (name.replace("_", "-"), labels): self._each(self.done.select("half", method, k), name)
            for name, method in _STABLE_MAPS.items()
            for k, labels in enumerate(("real", "shuffled"))
        }
        return pd.concat([stability_table(halves), self.findings.stability], ignore_index=True)

    def _each(self, tasks: Sequence[Task], name: str) -> list[Array]:
        return [getattr(self.done.outcome(task).atlases[self.number], name) for task in tasks]

    def _mean(self, tasks: Sequence[Task], name: str) -> Array:
        persons = self.cohort.persons
        people = [len(set(persons[task.split.test])) for task in tasks]
        return np.average(self._each(tasks, name), axis=0, weights=people)
