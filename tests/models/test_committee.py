"""Several atlases, covariates, the motion-neutral score, and adapting a saved model."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from bids_idgcn import IDGCNClassifier
from bids_idgcn.core.errors import DataError
from bids_idgcn.core.records import Classes
from tests.cohorts import cohort_of, make_cohort, make_samples, plain_scans, subtypes, with_atlases


def two_atlases(people, seed):
    return with_atlases(*(make_cohort(people, r, 0.33, seed + r) for r in (16, 20)))


def auc(model, cohort, **options):
    return roc_auc_score(cohort.labels, model.predict_proba(cohort, **options)[:, 1])


def shaken(people, seed, *, by_class):
    """Motion, and nothing else, raises some edges; with ``by_class`` the cases move more."""
    samples, random = make_samples(people), np.random.default_rng(seed)
    motion = random.lognormal(-2 + 0.6 * by_class * samples["label"], 0.5)
    scans = plain_scans(people, seed=seed)
    for series, moved in zip(scans, motion, strict=True):
        series[:, :5] += 3 * min(moved, 0.5) * random.normal(size=(len(series), 1))
    return cohort_of(
        samples.assign(mean_fd=motion, restless=np.where(motion > 0.17, "y", "n")), scans
    )


def test_a_second_atlas_raises_the_score_and_either_can_be_used_alone(tmp_path):
    cohort, new = two_atlases(300, 0), two_atlases(600, 100)
    IDGCNClassifier().fit(cohort, cohort.labels).save(tmp_path)
    model = IDGCNClassifier.load(tmp_path)
    assert auc(model, new) > max(auc(model, own) for own in new.by_atlas()) + 0.02
    for own, trained in zip(new.by_atlas(), cohort.by_atlas(), strict=True):
        alone = IDGCNClassifier().fit(trained, cohort.labels)
        np.testing.assert_allclose(model.predict_proba(own), alone.predict_proba(own), atol=1e-6)
    probability = model.predict_proba(new)[:, 1]
    for sure in (probability > 0.7, probability < 0.3):
        assert new.labels[sure].mean() == pytest.approx(probability[sure].mean(), abs=0.07)


def test_the_neutral_score_is_at_chance_where_only_motion_differs(tmp_path):
    cohort, new = shaken(400, 0, by_class=True), shaken(600, 1, by_class=True)
    IDGCNClassifier().fit(cohort, cohort.labels).save(tmp_path)
    model = IDGCNClassifier.load(tmp_path)
    assert auc(model, new) > 0.7
    assert auc(model, new, motion_neutral=True) == pytest.approx(0.5, abs=0.07)
    neutral = model.predict_proba(new, motion_neutral=True)[:, 1]
    for own in (new.labels == 0, new.labels == 1):
        assert abs(spearmanr(neutral[own], new.samples["mean_fd"][own]).statistic) < 0.15
    unknown = replace(new, samples=new.samples.assign(mean_fd=np.nan))
    assert np.isnan(model.predict_proba(unknown, motion_neutral=True)).all()


def test_covariates_of_any_kind_make_the_adjustment_the_main_model():
    cohort, new = shaken(400, 0, by_class=True), shaken(600, 1, by_class=True)
    plain, by_number, by_word = (
        IDGCNClassifier(covariates=names).fit(cohort, cohort.labels)
        for names in ([], ["mean_fd"], ["restless"])
    )
    np.testing.assert_allclose(
        by_number.predict_proba(new), plain.predict_proba(new, motion_neutral=True)
    )
    assert auc(by_word, new) < auc(plain, new) - 0.1
    with pytest.raises(DataError, match=r'"restless".*no such column'):
        by_word.predict(replace(new, samples=new.samples.drop(columns="restless")))


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_adapting_keeps_what_was_learned_and_takes_the_local_threshold(preset, tmp_path):
    elsewhere, new = make_cohort(300, effect=0.33), make_cohort(400, effect=0.33, seed=2)
    local = make_cohort(20, effect=0.33, seed=1, labels=np.arange(20) % 4 == 0)
    earlier = IDGCNClassifier(preset, dynamic_features=0).fit(elsewhere, elsewhere.labels)
    earlier.save(tmp_path / "earlier")
    IDGCNClassifier(start_from=tmp_path / "earlier").fit(local, local.labels).save(tmp_path / "new")
    adapted, alone = (
        IDGCNClassifier.load(tmp_path / "new"),
        IDGCNClassifier().fit(local, local.labels),
    )
    assert auc(adapted, new) > auc(earlier, new) - (0.02 if preset == "default" else 0.06)
    assert preset == "paper" or auc(adapted, new) > auc(alone, new) + 0.1
    assert (adapted.threshold_, adapted.describe().started_from) == (0.25, "earlier")
    assert adapted.in_training(local).all()
    assert adapted.in_training(elsewhere).all()


def test_adapting_learns_what_the_earlier_model_never_saw(tmp_path):
    elsewhere, local, new = make_cohort(effect=0), make_cohort(120, seed=1), make_cohort(seed=2)
    IDGCNClassifier().fit(elsewhere, elsewhere.labels).save(tmp_path)
    assert auc(IDGCNClassifier(start_from=tmp_path).fit(local, local.labels), new) > 0.9


def test_enough_local_data_outvotes_a_model_that_points_the_wrong_way(tmp_path):
    elsewhere, local, new = (make_cohort(300, effect=0.33, seed=seed) for seed in range(3))
    IDGCNClassifier().fit(elsewhere, 1 - elsewhere.labels).save(tmp_path)
    model = IDGCNClassifier(start_from=tmp_path).fit(local, local.labels)
    assert auc(IDGCNClassifier.load(tmp_path), new) < 0.2 < 0.7 < auc(model, new)
    assert model.predict_proba(local)[:, 1].mean() == pytest.approx(0.5, abs=0.03)


def test_a_model_whose_cases_are_the_studys_controls_is_refused(tmp_path):
    elsewhere, local = make_cohort(24), make_cohort(24, seed=1)
    IDGCNClassifier().fit(elsewhere, elsewhere.labels).save(tmp_path)
    swapped = replace(local, classes=Classes("ASD", "control"))
    with pytest.raises(DataError, match="the other way round"):
        IDGCNClassifier(start_from=tmp_path).fit(swapped, local.labels)


@pytest.mark.parametrize("levels", [10, 40])
def test_a_meaningless_covariate_makes_nothing_surer_and_stores_no_ids(levels, tmp_path):
    cohort, new = (make_cohort(n, effect=0.33, seed=n) for n in (40, 400))
    for own in (cohort, new):
        own.samples["batch"] = [
            f"id{n % levels}" for n in np.random.default_rng(0).permutation(len(own))
        ]
    plain, adjusted = (
        IDGCNClassifier(covariates=c).fit(cohort, cohort.labels) for c in ([], ["batch"])
    )
    assert adjusted.decision_function(new).std() < 1.2 * plain.decision_function(new).std()
    adjusted.save(tmp_path)
    assert ("id7" in (tmp_path / "model.json").read_text()) == (levels == 10)


def test_adapting_keeps_a_coupling(tmp_path):
    elsewhere, local, new = subtypes(), subtypes(24, seed=1), subtypes(120, seed=2)
    IDGCNClassifier().fit(elsewhere, elsewhere.labels).save(tmp_path)
    assert auc(IDGCNClassifier(start_from=tmp_path).fit(local, local.labels), new) > 0.9


def test_a_model_is_not_adapted_to_its_own_training_people(tmp_path):
    cohort = make_cohort(60, regions=40)
    IDGCNClassifier().fit(cohort, cohort.labels).save(tmp_path)
    with pytest.raises(DataError, match="was trained on sub-00000"):
        IDGCNClassifier(start_from=tmp_path).fit(cohort[:20], cohort.labels[:20])
