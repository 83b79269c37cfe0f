from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from bids_idgcn import IDGCNClassifier
from bids_idgcn.core.results import MAIN, REFERENCES
from bids_idgcn.core.settings import COMPARISONS, EvaluationSettings
from bids_idgcn.evaluation.splits import fold_splits
from bids_idgcn.evaluation.tasks import Task, probabilities, run_tasks
from tests.cohorts import make_cohort, with_atlases

COHORT, PROBE = make_cohort(90), make_cohort(12, seed=5)
SYSTEMS = [("paper", MAIN), *(("default", name) for name in (MAIN, *REFERENCES, *COMPARISONS))]


def predict(cohort, tasks, preset="default", workers=1, probe=None, before=lambda task: None):
    """Each task's probabilities for its test fold, or for ``probe``."""
    graph_network = preset == "paper" or any("gcn" in t.method.split("-")[:2] for t in tasks)
    sizes = {"epochs": 3 if graph_network else None, "features": 8 if preset == "paper" else None}
    classifier, found = IDGCNClassifier(preset, **sizes), {}

    def do(task, sides):
        before(task)
        sides = sides if probe is None else sides._replace(test=classifier.tensors(probe))
        found[task] = probabilities(task.method, classifier.procedure(cohort), sides)

    run_tasks(tasks, classifier.tensors(cohort), 0, workers, do)
    return [found[task] for task in tasks]


def splits(cohort, folds=3):
    return fold_splits(cohort.samples, EvaluationSettings(folds=folds), 0)


@pytest.mark.parametrize(("preset", "method"), SYSTEMS)
def test_test_fold_labels_and_data_do_not_change_the_fitted_model(preset, method):
    split = splits(COHORT)[0]
    changed = COHORT[:]
    changed.samples.loc[split.test, "label"] = 1 - COHORT.labels[split.test]
    changed.samples.loc[split.test, "site"] = "other"
    changed.correlation[split.test] *= -0.3
    changed.variability[split.test] += 5
    before, after = (predict(c, [Task(split, method)], preset, 1, PROBE) for c in (COHORT, changed))
    np.testing.assert_allclose(after, before, atol=1e-6)


@pytest.mark.parametrize(("preset", "method"), SYSTEMS)
def test_shuffled_labels_score_at_chance(preset, method):
    cohort = make_cohort(300)
    tasks = [Task(split, method, permutation=1) for split in splits(cohort, 2)]
    labels = tasks[0].labels(cohort, 0)
    aucs = [
        roc_auc_score(labels[task.split.test], probability)
        for task, probability in zip(tasks, predict(cohort, tasks, preset), strict=True)
    ]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("method", ["tangent-ridge", "svm", "random-forest"])
def test_baselines_find_a_real_effect_in_either_atlas(method):
    split, blank = splits(COHORT)[0], make_cohort(90, regions=12, effect=0)
    for cohort in (COHORT, with_atlases(blank, COHORT)):
        (probability,) = predict(cohort, [Task(split, method)])
        assert ((probability > 0.5) == COHORT.labels[split.test]).mean() > 0.8


def test_the_confounds_reference_reads_motion_and_not_the_brain():
    moving = replace(COHORT, samples=COHORT.samples.assign(mean_fd=COHORT.labels, age=np.nan))
    task = Task(splits(COHORT)[0], "confounds")
    still, moved = (
        roc_auc_score(c.labels[task.split.test], predict(c, [task])[0]) for c in (COHORT, moving)
    )
    assert (still, moved) == (0.5, 1)


def test_results_do_not_depend_on_threads_or_on_a_card_that_was_full():
    methods = [(MAIN, 0), (MAIN, 1), ("tangent-ridge", 0)]
    tasks = [Task(split, *method) for split in splits(COHORT) for method in methods]
    expected = [predict(COHORT, tasks[number:], probe=PROBE)[0] for number in range(7)]
    unlucky = set(tasks[1::3])

    def fill_the_card(task):
        if task in unlucky:
            unlucky.remove(task)
            raise torch.OutOfMemoryError

    found = predict(COHORT, tasks, workers=4, probe=PROBE, before=fill_the_card)
    np.testing.assert_allclose(found[:7], expected, atol=1e-6)
    assert not unlucky
