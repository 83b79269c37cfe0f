import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from bids_idgcn import IDGCNClassifier, attribute
from bids_idgcn.explain import lesions
from bids_idgcn.explain.inversion import edge_importance, kept_edges
from bids_idgcn.explain.lesions import lesion_table, lesioned_log_odds
from bids_idgcn.explain.patterns import effect_sizes, haufe_pattern
from bids_idgcn.explain.ranking import edge_table
from bids_idgcn.nn.networks import IDGCN
from tests.cohorts import ALTERED, edge_numbers, make_cohort

COHORT, NEW = make_cohort(120, regions=24), make_cohort(60, regions=24, seed=1)
PLANTED, ONES = edge_numbers(COHORT.atlas), np.ones(len(NEW))


def fit(preset, labels=COHORT.labels):
    sizes = {"features": 8, "dynamic_features": 2} if preset == "paper" else {"ensemble": 2}
    return IDGCNClassifier(preset, **sizes).fit(COHORT, labels)


def importance(model):
    return edge_importance(model.model_, model.inputs(NEW), ONES)


@pytest.fixture(scope="module", params=["default", "paper"])
def model(request):
    return fit(request.param)


def test_altered_edges_come_out_on_top(model):
    assert set(np.argsort(-importance(model))[:3]) == PLANTED


def test_the_map_comes_from_the_inverse(model, monkeypatch):
    monkeypatch.setattr(IDGCN, "inverse", lambda self, code, batch: (batch.x, batch.x))
    assert not importance(model).any()


def test_the_map_changes_when_weights_or_labels_are_randomised(model):
    scrambled, generator = copy.deepcopy(model), torch.Generator().manual_seed(0)
    for member in scrambled.model_.members:
        for parameter in member.parameters():
            order = torch.randperm(parameter.numel(), generator=generator)
            parameter.copy_(parameter.flatten()[order].view_as(parameter))
    shuffled = fit(model.preset, np.random.default_rng(0).permutation(COHORT.labels))
    for other in (scrambled, shuffled):
        assert np.corrcoef(importance(model), importance(other))[0, 1] < 0.5


def test_two_peoples_explanations_are_not_one_map_rescaled(model):
    maps = np.delete(attribute(model, NEW), list(PLANTED), axis=1)
    assert np.abs(np.corrcoef(maps)[np.triu_indices(len(NEW), 1)]).mean() < 0.3


def test_a_persons_contributions_add_up_to_their_log_odds(model):
    inputs = model.inputs(NEW)
    average = model.model_.log_odds(inputs._replace(features=inputs.features * 0))
    expected = model.model_.log_odds(inputs) - average
    np.testing.assert_allclose(attribute(model, NEW).sum(axis=1), expected, atol=1e-4)


def test_lesions_of_altered_regions_hurt_most(model):
    log_odds = lesioned_log_odds(model.model_, model.inputs(NEW))
    table = lesion_table(NEW.atlas, log_odds, ONES / 2, NEW.labels, ONES)
    assert set(table["region"][:6]) == {f"Region {number}" for number in np.ravel(ALTERED)}


def test_a_lesioned_regions_values_have_no_effect():
    model = IDGCNClassifier("paper", neighbors=23, epochs=2).fit(COHORT, COHORT.labels)
    inputs = model.inputs(NEW)
    touched = np.isin(NEW.atlas.edges, 5).any(axis=0)
    # The same magnitudes keep the graphs' weights, so only the features differ.
    other = replace(
        NEW,
        correlation=np.where(touched, -NEW.correlation, NEW.correlation),
        variability=np.where(touched, 1, NEW.variability),
    )
    before, after = (lesioned_log_odds(model.model_, own) for own in (inputs, model.inputs(other)))
    np.testing.assert_allclose(after[:, 5], before[:, 5], atol=1e-5)
    assert np.abs(after[:, 6] - before[:, 6]).max() > 0.01


@pytest.mark.parametrize("sizes", [{}, {"features": 5, "ensemble": 2}, {"dynamic_features": 0}])
def test_the_short_way_to_lesions_equals_a_forward_pass_for_each(sizes, monkeypatch):
    model = IDGCNClassifier(epochs=0, **sizes).fit(COHORT, COHORT.labels)
    generator = torch.Generator().manual_seed(0)
    for member in model.model_.members:  # Trained couplings are too weak to show a mistake.
        for parameter in member.parameters():
            parameter.normal_(std=0.2, generator=generator)
    short = lesioned_log_odds(model.model_, model.inputs(NEW))
    monkeypatch.setattr(lesions, "lesion_narrow", lesions.lesion_plainly)
    plain = lesioned_log_odds(model.model_, model.inputs(NEW))
    np.testing.assert_allclose(short, plain, atol=1e-5 * np.abs(plain).max())


def test_lesions_stay_on_the_networks_device(model):
    meta, fitted = torch.device("meta"), model.model_
    lesion = lesions.lesion_narrow if fitted.recipe.hidden else lesions.lesion_plainly
    network, inputs = copy.deepcopy(fitted.members[0]).to(meta), model.inputs(NEW[:2]).to(meta)
    found = lesion(network, inputs, torch.from_numpy(fitted.features.slots % 24))
    assert (found.device, found.shape) == (meta, (2, 24))


def test_an_edge_that_screening_dropped_is_marked_and_not_ranked():
    model = fit("paper")
    values, kept = importance(model), kept_edges(model.model_)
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
