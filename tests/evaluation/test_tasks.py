from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from bids_idgcn import IDGCNClassifier
from bids_idgcn.core.results import METHOD_NAMES
from bids_idgcn.core.settings import EvaluationSettings
from bids_idgcn.evaluation import tasks as validation
from bids_idgcn.evaluation.splits import fold_splits
from bids_idgcn.evaluation.tasks import Task, run_tasks
from tests.cohorts import make_cohort

COHORT, PROBE = make_cohort(90), make_cohort(12, seed=5)
SYSTEMS = [("paper", "idgcn"), *(("default", method) for method in METHOD_NAMES)]


def predict(model, cohort):
    return model.predict_proba(cohort)[:, 1] if hasattr(model, "fit") else model(cohort)


def fit(cohort, tasks, preset="default", workers=1):
    models = {}
    classifier = IDGCNClassifier(preset, epochs=3, features=8 if preset == "paper" else None)
    run_tasks(tasks, cohort, classifier, workers, lambda t, _, model: models.update({t: model}))
    return [models[task] for task in tasks]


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
    before, after = (fit(own, [Task(split, method)], preset)[0] for own in (COHORT, changed))
    np.testing.assert_array_equal(predict(after, PROBE), predict(before, PROBE))


@pytest.mark.parametrize(("preset", "method"), SYSTEMS)
def test_shuffled_labels_score_at_chance(preset, method):
    cohort = make_cohort(300)
    tasks = [Task(split, method, permutation=1) for split in splits(cohort, 2)]
    labels = tasks[0].labels(cohort, 0)
    aucs = [
        roc_auc_score(labels[task.split.test], predict(model, cohort[task.split.test]))
        for task, model in zip(tasks, fit(cohort, tasks, preset), strict=True)
    ]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("method", ["tangent-ridge", "svm", "random-forest"])
def test_baselines_find_a_real_effect(method):
    split = splits(COHORT)[0]
    probability = predict(fit(COHORT, [Task(split, method)])[0], COHORT[split.test])
    assert ((probability > 0.5) == COHORT.labels[split.test]).mean() > 0.8


def test_the_confounds_reference_reads_motion_and_not_the_brain():
    moving = replace(COHORT, samples=COHORT.samples.assign(mean_fd=COHORT.labels, age=np.nan))
    split = splits(COHORT)[0]
    still, moved = (
        roc_auc_score(c.labels[split.test], fit(c, [Task(split, "confounds")])[0](c[split.test]))
        for c in (COHORT, moving)
    )
    assert (still, moved) == (0.5, 1)


def test_results_do_not_depend_on_how_the_work_is_split(monkeypatch):
    methods = [("idgcn", 0), ("idgcn", 1), ("tangent-ridge", 0)]
    tasks = [Task(split, *method) for split in splits(COHORT) for method in methods]
    expected = [predict(fit(COHORT, [task])[0], PROBE) for task in tasks]
    for device in ("cpu", "cuda"):  # the grouping for a GPU, with the networks still on the CPU
        monkeypatch.setattr(validation, "choose_device", lambda _, d=device: (torch.device(d), ""))
        found = [predict(model, PROBE) for model in fit(COHORT, tasks, workers=4)]
        np.testing.assert_allclose(found, expected, atol=1e-6)
