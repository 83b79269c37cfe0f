from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_validate

from benchmarks import studies
from bids_idgcn import IDGCNClassifier, to_pyg
from bids_idgcn.core.errors import DataError, UsageError
from bids_idgcn.core.records import Identity, Processing
from bids_idgcn.models.guards.membership import join_duplicates
from tests.cohorts import make_atlas, make_cohort, make_samples

COHORT, NEW = make_cohort(), make_cohort(48, seed=1)
SMALL = {"paper": {"features": 8, "dynamic_features": 3}, "default": {"epochs": 1, "ensemble": 2}}


@pytest.fixture(scope="module", params=SMALL)
def model(request):
    return IDGCNClassifier(request.param, **SMALL[request.param]).fit(COHORT, COHORT.labels)


def test_new_people_are_classified(model):
    assert roc_auc_score(NEW.labels, model.predict_proba(NEW)[:, 1]) > 0.9
    assert model.score(NEW, NEW.labels) > 0.8


def test_inverse_recovers_the_input(model):
    z, features = model.transform(NEW), model.node_features(NEW)
    np.testing.assert_allclose(model.inverse_transform(z, NEW), features, atol=1e-4)
    assert np.abs(model.inverse_transform(z * 0, NEW)).max() == 0


def test_one_participant_gets_the_same_probability_as_in_a_batch(model):
    alone = np.vstack([model.predict_proba(NEW[row]) for row in range(5)])
    np.testing.assert_allclose(alone, model.predict_proba(NEW)[:5], atol=1e-5)


def test_reloaded_model_gives_the_same_probabilities(model, tmp_path):
    model.save(tmp_path)
    loaded = IDGCNClassifier.load(tmp_path)
    np.testing.assert_array_equal(loaded.predict_proba(NEW), model.predict_proba(NEW))
    assert not any(b"sub-000" in path.read_bytes() for path in tmp_path.iterdir())


def test_participant_order_and_thread_count_change_nothing(model):
    shuffled = COHORT[np.random.default_rng(0).permutation(len(COHORT))]
    for jobs in (1, 3):
        other = clone(model).set_params(n_jobs=jobs).fit(shuffled, shuffled.labels)
        np.testing.assert_allclose(other.predict_proba(NEW), model.predict_proba(NEW), atol=1e-6)


def test_unseen_site_gets_the_mean_site_effect(model):
    def at(site, dataset=()):
        origins = np.full(len(NEW), Identity(frozenset(dataset)))
        return replace(NEW, samples=NEW.samples.assign(site=site), identities=origins)

    seen = [model.decision_function(at(f"site{number}")) for number in range(3)]
    assert not np.allclose(seen[0], seen[1], atol=1e-5)
    for stranger in (at("elsewhere"), at("site0", dataset=["another"])):
        np.testing.assert_allclose(model.decision_function(stranger), np.mean(seen, 0), atol=1e-5)
    model.set_params(site_map={"elsewhere": "site1"})
    mapped = model.decision_function(at("elsewhere"))
    model.set_params(site_map=None)
    np.testing.assert_allclose(mapped, seen[1])


def test_missing_regions_still_give_a_useful_prediction(model):
    lost = np.isin(NEW.atlas.edges, [2, 14]).any(axis=0)
    holed = replace(
        NEW,
        correlation=np.where(lost, np.nan, NEW.correlation),
        variability=np.where(lost, np.nan, NEW.variability),
    )
    assert roc_auc_score(NEW.labels, model.decision_function(holed)) > 0.9


def test_training_participants_are_recognised_by_their_data():
    cohort, strangers = make_cohort(60, regions=60), make_cohort(60, regions=60, seed=1)
    model = IDGCNClassifier(epochs=0).fit(cohort, cohort.labels)
    noise = np.random.default_rng(0).normal(0, 0.02, cohort.correlation.shape).astype("f4")
    renamed = replace(
        cohort,
        correlation=cohort.correlation + noise,
        samples=cohort.samples.assign(participant_id="sub-other"),
    )
    assert model.in_training(renamed).all()
    assert not model.in_training(strangers).any()  # although their ids are the same


def test_duplicates_are_found_even_when_everyone_has_one():
    twice = make_cohort(30, regions=40)[np.tile(np.arange(30), 2)]
    twice.correlation[:] += np.random.default_rng(0).normal(0, 0.02, twice.correlation.shape)
    families = join_duplicates(replace(twice, samples=make_samples(60)))[0].families
    assert (families[:30] == families[30:]).all()
    assert len(set(families)) == 30


def test_names_that_would_make_the_controls_positive_are_refused():
    names = np.array(COHORT.classes)[COHORT.labels.astype(int)]
    with pytest.raises(DataError, match='where "ASD" is 1'):
        IDGCNClassifier().fit(COHORT, names)


