from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from scipy.special import expit

from bids_idgcn.explain import findings
from bids_idgcn.explain.contrasts import Adjustment, confound_design, group_contrast
from bids_idgcn.explain.findings import EdgeTest, find_differences
from bids_idgcn.explain.network_pairs import pair_names, pair_sums, terms_table
from tests.cohorts import make_atlas, make_samples

PLAIN = make_atlas(24)
ATLAS = replace(PLAIN, networks=("Visual", "Default", "Limbic") * 8)
EDGES = len(ATLAS.edges[0])
VISUAL = (ATLAS.edges[0] % 3 == 0) & (ATLAS.edges[1] % 3 == 0)


def study(people, seed=0, motion_gap=0.0):
    """Samples, and features that are noise."""
    random, samples = np.random.default_rng(seed), make_samples(people, sites=2)
    samples = samples.assign(
        age=random.uniform(7, 30, people),
        sex=random.choice(["F", "M"], people),
        mean_fd=np.exp(0.4 * random.normal(motion_gap * (samples["label"] - 0.5)) - 2),
    )
    return samples, random.normal(size=(people, EDGES))


def moved(people, seed, bend):
    samples, features = study(people, seed, motion_gap=2.5)
    effect = stats.zscore(bend(samples["mean_fd"].to_numpy()))
    return samples, features + 2 * effect[:, None] * VISUAL


def twins_with_visits(seed):
    """Twenty pairs of twins who share a label and their features; some came four times."""
    pairs, features = study(20, seed)
    people = pd.concat([pairs, pairs.assign(participant_id=pairs["participant_id"] + "b")])
    rows = np.r_[np.arange(40), np.tile(np.arange(8), 3)]
    noise = np.random.default_rng(seed).normal(0, 0.2, (len(rows), EDGES))
    return people.iloc[rows].reset_index(drop=True), features[rows % 20] + noise


def noisy_minority(seed):
    samples, features = study(60, seed)
    samples["label"] = (np.arange(60) < 12) * 1.0
    return samples, features * (1 + 2 * samples[["label"]].to_numpy())


def gaps_in_cases_who_moved(seed):
    samples, features = moved(120, seed, np.log)
    features[(samples["label"] == 1) & (np.arange(120) % 3 > 0)] = np.nan
    return samples, features


NULLS = {
    "40 people": lambda seed: study(40, seed),
    "twins with visits": twins_with_visits,
    "a noisy minority": noisy_minority,
    "motion, squared": lambda seed: moved(80, seed, np.square),
    "motion, as a step": lambda seed: moved(200, seed, lambda fd: expit(100 * (fd - 0.135))),
    "gaps": gaps_in_cases_who_moved,
}


@pytest.mark.parametrize("null", NULLS)
def test_studies_without_a_group_difference_seldom_have_a_finding(null, monkeypatch):
    monkeypatch.setattr(findings, "SPLITS", 0)
    monkeypatch.setattr(findings, "SHUFFLES", 99)
    studies = map(NULLS[null], range(20))
    found = [find_differences(features, samples, ATLAS) for samples, features in studies]
    assert all(np.isfinite(own.t).all() for own in found)
    assert sum((own.q < 0.05).any() for own in found) <= 3
    assert sum((own.networks["p_corrected"] < 0.05).any() for own in found) <= 3


def test_t_is_that_of_a_regression_with_leverage_corrected_errors():
    samples, features = study(50)
    samples = samples.drop(columns=["age", "mean_fd"]).assign(iq=np.arange(50.0) % 17)
    design = pd.get_dummies(samples[["label", "site", "sex", "iq"]]).to_numpy(float)
    solver = np.linalg.pinv(design)
    residuals, leverage = features - design @ solver @ features, np.diag(design @ solver)
    expected = solver[0] @ features / np.sqrt(solver[0] ** 2 / (1 - leverage) @ residuals**2)
    found = find_differences(features, samples, ATLAS, ["iq"])
    np.testing.assert_allclose(found.t, expected, atol=1e-4)
    assert found.adjusted_for == ("site", "sex", "iq")


