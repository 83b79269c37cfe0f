import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as reference

from bids_idgcn.evaluation.confounding import assess_confounding
from bids_idgcn.evaluation.metrics import corrected_mean, differences_table, metrics_table
from bids_idgcn.evaluation.scores import scores
from tests.cohorts import make_samples


def predictions(probability, folds=5):
    rows = np.arange(len(probability))
    return pd.DataFrame(
        {"row": rows, "repeat": 1, "fold": rows % folds, "probability": probability}
    ).assign(predicted=np.asarray(probability) > 0.5)


def noisy(samples, seed=0):
    return stats.norm.cdf(
        samples["label"] - 0.5 + np.random.default_rng(seed).normal(size=len(samples))
    )


def test_weighted_scores_equal_scikit_learns():
    random = np.random.default_rng(0)
    label, weights = random.integers(2, size=200), random.random(200)
    probability = np.round((label + 2 * random.random(200)) / 3, 1)  # with ties
    called, weighted = probability > 0.4, {"sample_weight": weights}
    found = scores(label, probability, called, weights[:, None])
    expected = {
        "auc": reference.roc_auc_score(label, probability, **weighted),
        "brier": reference.brier_score_loss(label, probability, **weighted),
        "specificity": reference.recall_score(label, called, pos_label=0, **weighted),
    } | {
        name: getattr(reference, f"{name}_score")(label, called, **weighted)
        for name in ("accuracy", "balanced_accuracy", "precision", "recall", "f1")
    }
    assert {name: found[name].item() for name in expected} == pytest.approx(expected)


def test_calibration_error_is_the_mean_gap_over_bins():
    probability = np.array([0.25] * 4 + [0.95] * 4)
    label = np.array([1, 0, 0, 0, 1, 1, 0, 0])
    found = scores(label, probability, label, np.ones((8, 1)))["calibration_error"]
    assert found == pytest.approx(0.45 / 2)


def test_interval_of_accuracy_is_about_binomial_and_extra_visits_do_not_narrow_it():
    samples = make_samples(400)
    probability, rows = noisy(samples), np.r_[np.arange(400), np.tile(np.arange(100), 3)]
    once, often = (
        metrics_table(samples.iloc[own], {"idgcn": predictions(probability[own])}, 0)
        .query("scope == 'overall' and metric == 'accuracy'")
        .iloc[0]
        for own in (rows[:400], rows)
    )
    width = 2 * 1.96 * np.sqrt(once.value * (1 - once.value) / 400)
    assert once.ci_high - once.ci_low == pytest.approx(width, rel=0.12)
    assert (often.n, often.value, often.ci_low) == pytest.approx((400, once.value, once.ci_low))


def test_a_score_that_only_knows_the_site_has_no_within_site_auc():
    site = np.arange(300) % 3
    samples = make_samples(300, labels=np.random.default_rng(0).random(300) < 0.1 + 0.4 * site)
    table = metrics_table(samples, {"idgcn": predictions(0.1 + 0.4 * site)}, 0)
    overall = table.query("scope == 'overall'").set_index("metric")["value"]
    assert overall["auc"] > 0.8
    assert overall["within_site_auc"] == 0.5
    assert assess_confounding(samples, None).confounded
    assert not assess_confounding(make_samples(300), None).confounded


def test_a_site_with_one_class_has_accuracy_but_no_auc():
    samples = make_samples(30, labels=np.arange(30) % 3 == 0)
    table = metrics_table(samples, {"idgcn": predictions(noisy(samples))}, 0)
    site = table.query("site == 'site0'").set_index("metric")["value"]
    assert np.isnan(site["auc"])
    assert site["accuracy"] == site["recall"]


def test_corrected_t_widens_the_plain_one_as_nadeau_and_bengio_say():
    values = pd.Series(np.random.default_rng(0).normal(0.02, 0.02, 25))
    t = stats.ttest_1samp(values, 0).statistic / np.sqrt(1 + 25 / 4)
    assert corrected_mean(values, folds=5).p == pytest.approx(2 * stats.t.sf(t, 24))


def test_differences_are_paired_by_fold():
    samples = make_samples(300)
    good, guess = predictions(noisy(samples)), predictions(np.random.default_rng(1).random(300))
    table = metrics_table(samples, {"idgcn": good, "svm": good, "confounds": guess}, 0)
    found = differences_table(table).query("metric == 'auc'").set_index("method")
    assert found.loc["svm", ["difference", "p"]].tolist() == [0, 1]
    assert found.at["confounds", "ci_low"] > 0


def test_folds_that_agree_by_luck_give_no_narrow_interval():
    samples = make_samples(18, labels=[0, 0, 0, 1, 1, 1] * 3)
    probability = np.tile([0.1, 0.2, 0.6, 0.4, 0.7, 0.8], 3)
    rows = pd.DataFrame({"row": range(18), "repeat": 1, "fold": np.arange(18) // 6})
    rows = rows.assign(probability=probability, predicted=probability > 0.5)
    table = metrics_table(samples, {"idgcn": rows}, seed=0)
    found = table.query("scope == 'fold-mean' and metric == 'auc'").iloc[0]
    assert found["value"] == pytest.approx(8 / 9)
    assert found["ci_low"] < 0.75
