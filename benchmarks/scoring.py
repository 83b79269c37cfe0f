"""Cross-validated scores without the explanations and the report, for sweeps."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import joblib
import pandas as pd

from bids_idgcn import IDGCNClassifier
from bids_idgcn.core.settings import EvaluationSettings
from bids_idgcn.evaluation.metrics import metrics_table
from bids_idgcn.evaluation.splits import Split, fold_splits
from bids_idgcn.evaluation.tasks import Task, run_tasks
from bids_idgcn.models.baselines import Predictor
from bids_idgcn.models.cohort import Cohort
from bids_idgcn.models.training_set import TrainingSet
from bids_idgcn.phenotypes.folds_file import read_folds
from bids_idgcn.workflows.publishing import decided, prediction_rows


def given_splits(cohort: Cohort, path: Path) -> list[Split]:
    folds = read_folds(path, cohort.persons.tolist()).to_numpy()
    return fold_splits(cohort.samples, EvaluationSettings(), 0, folds)


def held_out(
    cohort: Cohort, split: Split, training: TrainingSet, model: IDGCNClassifier | Predictor
) -> pd.DataFrame:
    test, network = cohort[split.test], isinstance(model, IDGCNClassifier)
    probability = model.predict_proba(test)[:, 1] if network else model(test)
    outcome = decided(probability, training.prevalence)
    return prediction_rows(split.test, outcome, split.repeat, split.fold)


def cross_validated(
    cohort: Cohort, splits: Sequence[Split], methods: Sequence[str], classifier: IDGCNClassifier
) -> dict[str, pd.DataFrame]:
    """Each method's out-of-fold predictions."""
    rows = defaultdict(list)

    def finish(task: Task, training: TrainingSet, model: IDGCNClassifier | Predictor) -> None:
        rows[task.method].append(held_out(cohort, task.split, training, model))

    tasks = [Task(split, method) for split in splits for method in methods]
    run_tasks(tasks, cohort, classifier, joblib.cpu_count(), finish)
    return {method: pd.concat(rows[method], ignore_index=True) for method in methods}


def scored(cohort: Cohort, predictions: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return metrics_table(cohort.samples, predictions, seed=0)