def test_another_target_does_not_inherit_the_class_names():
    model = IDGCNClassifier(epochs=0).fit(COHORT, 1 - COHORT.labels.astype(int))
    assert model.origin_.classes == ("0", "1")


def test_another_atlas_or_global_signal_regression_is_refused(model):
    with pytest.raises(DataError, match=r"16 regions.*20 regions"):
        model.predict(make_cohort(4, regions=20))
    with pytest.raises(DataError, match="global signal regression"):
        model.predict(replace(NEW, processing=Processing(True, True)))
    moved = replace(make_atlas(), name="Other", centroids=make_atlas().centroids[::-1])
    np.testing.assert_array_equal(
        model.predict_proba(replace(NEW, atlas=moved)), model.predict_proba(NEW)
    )


def test_works_in_scikit_learn_cross_validation():
    found = cross_validate(IDGCNClassifier(), COHORT, COHORT.labels, cv=3, scoring="roc_auc")
    assert found["test_score"].min() > 0.9


def test_unlabelled_samples_are_left_out_and_text_labels_work():
    labels = np.where(np.arange(len(COHORT)) < 60, COHORT.labels, np.nan)
    expected = IDGCNClassifier().fit(COHORT[:60], np.where(labels[:60], "yes", "no"))
    found = IDGCNClassifier().fit(COHORT, labels)
    np.testing.assert_array_equal(found.predict_proba(NEW), expected.predict_proba(NEW))
    assert set(expected.predict(NEW)) == {"yes", "no"}


def test_a_person_counts_once_however_many_visits():
    rows = np.r_[np.arange(len(COHORT)), [3] * 20]
    repeated = COHORT[rows]
    repeated.samples["session_id"] = [f"ses-{n}" for n in range(len(rows))]
    once, often = (
        IDGCNClassifier(allow_relatives=True).fit(c, c.labels) for c in (COHORT, repeated)
    )
    assert often.threshold_ == pytest.approx(0.5)
    assert np.corrcoef(once.decision_function(NEW), often.decision_function(NEW))[0, 1] > 0.9999


def test_rare_cases_are_still_found():
    rare = make_cohort(200, effect=0.6, labels=np.arange(200) % 10 == 0)
    model = IDGCNClassifier().fit(rare, rare.labels)
    new = make_cohort(200, effect=0.6, seed=1)
    recall = pd.Series(model.predict(new) == new.labels).groupby(new.labels).mean()
    assert model.threshold_ == pytest.approx(0.1)
    assert recall.min() > 0.7


@pytest.mark.parametrize("features", [None, 3])
def test_probabilities_claim_nothing_when_there_is_no_signal(features):
    new, *studies = (make_cohort(120, regions=40, effect=0, seed=seed) for seed in range(6))
    models = (IDGCNClassifier(features=features).fit(noise, noise.labels) for noise in studies)
    assert np.mean([np.abs(expit(model.decision_function(new)) - 0.5) for model in models]) < 0.06


@pytest.mark.parametrize("preset", ["gcn", "gcn-spatial", "siamese-gcn", "idgcn-pca"])
def test_the_papers_other_networks_learn(preset):
    model = IDGCNClassifier(preset, features=8 if "pca" in preset else None)
    assert roc_auc_score(NEW.labels, model.fit(COHORT, COHORT.labels).decision_function(NEW)) > 0.8


def test_mistakes_are_named():
    with pytest.raises(NotFittedError):
        IDGCNClassifier().predict(NEW)
    with pytest.raises(UsageError, match="preset"):
        IDGCNClassifier("best").fit(COHORT, COHORT.labels)
    with pytest.raises(UsageError, match="--batch-size must be at least 1"):
        IDGCNClassifier(batch_size=0).fit(COHORT, COHORT.labels)
    with pytest.raises(DataError, match="two classes"):
        IDGCNClassifier().fit(COHORT, np.zeros(len(COHORT)))


def test_export_gives_valid_graphs_of_the_plain_matrices():
    graph = to_pyg(NEW[:4], neighbors=2)[3]
    assert graph.validate()
    assert graph.is_undirected()
    assert (graph.y.item(), graph.participant_id) == (1, "sub-00003")
    np.testing.assert_array_equal(graph.x.numpy()[NEW.atlas.edges], NEW.correlation[3])
    np.testing.assert_array_equal(graph.edge_weight, graph.x[tuple(graph.edge_index)].abs())


@pytest.mark.parametrize("regions", [4, 7])
def test_strangers_are_not_duplicates_in_a_small_atlas(regions):
    cohort = studies.make_cohort(300, regions)
    cohort.correlation[7] = cohort.correlation[3]
    assert join_duplicates(cohort)[1] == [(3, 7), (7, 3)]