def test_without_confounds_q_is_that_of_students_t():
    samples, features = make_samples(40, sites=1), study(40)[1]
    features[:, :5] += 1.5 * samples[["label"]].to_numpy()
    p = stats.ttest_ind(features[1::2], features[::2]).pvalue
    found = find_differences(features, samples, PLAIN)
    np.testing.assert_allclose(found.q, stats.false_discovery_control(p), rtol=1e-3)
    assert found.networks is None
    assert set(found.stability["map"]) == {"findings"}


def test_a_planted_difference_is_found_with_its_sign_and_repeats():
    samples, features = study(200, motion_gap=0.5)
    features[:, VISUAL] -= samples[["label"]].to_numpy()
    found = find_differences(features, samples, ATLAS)
    assert ((found.q < 0.05) & (found.t < 0))[VISUAL].all()
    assert (found.q < 0.05)[~VISUAL].sum() <= 4
    first = found.networks.iloc[0]
    assert (first.network_a, first.network_b, first.edges) == ("Visual", "Visual", 28)
    assert (first.z < -5, first.p_corrected) == (True, 0.001)
    r = found.stability.set_index(["labels", "map"])["r"]
    assert (r["real"] - r["shuffled"] > 0.4).all()


def test_a_second_copy_of_each_visit_changes_nothing():
    samples, features = study(40)
    twice = pd.concat([samples, samples], ignore_index=True)
    once = find_differences(features, samples, ATLAS)
    again = find_differences(np.vstack([features, features]), twice, ATLAS)
    np.testing.assert_allclose(again.t, once.t, atol=0.02)


@pytest.mark.parametrize("column", ["site", "band", "mean_fd"])
def test_nothing_is_tested_where_a_confound_separates_the_groups(column):
    samples, features = study(60)
    label = samples["label"]
    samples[column] = (
        0.1 + 0.2 * label + np.arange(60) / 600 if column == "mean_fd" else label.map(str)
    )
    found = find_differences(features + label.to_numpy()[:, None], samples, ATLAS)
    assert np.isnan(found.q).all()
    assert found.networks["p_corrected"].isna().all()
    assert "too few cases and controls are alike" in found.caveats[0]


def test_an_edge_that_is_constant_or_that_few_cases_have_is_not_tested():
    samples, features = study(40)
    features[:, 0], features[:, 1], features[samples["label"] == 1, 2] = 0.3, np.nan, np.nan
    assert np.flatnonzero(np.isnan(find_differences(features, samples, ATLAS).q)).tolist() == [
        0,
        1,
        2,
    ]


def test_edges_are_tested_and_summed_on_the_given_device():
    samples = twins_with_visits(0)[0]
    adjustment = Adjustment(samples, confound_design(samples, ["site"]))
    test = EdgeTest(samples, adjustment, group_contrast(samples, adjustment), "meta")
    assert test.t(test.standardised(torch.empty(len(samples), EDGES, device="meta"))).is_meta


@pytest.mark.parametrize("atlas", [ATLAS, PLAIN])
def test_a_persons_terms_add_up_to_all_their_contributions(atlas):
    samples, contributions = study(5)
    by_pair = pair_sums(atlas, torch.as_tensor(contributions)).numpy()
    table = terms_table(atlas, samples[::-1], by_pair[::-1], {"baseline": np.arange(5)[::-1]})
    totals = table.groupby("participant_id", sort=False)["contribution"].sum()
    np.testing.assert_allclose(totals, contributions.sum(axis=1) + np.arange(5))
    if atlas.networks:
        own = by_pair[:, pair_names(atlas).index("Visual – Visual")]
        np.testing.assert_allclose(own, contributions[:, VISUAL].sum(axis=1))
