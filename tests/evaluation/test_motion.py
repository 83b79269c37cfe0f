from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from bids_idgcn.evaluation.metrics import metrics_table
from bids_idgcn.evaluation.motion import motion_table
from tests.cohorts import make_samples
from tests.evaluation.test_metrics import noisy, predictions


def movers(people=300):
    random, samples = np.random.default_rng(0), make_samples(people)
    return samples.assign(
        age=random.uniform(8, 24, people),
        sex=random.choice(["F", "M"], people),
        mean_fd=np.exp(random.normal(-2.3 + 0.7 * samples["label"], 0.5)),
    )


def overall(samples, probability):
    table = metrics_table(samples, {"idgcn": predictions(probability)}, 0)
    return table.query("scope == 'overall'").set_index("metric")


def test_matched_auc_equals_a_count_of_the_matched_pairs():
    samples = movers(150)
    samples["score"] = noisy(samples, 1).round(1)
    controls, cases = (own.itertuples() for _, own in samples.groupby("label"))
    pairs = [
        (a, b)
        for a, b in product(cases, controls)
        if (a.site, a.sex) == (b.site, b.sex)
        and abs(a.age - b.age) <= 3
        and abs(np.log(a.mean_fd / b.mean_fd)) <= 0.25
    ]
    found = overall(samples, samples["score"].to_numpy()).loc["matched_auc"]
    expected = np.mean([(a.score > b.score) + (a.score == b.score) / 2 for a, b in pairs])
    assert found.ci_low < found.value == pytest.approx(expected)
    assert found.n == len({person.Index for pair in pairs for person in pair})


def test_a_score_that_is_motion_loses_its_auc_in_matched_pairs():
    samples = movers(600)
    found = overall(samples, expit(samples["mean_fd"].to_numpy()))["value"]
    assert found["auc"] > 0.8
    assert found["matched_auc"] < 0.62


def test_matching_needs_motion_figures_and_overlap_but_no_age_or_sex():
    samples = movers()
    score = noisy(samples, 1)
    assert "matched_auc" not in overall(samples.assign(mean_fd=np.nan), score).index
    assert motion_table(samples.drop(columns="mean_fd"), {"idgcn": predictions(score)}) is None
    apart = overall(samples.assign(mean_fd=0.1 + samples["label"]), score).loc["matched_auc"]
    assert (apart.n, np.isnan(apart.value)) == (0, True)
    assert overall(samples.assign(age=np.nan, sex=None), score).at["matched_auc", "value"] > 0.65


def test_the_trend_with_motion_is_taken_within_each_class():
    samples = movers()
    score = expit(np.log(samples["mean_fd"].to_numpy()) + 1 + noisy(samples, 1))
    twice = pd.concat([predictions(score), predictions(score).assign(repeat=2)])
    row, controls = motion_table(samples, {"idgcn": twice}).iloc[0], samples["label"] == 0
    rho = stats.spearmanr(score[controls], samples["mean_fd"][controls]).statistic
    assert (row.label, row.n, row.rho) == pytest.approx((0, 150, rho))
    assert np.arctanh(row.ci_high) - np.arctanh(rho) == pytest.approx(1.96 / 147**0.5, rel=0.05)
    moved = controls & (samples["mean_fd"] > 0.2)
    assert (row.n_high, row.called_high) == pytest.approx(
        (moved.sum(), (score[moved] > 0.5).mean())
    )


def test_subgroups_are_scored_on_their_own_people_with_intervals():
    samples = movers()
    score = noisy(samples, 1)
    table = metrics_table(samples, {"idgcn": predictions(score)}, 0).query("metric == 'auc'")
    for scope, name, rows in [
        ("sex", "F", samples["sex"] == "F"),
        ("age", "12 to 18", samples["age"].between(12, 18)),
        ("motion", "over 0.2 mm", samples["mean_fd"] > 0.2),
    ]:
        own = table[table["scope"] == scope].set_index("subgroup")
        assert own["n"].sum() == 300
        assert own.at[name, "value"] == pytest.approx(
            roc_auc_score(samples["label"][rows], score[rows])
        )
        assert own.at[name, "ci_low"] < own.at[name, "value"] < own.at[name, "ci_high"]


def test_a_scan_without_a_probability_or_a_label_is_not_scored():
    samples = movers()
    score = noisy(samples, 1)
    expected = overall(samples[20:], score[20:])["value"]
    score[:10], samples.loc[10:19, "label"] = np.nan, np.nan
    pd.testing.assert_series_equal(overall(samples, score)["value"], expected)
