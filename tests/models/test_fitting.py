from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge as ReferenceRidge
from sklearn.metrics import roc_auc_score

from bids_idgcn import IDGCNClassifier
from bids_idgcn.connectivity.graphs import distances
from bids_idgcn.core.presets import DEFAULT
from bids_idgcn.models.fitting.closed_form import fit_closed_form
from bids_idgcn.models.fitting.features import NodeFeatures
from bids_idgcn.models.fitting.fit import fit_network
from bids_idgcn.models.fitting.ridge import Ridge
from bids_idgcn.models.fitting.training import schedule
from tests.cohorts import (
    ALTERED,
    cohort_of,
    make_atlas,
    make_cohort,
    make_samples,
    plain_scans,
    subtypes,
    training_set,
)

COHORT = make_cohort(62)


def auc(cohort, split, **parameters):
    model = IDGCNClassifier(**parameters).fit(cohort[:split], cohort.labels[:split])
    return roc_auc_score(cohort.labels[split:], model.decision_function(cohort[split:]))


def moving(people=600, regions=40):
    """Each case has the altered edges at a place of its own among neighbouring regions."""
    samples, random = make_samples(people), np.random.default_rng(0)
    near = np.argsort(distances(make_atlas(regions).centroids), axis=1)[:, :4]
    scans = plain_scans(people, regions)
    for series, label in zip(scans, samples["label"], strict=True):
        for pair in ALTERED:
            noise = random.normal(0, 1.2, (len(series), 2))
            place = [random.choice(near[region]) for region in pair]
            series[:, place] += noise[:, :1] * [1, random.choice([-1, 1])] if label else noise
    return cohort_of(samples, scans)


def variable():
    cohort = make_cohort(200, effect=0)
    cohort.variability[:, :30] += 0.1 * cohort.labels[:, None]
    return cohort


def test_each_epoch_uses_every_sample_once():
    steps = [rows.tolist() for rows, _ in schedule(60, 32, 2, 0, torch.device("cpu"))]
    epochs = [steps[0] + steps[1], steps[2] + steps[3]]
    assert [sorted(epoch) for epoch in epochs] == [list(range(60))] * 2
    assert epochs[0] != epochs[1]


def test_ridge_and_its_inner_folds_equal_scikit_learns():
    training, values = training_set(COHORT), COHORT.correlation - COHORT.correlation.mean(axis=0)
    ridge = Ridge(torch.from_numpy(values), torch.ones(62), torch.zeros(62, 0), torch.zeros(120))
    found = ridge.fit(training, training.labels)
    reference = ReferenceRidge(alpha=(values**2).sum(axis=1).mean())
    np.testing.assert_allclose(found.weight, reference.fit(values, COHORT.labels).coef_, atol=1e-5)
    test = training.inner_folds == 3
    expected = reference.fit(values[~test], COHORT.labels[~test], 62 / (~test).sum()).predict(
        values[test]
    )
    held_out = training.held_out(found.scores)[test] + COHORT.labels[~test].mean()
    np.testing.assert_allclose(held_out, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("cohort", "views"),
    [
        (make_cohort(60, effect=0), {"linear"}),
        (make_cohort(200, 40, effect=0.4), {"strong-edges"}),
        (variable(), {"variability"}),
        (subtypes(), {"deviations"}),
        (moving(), {"spatial-deviations"}),
    ],
)
def test_the_network_equals_the_closed_form_that_the_inner_folds_chose(cohort, views):
    training = training_set(cohort)
    form = fit_closed_form(training, DEFAULT, NodeFeatures.fit(training, DEFAULT))
    model = fit_network(DEFAULT, training).model
    assert model.view in views
    np.testing.assert_allclose(
        model.log_odds(training.tensors, cohort.sites), form.fitted, atol=2e-3
    )


def test_two_subtypes_are_found_where_a_linear_model_is_at_chance():
    cohort = subtypes(360)
    linear = ReferenceRidge().fit(cohort.correlation[:240], cohort.labels[:240])
    assert roc_auc_score(cohort.labels[240:], linear.predict(cohort.correlation[240:])) < 0.62
    assert auc(cohort, 240) > 0.9


def test_deviations_that_cannot_be_seen_are_no_evidence_for_the_controls():
    cohort, new = subtypes(), subtypes(120, seed=1)
    model = IDGCNClassifier().fit(cohort, cohort.labels)
    lost = np.isin(new.atlas.edges, [first for first, _ in ALTERED]).any(axis=0)
    holed = replace(new, correlation=np.where(lost, np.nan, new.correlation))
    short = cohort_of(make_samples(120), plain_scans(120, regions=24, seed=2, volumes=40))
    controls = model.decision_function(new[new.labels == 0]).mean()
    assert abs(model.decision_function(holed).mean()) < 0.4 * -controls
    assert controls < model.decision_function(short).mean() < 0


def test_the_graph_helps_where_an_effect_moves_among_neighbours():
    cohort = moving(900)
    assert auc(cohort, 450) > auc(cohort, 450, neighbors=0) + 0.03


def test_the_default_learns_from_variability_when_only_that_differs():
    assert auc(variable(), 140) > 0.85 > 0.65 > auc(variable(), 140, dynamic_features=0)


def test_shorter_and_noisier_scans_get_less_confident_probabilities():
    # Cases are less connected overall, so noise looks like the diagnosis.
    samples, random = make_samples(300), np.random.default_rng(0)
    scans = plain_scans(300, regions=40, volumes=200)
    for series, label in zip(scans, samples["label"], strict=True):
        series += label * random.normal(0, 0.3, series.shape)
        series[:, :6] += label * random.normal(0, 0.25, (200, 1))
    cohort = cohort_of(samples, scans)
    model = IDGCNClassifier().fit(cohort[:200], cohort.labels[:200])

    def confidence(change):
        new = cohort_of(samples[200:].reset_index(drop=True), [change(own) for own in scans[200:]])
        return np.nanmean(np.abs(model.decision_function(new)))

    whole = confidence(lambda series: series)
    assert confidence(lambda series: series[:60]) < whole
    assert confidence(lambda series: series + random.normal(size=series.shape)) < whole


def test_an_atlas_without_coordinates_can_be_trained_on():
    cohort = make_cohort(120)
    nowhere = replace(cohort.atlas, centroids=np.full((16, 3), np.nan))
    assert auc(replace(cohort, atlas=nowhere), 80) > 0.9
