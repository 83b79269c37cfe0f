"""Doing the tasks of a training analysis, and keeping what each one leaves behind."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch

from bids_idgcn.core.errors import IDGCNError
from bids_idgcn.core.results import MAIN
from bids_idgcn.core.settings import RunSettings
from bids_idgcn.core.workers import cpus, progress
from bids_idgcn.derivatives.analyses import TaskStore
from bids_idgcn.evaluation.outcome import AtlasOutcome, Outcome
from bids_idgcn.evaluation.tasks import Sides, Task, probabilities, run_tasks
from bids_idgcn.explain.accounts import edge_maps, people, predictions
from bids_idgcn.models.baselines import TangentRidge
from bids_idgcn.models.classifier import IDGCNClassifier
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.devices import fetch, single_threaded

logger = logging.getLogger(__name__)

# Memory, in copies of the cohort's correlations: what all threads share, and what each one holds.
_SHARED_COPIES, _COPIES_IN_THREAD = 4, 12
_LIBRARIES_MB = 600


class Training:
    """The labelled cohort, its tasks, and where their outcomes are kept."""

    def __init__(
        self, cohort: Cohort, classifier: IDGCNClassifier, tasks: Sequence[Task], store: TaskStore
    ) -> None:
        self.classifier, self.tasks, self.store = classifier, tasks, store
        self.whole, self.procedure = classifier.tensors(cohort), classifier.procedure(cohort)
        self._model: IDGCNClassifier | None = None

    def do_missing(self, running: RunSettings) -> None:
        mine = [t for t in self.tasks if not running.shard or running.shard.owns(t.name)]
        missing = [task for task in mine if not self._is_done(task)]
        logger.info("%d of %d tasks to do.", len(missing), len(mine))
        with progress("Training", len(missing)) as advance:

            def do(task: Task, sides: Sides) -> None:
                self.store.save(task.name, self._do(task, sides).as_arrays())
                logger.debug("Finished %s.", task.name)
                advance()

            seed = self.classifier.random_state
            run_tasks(missing, self.whole, seed, self._threads(running), do)

    def outcome(self, task: Task) -> Outcome:
        return Outcome.from_arrays(self.store.load(task.name))

    @property
    def model(self) -> IDGCNClassifier:
        """The final model: the one just fitted, or else that of an earlier call or shard."""
        if self._model is None:
            self._model = IDGCNClassifier.load(self.store.path / "model", self.classifier.device)
        return self._model

    def features(self, atlas: int) -> torch.Tensor:
        """Everyone's edges as the model reads them, with NaN where they were filled in."""
        tensors = self.whole[atlas]
        if self.procedure.recipe.connectivity != "tangent":
            return tensors.correlation
        with single_threaded():
            return tensors.tangent().masked_fill(tensors.correlation.isnan(), torch.nan)

    def _threads(self, running: RunSettings) -> int:
        """On a GPU, a second thread keeps the card busy while the first is in Python."""
        most = cpus(running) if self.whole[0].device.type == "cpu" else min(2, cpus(running))
        if running.mem_mb is None:
            return most
        megabytes = sum(own.cohort.correlation.nbytes for own in self.whole) / 2**20
        free = running.mem_mb - _LIBRARIES_MB - _SHARED_COPIES * megabytes
        return int(np.clip(free // (100 + _COPIES_IN_THREAD * megabytes), 1, most))

    def _is_done(self, task: Task) -> bool:
        with suppress(IDGCNError):
            return self.store.has(task.name) and (task.split.kind != "final" or bool(self.model))
        return False

    def _do(self, task: Task, sides: Sides) -> Outcome:
        threshold = sides.training[0].prevalence
        if task.method == MAIN:
            return self._fit_and_explain(task, sides)
        if task.split.kind == "fold":
            probability = probabilities(task.method, self.procedure, sides)
            return Outcome(threshold=threshold, probability=probability)
        maps = [AtlasOutcome(ridge_weights=fetch(TangentRidge(t).weight)) for t in sides.training]
        return Outcome(threshold=threshold, atlases=tuple(maps))

    def _fit_and_explain(self, task: Task, sides: Sides) -> Outcome:
        split, committee = task.split, self.procedure.fit(sides.training)
        reading = committee.read(sides.test, sides.test[0].cohort.sites)
        if split.kind == "final":
            self._model = self.classifier.adopt(committee, sides.test)
            self._model.save(self.store.path / "model")
        shuffled = split.kind == "fold" and task.permutation > 0
        explained = split.kind == "fold" and split.repeat == 1 and not shuffled
        atlases = [
            replace(
                people(reading, atlas, lesions=True) if explained else AtlasOutcome(),
                **edge_maps(reading, sides.training, atlas, importance_only=shuffled),
            )
            for atlas in range(len(sides.test))
        ]
        return replace(predictions(reading), atlases=tuple(atlases))
