"""The tasks of a training analysis, and what each one leaves behind."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from bids_idgcn.core.errors import IDGCNError
from bids_idgcn.core.records import Array
from bids_idgcn.core.results import MAIN, REFERENCES
from bids_idgcn.core.settings import EvaluationSettings, RunSettings
from bids_idgcn.core.workers import progress, worker_count
from bids_idgcn.derivatives.analyses import TaskStore
from bids_idgcn.evaluation.splits import Split
from bids_idgcn.evaluation.tasks import Task, permutation_tasks, run_tasks
from bids_idgcn.explain.inversion import attributions, edge_importance, kept_edges
from bids_idgcn.explain.lesions import lesioned_log_odds
from bids_idgcn.explain.patterns import haufe_pattern
from bids_idgcn.explain.ranking import strongest
from bids_idgcn.models.baselines import Predictor, TangentRidge
from bids_idgcn.models.classifier import IDGCNClassifier
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.dealing import person_weights
from bids_idgcn.models.training_set import TrainingSet
from bids_idgcn.workflows.publishing import decided

logger = logging.getLogger(__name__)

RIDGE = REFERENCES[0]
# A worker holds a copy of its training rows, their tangent vectors and their node features.
_COHORT_COPIES_IN_WORKER = 7


def list_tasks(
    cohort: Cohort, splits: Sequence[Split], settings: EvaluationSettings, seed: int
) -> list[Task]:
    tasks = []
    for split in splits:
        if split.kind == "half":
            tasks += [
                Task(split, method, shuffle) for shuffle in (0, 1) for method in (MAIN, RIDGE)
            ]
        elif split.kind == "final":
            tasks.append(Task(split))
        else:
            tasks += [Task(split, method) for method in (MAIN, *REFERENCES, *settings.comparisons)]
    folds = [split for split in splits if split.kind == "fold"]
    return tasks + permutation_tasks(cohort, folds, settings, seed)


@dataclass(frozen=True, eq=False)
class Work:
    """The labelled cohort, its tasks, and where their outcomes are kept."""

    cohort: Cohort
    classifier: IDGCNClassifier
    tasks: Sequence[Task]
    store: TaskStore

    def do_missing(self, running: RunSettings) -> None:
        mine = [t for t in self.tasks if not running.shard or running.shard.owns(t.name)]
        missing = [task for task in mine if not self._is_done(task)]
        logger.info("%d of %d tasks to do.", len(missing), len(mine))
        megabytes = 50 + _COHORT_COPIES_IN_WORKER * self.cohort.correlation.nbytes // 2**20
        with progress("Training", len(missing)) as advance:

            def finish(
                task: Task, training: TrainingSet, model: IDGCNClassifier | Predictor
            ) -> None:
                self.store.save(task.name, self._outcome(task, training, model))
                logger.debug("Finished %s.", task.name)
                advance()

            run_tasks(
                missing, self.cohort, self.classifier, worker_count(running, megabytes), finish
            )

    def final_model(self) -> IDGCNClassifier:
        return IDGCNClassifier.load(self.store.path / "model", self.classifier.device)

    def _is_done(self, task: Task) -> bool:
        try:
            return self.store.has(task.name) and (
                task.split.kind != "final" or bool(self.final_model())
            )
        except IDGCNError:
            return False

    def _outcome(
        self, task: Task, training: TrainingSet, model: IDGCNClassifier | Predictor
    ) -> dict[str, Array]:
        split = task.split
        if isinstance(model, TangentRidge) and split.kind == "half":
            return {"ridge-weights": model.weight}
        test = self.cohort[split.test] if split.kind == "fold" else training.cohort
        if not isinstance(model, IDGCNClassifier):
            return decided(model(test), training.prevalence)
        fitted, weights = model.model_, person_weights(test.persons)
        inputs = model.inputs(test) if split.kind == "fold" else fitted.training_inputs(training)
        log_odds = fitted.log_odds(inputs)
        outcome = decided(expit(log_odds), model.threshold_)
        if task.method != MAIN:
            return outcome
        outcome["importance"] = edge_importance(fitted, inputs, weights).astype(np.float32)
        if task.permutation and split.kind == "fold":
            return outcome
        outcome["kept"] = kept_edges(fitted)
        outcome["haufe"] = haufe_pattern(test.correlation, log_odds, weights)
        if split.kind == "final":
            model.remember(training).save(self.store.path / "model")
        elif split.kind == "fold" and split.repeat == 1:
            outcome["lesions"] = lesioned_log_odds(fitted, inputs)
            outcome["thresholds"] = np.full(len(test), model.threshold_)
            outcome |= strongest(attributions(fitted, inputs))
        return outcome
