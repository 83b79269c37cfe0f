"""Cross-validation as a list of independent tasks, which shards can share and reruns can skip."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import expit

from bids_idgcn.core.presets import RECIPES
from bids_idgcn.core.records import Array
from bids_idgcn.core.results import MAIN, REFERENCES
from bids_idgcn.core.settings import EvaluationSettings
from bids_idgcn.evaluation.confounds_reference import fit_confounds
from bids_idgcn.evaluation.permutations import moved_share, shuffles
from bids_idgcn.evaluation.splits import Split, fold_splits
from bids_idgcn.models.baselines import BASELINES
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.committee import Procedure
from bids_idgcn.models.dealing import derive_seed
from bids_idgcn.models.devices import single_threaded, thread_map
from bids_idgcn.models.tensors import CohortTensors
from bids_idgcn.models.training_set import TrainingSet

FREE_SHARE = 0.8
RIDGE, CONFOUNDS = REFERENCES

ABLATIONS: dict[str, dict[str, Any]] = {
    "idgcn-static": {"dynamic_features": 0},
    "idgcn-no-edges": {"neighbors": 0},
}


class Task(NamedTuple):
    """One method on one split. ``permutation`` 0 has the real labels."""

    split: Split
    method: str = MAIN
    permutation: int = 0

    @property
    def name(self) -> str:
        return f"{self.split.name}_{self.method}_{self.permutation}"

    def labels(self, cohort: Cohort, seed: int) -> Array:
        """The whole cohort's labels; all folds of one permutation see the same."""
        if not self.permutation:
            return cohort.labels
        seed = derive_seed(seed, self.split.kind == "half", self.split.repeat, 0, self.permutation)
        return shuffles(cohort.samples, self.split.parts, seed, 1)[0]


class Sides(NamedTuple):
    """Both sides of a split, in each atlas. Outside the folds, a model is tested on its own."""

    training: list[TrainingSet]
    test: list[CohortTensors]

    @classmethod
    def of(cls, split: Split, whole: Sequence[CohortTensors], seed: int) -> "Sides":
        """Only folds are scored, so only they need a tangent space of their own."""
        held_out = split.kind == "fold"
        parts = [own.part(split.train, shares_space=not held_out) for own in whole]
        training = [TrainingSet(own, own.cohort.labels, split.seed(seed)) for own in parts]
        return cls(training, [own.part(split.test) for own in whole] if held_out else parts)


def list_tasks(
    cohort: Cohort, splits: Sequence[Split], settings: EvaluationSettings, seed: int
) -> list[Task]:
    kinds = {
        "fold": [(method, 0) for method in (MAIN, *REFERENCES, *settings.comparisons)],
        "final": [(MAIN, 0)],
        "half": [(method, shuffle) for shuffle in (0, 1) for method in (MAIN, RIDGE)],
    }
    tasks = [Task(split, *own) for split in splits for own in kinds[split.kind]]
    folds = [split for split in splits if split.kind == "fold"]
    return tasks + permutation_tasks(cohort, folds, settings, seed)


def permutation_tasks(
    cohort: Cohort, folds: Sequence[Split], settings: EvaluationSettings, seed: int
) -> list[Task]:
    """The first repeat again, for each permutation.

    Shuffling within the real folds lets all permutations share a fold's features. At small sites
    that would leave most labels in place, so there the folds are dealt anew for each shuffle.
    """
    numbers = range(1, settings.permutations + 1)
    first = [split for split in folds if split.repeat == 1]
    dealt = settings.cv == "kfold" and settings.folds_file is None
    if not numbers or not dealt or moved_share(cohort.samples, first[0].parts) >= FREE_SHARE:
        return [Task(split, MAIN, shuffle) for split in first for shuffle in numbers]
    anywhere, once, tasks = np.zeros(len(cohort), dtype=int), replace(settings, repeats=1), []
    for shuffle in numbers:
        labels = Task(replace(first[0], parts=anywhere), MAIN, shuffle).labels(cohort, seed)
        own = fold_splits(cohort.samples.assign(label=labels), once, derive_seed(seed, shuffle))
        tasks += [Task(replace(split, parts=anywhere), MAIN, shuffle) for split in own]
    return tasks


def probabilities(method: str, procedure: Procedure, sides: Sides) -> Array:
    """Fit a method on one side, and predict the other. ``procedure`` is ID-GCN's."""
    training, test = sides.training[0], sides.test[0].cohort
    if method == CONFOUNDS:
        known = training.cohort.samples, training.labels, training.weights
        return fit_confounds(*known, procedure.covariates)(test.samples)
    if method in BASELINES:
        return np.mean([BASELINES[method](own)(new) for own, new in zip(*sides, strict=True)], 0)
    committee = _variant(procedure, method).fit(sides.training)
    return expit(committee.read(sides.test, test.sites).log_odds())


def _variant(procedure: Procedure, method: str) -> Procedure:
    """An ablation changes one thing in ID-GCN. The paper's other systems are their own."""
    if method == MAIN:
        return procedure
    if method in ABLATIONS:
        return Procedure(replace(procedure.recipe, **ABLATIONS[method]), procedure.covariates)
    shared = {name: getattr(procedure.recipe, name) for name in ("neighbors", "batch_size")}
    return Procedure(replace(RECIPES[method], **shared, **procedure.schedule))


def run_tasks(
    tasks: Sequence[Task],
    whole: Sequence[CohortTensors],
    seed: int,
    workers: int,
    do: Callable[[Task, Sides], None],
) -> None:
    """Call ``do`` for every task, on threads. A split's tasks share all that needs no label.

    Tasks that find the card full are done last, one at a time, with the card to themselves.
    """
    splits = _OpenSplits(tasks, whole, seed)

    def attempt(task: Task, failures: tuple[type[Exception], ...] = ()) -> Task | None:
        try:
            do(task, splits.sides(task))
        except failures:
            return task
        finally:
            splits.release(task)
        return None

    with single_threaded():
        ordered = _interleaved(tasks, workers)
        left = list(thread_map(lambda t: attempt(t, (torch.OutOfMemoryError,)), ordered, workers))
        for task in filter(None, left):
            attempt(task)


class _OpenSplits:
    """Holds a split's tensors from its first task until its last."""

    def __init__(self, tasks: Sequence[Task], whole: Sequence[CohortTensors], seed: int) -> None:
        self._whole, self._seed, self._lock = whole, seed, Lock()
        self._left = Counter(task.split for task in tasks)
        self._open: dict[Split, Sides] = {}

    def sides(self, task: Task) -> Sides:
        with self._lock:
            if task.split not in self._open:
                self._open[task.split] = Sides.of(task.split, self._whole, self._seed)
            sides = self._open[task.split]
        if not task.permutation:
            return sides
        labels = task.labels(self._whole[0].cohort, self._seed)[task.split.train]
        return sides._replace(training=[own.relabelled(labels) for own in sides.training])

    def release(self, task: Task) -> None:
        with self._lock:
            self._left[task.split] -= 1
            if self._left[task.split] <= 0:
                self._open.pop(task.split, None)


def _interleaved(tasks: Sequence[Task], workers: int) -> list[Task]:
    """Each thread starts on a split of its own, and few splits are open at a time."""
    by_split: dict[Split, list[Task]] = {}
    for task in tasks:
        by_split.setdefault(task.split, []).append(task)
    groups = list(by_split.values())
    waves = (
        zip_longest(*groups[first : first + workers]) for first in range(0, len(groups), workers)
    )
    return [task for turn in chain.from_iterable(waves) for task in turn if task]
