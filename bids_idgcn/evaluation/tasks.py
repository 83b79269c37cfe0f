"""Cross-validation as a list of independent tasks, which shards can share and reruns can skip."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from bids_idgcn.core.records import Array
from bids_idgcn.core.results import MAIN
from bids_idgcn.core.settings import EvaluationSettings
from bids_idgcn.evaluation.permutations import moved_share, shuffle_labels
from bids_idgcn.evaluation.splits import Split, fold_splits
from bids_idgcn.models.baselines import BASELINES, Predictor
from bids_idgcn.models.classifier import IDGCNClassifier, fit_classifiers
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.dealing import derive_seed
from bids_idgcn.models.devices import choose_device, single_threaded, thread_map
from bids_idgcn.models.training_set import TrainingSet

FREE_SHARE = 0.8

_ABLATIONS: dict[str, dict[str, Any]] = {
    MAIN: {},
    "idgcn-static": {"dynamic_features": 0},
    "idgcn-no-edges": {"neighbors": 0},
}
_TASKS_IN_CPU_GROUP = 12
_MOST_TASKS_IN_GPU_GROUP = 64
_HOST_BYTES_IN_GPU_GROUP = 2**31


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
        return shuffle_labels(cohort.samples, self.split.parts, seed)


Finish = Callable[[Task, TrainingSet, IDGCNClassifier | Predictor], None]


def permutation_tasks(
    cohort: Cohort, folds: Sequence[Split], settings: EvaluationSettings, seed: int
) -> list[Task]:
    """The first repeat again, for each permutation.

    Shuffling within the real folds lets all permutations share a fold's features. At small sites
    that would leave most labels in place, so there the folds are dealt anew for each shuffle.
    """
    shuffles = range(1, settings.permutations + 1)
    first = [split for split in folds if split.repeat == 1]
    dealt = settings.cv == "kfold" and settings.folds_file is None
    if not shuffles or not dealt or moved_share(cohort.samples, first[0].parts) >= FREE_SHARE:
        return [Task(split, MAIN, shuffle) for split in first for shuffle in shuffles]
    anywhere, once, tasks = np.zeros(len(cohort), dtype=int), replace(settings, repeats=1), []
    for shuffle in shuffles:
        labels = Task(replace(first[0], parts=anywhere), MAIN, shuffle).labels(cohort, seed)
        own = fold_splits(cohort.samples.assign(label=labels), once, derive_seed(seed, shuffle))
        tasks += [Task(replace(split, parts=anywhere), MAIN, shuffle) for split in own]
    return tasks


def variant(classifier: IDGCNClassifier, method: str) -> IDGCNClassifier:
    """An ablation changes one thing in ``classifier``; the paper's other systems are its own."""
    if method in _ABLATIONS:
        return clone(classifier).set_params(**_ABLATIONS[method])
    return clone(classifier).set_params(preset=method, features=None, dynamic_features=None)


def run_tasks(
    tasks: Sequence[Task], cohort: Cohort, classifier: IDGCNClassifier, workers: int, finish: Finish
) -> None:
    """Fit every task, and hand each fitted model to ``finish``, on any thread, once it is ready.

    On a CPU each thread takes the tasks of one split, one at a time. On a GPU a group of tasks
    trains as one model, while a second group's features are being prepared.
    """
    on_cpu = choose_device(classifier.device)[0].type == "cpu"
    groups = list(_cpu_groups(tasks) if on_cpu else _gpu_groups(tasks, cohort))
    outer = max(1, min(workers if on_cpu else min(2, workers), len(groups)))
    inner, seed = workers // outer, classifier.random_state

    def run_group(group: Sequence[Task]) -> None:
        shared = {
            split: TrainingSet(cohort[split.train], cohort.labels[split.train], split.seed(seed))
            for split in dict.fromkeys(task.split for task in group)
        }

        def training_set(task: Task) -> TrainingSet:
            if not task.permutation:
                return shared[task.split]
            return shared[task.split].relabelled(task.labels(cohort, seed)[task.split.train])

        for together in _cut(group, 1 if on_cpu else len(group)):
            sets = {task: training_set(task) for task in together}
            networks = {t: variant(classifier, t.method) for t in sets if t.method not in BASELINES}
            fit_classifiers([(network, sets[task]) for task, network in networks.items()], inner)

            def conclude(task: Task, sets: Any = sets, networks: Any = networks) -> None:
                model = networks[task] if task in networks else BASELINES[task.method](sets[task])
                finish(task, sets[task], model)

            list(thread_map(conclude, together, min(inner, len(together))))

    with single_threaded():
        list(thread_map(run_group, groups, outer))


def _cut(tasks: Sequence[Task], size: int) -> list[Sequence[Task]]:
    return [tasks[start : start + size] for start in range(0, len(tasks), size)]


def _cpu_groups(tasks: Sequence[Task]) -> Iterator[Sequence[Task]]:
    by_split: dict[Split, list[Task]] = {}
    for task in tasks:
        by_split.setdefault(task.split, []).append(task)
    for own in by_split.values():
        yield from _cut(own, _TASKS_IN_CPU_GROUP)


def _gpu_groups(tasks: Sequence[Task], cohort: Cohort) -> list[Sequence[Task]]:
    feature_bytes = 2 * cohort.correlation.nbytes
    size = min(_MOST_TASKS_IN_GPU_GROUP, _HOST_BYTES_IN_GPU_GROUP // feature_bytes)
    return _cut(tasks, max(1, size))
