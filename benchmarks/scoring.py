"""Cross-validated scores without the explanations and the report, for sweeps."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import joblib
import pandas as pd

from bids_idgcn import Cohort, IDGCNClassifier
from bids_idgcn.core.settings import EvaluationSettings
from bids_idgcn.evaluation.metrics import metrics_table
from bids_idgcn.evaluation.outcome import Outcome
from bids_idgcn.evaluation.predictions import prediction_rows
from bids_idgcn.evaluation.splits import Split, fold_splits
from bids_idgcn.evaluation.tasks import Sides, Task, probabilities, run_tasks
from bids_idgcn.phenotypes.folds_file import read_folds

System = tuple[str, IDGCNClassifier]  # a method, and the ID-GCN that it is run beside


def given_splits(cohort: Cohort, path: Path) -> list[Split]:
    folds = read_folds(path, cohort.persons.tolist()).to_numpy()
    return fold_splits(cohort.samples, EvaluationSettings(), 0, folds)


def drawn_splits(cohort: Cohort, **settings: object) -> list[Split]:
    return fold_splits(cohort.samples, EvaluationSettings(**settings), seed=0)


def cross_validated(
    cohort: Cohort, splits: Sequence[Split], systems: Mapping[str, System] | Sequence[str]
) -> dict[str, pd.DataFrame]:
    """Each system's out-of-fold predictions. A bare name is that method beside the default."""
    if not isinstance(systems, Mapping):
        systems = {method: (method, IDGCNClassifier()) for method in systems}
    procedures = {name: (method, own.procedure(cohort)) for name, (method, own) in systems.items()}
    rows = defaultdict(list)

    def do(task: Task, sides: Sides) -> None:
        found, split = probabilities(*procedures[task.method], sides), task.split
        outcome = Outcome(threshold=sides.training[0].prevalence, probability=found)
        rows[task.method].append(prediction_rows(split.test, outcome, split.repeat, split.fold))

    tasks = [Task(split, name) for split in splits for name in systems]
    run_tasks(tasks, IDGCNClassifier().tensors(cohort), 0, joblib.cpu_count(), do)
    return {name: pd.concat(rows[name], ignore_index=True) for name in systems}


def scored(cohort: Cohort, predictions: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return metrics_table(cohort.samples, predictions, seed=0)
