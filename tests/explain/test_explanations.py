import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import logit
from scipy.stats import spearmanr

from bids_idgcn import IDGCNClassifier, attribute
from bids_idgcn.connectivity.graphs import distances
from bids_idgcn.explain.accounts import apply_model, edge_maps, people
from bids_idgcn.explain.correlation_maps import effect_sizes, haufe_pattern
from bids_idgcn.explain.inversion import kept_edges
from bids_idgcn.explain.lesions import lesion_table
from bids_idgcn.explain.ranking import edge_table
from tests.cohorts import ALTERED, edge_numbers, make_cohort, subtypes, training_set, with_atlases

COHORT, NEW = make_cohort(120, regions=24), make_cohort(60, regions=24, seed=1)
PLANTED, ONES = edge_numbers(COHORT.atlas), np.ones(len(NEW))
SIZES = {
    "default": {},
    "trained": {"epochs": 2, "ensemble": 2},
    "paper": {"preset": "paper", "features": 8, "dynamic_features": 2},
}


def fit(name, labels=COHORT.labels):
    return IDGCNClassifier(**SIZES[name]).fit(COHORT, labels)


def network(model):
    return model.committees_[0].experts[0].network


def reading(model, cohort=NEW):
    return model.readings(cohort)[0][1]


def importance(model, trained_on=COHORT):
    return edge_maps(reading(model), [training_set(trained_on)], 0)["importance"]


def lesions(model, cohort=NEW):
    return people(reading(model, cohort), 0, lesions=True).lesions


@pytest.fixture(scope="module", params=SIZES)
def model(request):
    return fit(request.param)


def test_altered_edges_come_out_on_top(model):
    assert set(np.argsort(-importance(model))[:3]) == PLANTED


def test_edges_that_differ_in_either_direction_come_out_on_top():
    cohort = subtypes()
    model = IDGCNClassifier().fit(cohort, cohort.labels)
    assert set(np.argsort(-importance(model, cohort))[:3]) == PLANTED
    # The average person is the baseline, although no deviation is negative.
    assert np.abs(attribute(model, cohort).mean(axis=0)).max() < 0.05


def test_chance_importance_is_unrelated_to_length_and_variance():
    cohort, random = make_cohort(80, regions=40, effect=0), np.random.default_rng(0)
    models = (IDGCNClassifier().fit(cohort, random.permutation(cohort.labels)) for _ in range(10))
    maps = [edge_maps(reading(own, cohort), [training_set(cohort)], 0) for own in models]
    mean = np.mean([own["importance"] for own in maps], axis=0)
    for anatomy in (
        distances(cohort.atlas.centroids)[cohort.atlas.edges],
        cohort.correlation.mean(0),
    ):
        assert abs(spearmanr(mean, anatomy).statistic) < 0.1


def test_the_map_changes_when_weights_or_labels_are_randomised(model):
    scrambled, generator = copy.deepcopy(model), torch.Generator().manual_seed(0)
    for member in network(scrambled).members:
        for parameter in member.parameters():
            order = torch.randperm(parameter.numel(), generator=generator)
            parameter.copy_(parameter.flatten()[order].view_as(parameter))
    labels = np.random.default_rng(0).permutation(COHORT.labels)
    for other in (scrambled, copy.deepcopy(model).fit(COHORT, labels)):
        assert np.corrcoef(importance(model), importance(other))[0, 1] < 0.5


def test_two_peoples_explanations_are_not_one_map_rescaled(model):
    maps = np.delete(attribute(model, NEW), list(PLANTED), axis=1)
    assert np.abs(np.corrcoef(maps)[np.triu_indices(len(NEW), 1)]).mean() < 0.3


def test_a_persons_contributions_add_up_to_their_log_odds(model):
    inputs = network(model).inputs(model.tensors(NEW)[0], NEW.sites)
    average = network(model).forward(replace(inputs, features=inputs.features * 0)).numpy()
    expected = logit(model.predict_proba(NEW)[:, 1]) - average
    np.testing.assert_allclose(attribute(model, NEW).sum(axis=1), expected, atol=1e-4)


@pytest.mark.parametrize("first", [COHORT, subtypes(120)])
def test_the_terms_of_each_atlas_add_up_to_the_log_odds(first):
    cohort = with_atlases(first, make_cohort(120, effect=0.3))
    cohort = replace(cohort, samples=cohort.samples.assign(age=np.arange(120) % 17))
    model = IDGCNClassifier(covariates=["age"]).fit(cohort, cohort.labels)
    outcome = apply_model(model, cohort)
    for own in outcome.atlases:
        terms = own.pairs.sum(axis=1) + own.site + own.covariates + own.other_atlases + own.baseline
        np.testing.assert_allclose(terms, logit(model.predict_proba(cohort)[:, 1]), atol=1e-4)
    assert len(outcome.atlases) == 2


def test_edge_weights_times_edge_features_give_a_linear_models_log_odds():
    model = IDGCNClassifier().fit(COHORT, COHORT.labels)
    deviations = model.edge_features(COHORT) - model.edge_features(COHORT).mean(axis=0)
    weights, contributions = model.edge_weights(COHORT), attribute(model, COHORT)
    untempered = np.isclose(deviations * weights, contributions, atol=1e-4).all(axis=1)
    assert 0.3 < untempered.mean() < 0.7
    assert set(np.argsort(-weights)[:3]) == PLANTED


def test_lesions_of_altered_regions_hurt_most(model):
    table = lesion_table(NEW.atlas, lesions(model), ONES / 2, NEW.labels, ONES)
    assert set(table["region"][:6]) == {f"Region {number}" for number in np.ravel(ALTERED)}


def test_a_lesioned_regions_values_have_no_effect():
    model = IDGCNClassifier("paper", neighbors=23, epochs=2).fit(COHORT, COHORT.labels)
    touched = np.isin(NEW.atlas.edges, 5).any(axis=0)
    # The same magnitudes keep the graphs' weights, so only the features differ.
    other = replace(
        NEW,
        correlation=np.where(touched, -NEW.correlation, NEW.correlation),
        variability=np.where(touched, 1, NEW.variability),
    )
    before, after = lesions(model), lesions(model, other)
    np.testing.assert_allclose(after[:, 5], before[:, 5], atol=1e-5)
    assert np.abs(after[:, 6] - before[:, 6]).max() > 0.01


@pytest.mark.parametrize("sizes", [{}, {"features": 5}, {"dynamic_features": 0}])
def test_the_short_way_to_lesions_equals_a_forward_pass_for_each(sizes):
    model = IDGCNClassifier(**sizes).fit(COHORT, COHORT.labels)
    inputs = network(model).inputs(model.tensors(NEW)[0], NEW.sites)
    slots = torch.hstack(
        [network(model).features.static.slots, network(model).features.dynamic.slots]
    )
    for region in (0, 7, 20):
        touched = np.flatnonzero(np.isin(NEW.atlas.edges, region).any(axis=0))
        features = inputs.features * torch.from_numpy(~np.isin(slots, touched))
        expected = network(model).forward(replace(inputs, features=features))
        np.testing.assert_allclose(lesions(model)[:, region], expected, atol=1e-4)


def test_an_edge_that_screening_dropped_is_marked_and_not_ranked():
    model = fit("paper")
    values, kept = importance(model), kept_edges(network(model))
    table = edge_table(
        NEW.atlas,
        importance=values,
        kept_share=kept * 1.0,
        effect_size=effect_sizes(NEW),
        haufe=values,
        halves=[values, values[::-1]],
        tested=values,
        null_maxima=np.full(19, np.sort(values)[-4]),
    )
    dropped = table[table["screened_out"]]
    assert len(dropped) == (~kept).sum() > 0
    assert dropped[["importance", "rank", "p_corrected"]].isna().all(axis=None)
    assert table["top_10_percent"].tolist() == [True] * 28 + [False] * 248
    assert table["p_corrected"][:4].tolist() == [0.05, 0.05, 0.05, 1]
    assert table["direction"][:3].tolist() == ["higher"] * 3


def test_effect_size_equals_a_regression_on_label_and_site():
    labels = np.random.default_rng(0).random(90) < 0.2 + 0.3 * (np.arange(90) % 3)
    cohort = make_cohort(90, labels=labels)
    cohort.correlation[:] += (np.arange(90) % 3)[:, None] / 10
    cohort.correlation[:7, 6] = np.nan
    design = np.column_stack([labels, pd.get_dummies(cohort.sites)]).astype(float)[7:]
    slopes, residual, *_ = np.linalg.lstsq(design, cohort.correlation[7:, 6])
    assert effect_sizes(cohort)[6] == pytest.approx(slopes[0] / np.sqrt(residual.item() / 79))


def test_haufe_pattern_is_a_covariance():
    expected = np.cov(NEW.correlation[:, 6], NEW.labels, bias=True)[0, 1]
    assert haufe_pattern(NEW.correlation, NEW.labels, ONES)[6] == pytest.approx(expected, rel=1e-4)
