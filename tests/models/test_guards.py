"""The estimator gives no score for garbage, for mirrored scans, or for those it has half seen."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, cross_val_score

from bids_idgcn import IDGCNClassifier
from bids_idgcn.core.errors import DataError
from bids_idgcn.core.records import Identity
from tests.cohorts import cohort_of, make_cohort, make_samples, plain_scans

REGIONS, RANDOM = 60, np.random.default_rng(0)
OPPOSITE = np.arange(REGIONS) ^ 1


def two_sided(scans):
    """Regions come in pairs, left and right."""
    cohort = cohort_of(make_samples(len(scans)), scans)
    centroids = np.repeat(cohort.atlas.centroids[::2], 2, axis=0)
    centroids[1::2, 0] *= -1
    return replace(cohort, atlas=replace(cohort.atlas, centroids=centroids))


def spoiled(seed, people=45):
    scans = plain_scans(people, REGIONS, seed, volumes=300)
    scans[0] = RANDOM.normal(size=scans[0].shape)
    scans[1] = scans[1][:, RANDOM.permutation(REGIONS)]
    scans[2] = scans[2][:, OPPOSITE]
    return two_sided(scans)


def site_mirrored(seed):
    scans = plain_scans(45, REGIONS, seed, volumes=300)
    return two_sided([own[:, OPPOSITE] if n % 3 == 1 else own for n, own in enumerate(scans)])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    cohort, folder = two_sided(plain_scans(60, REGIONS, volumes=300)), tmp_path_factory.mktemp("m")
    IDGCNClassifier().fit(cohort, cohort.labels).save(folder)
    return IDGCNClassifier.load(folder)


def test_noise_shuffled_regions_and_a_mirrored_scan_get_no_prediction(model):
    new = spoiled(1)
    assert np.flatnonzero(pd.notna(model.unlike_training(new))).tolist() == [0, 1, 2]
    assert np.flatnonzero(np.isnan(model.predict_proba(new)[:, 1])).tolist() == [0, 1, 2]
    with pytest.raises(DataError, match="sub-00000, sub-00001, sub-00002 are unlike"):
        model.predict(new)
    assert len(model.predict(new[pd.isna(model.unlike_training(new))])) == 42


def test_such_scans_are_not_trained_on():
    cohort, new = spoiled(2), two_sided(plain_scans(6, REGIONS, 3, volumes=300))
    found, expected = (IDGCNClassifier().fit(own, own.labels) for own in (cohort, cohort[3:]))
    np.testing.assert_array_equal(found.predict_proba(new), expected.predict_proba(new))


def test_a_mirrored_site_is_refused_in_training_and_in_applying(model):
    cohort = site_mirrored(4)
    with pytest.raises(DataError, match=r'site "site1" fit .* left and right swapped'):
        model.predict_proba(cohort)
    with pytest.raises(DataError, match='site "site1"'):
        IDGCNClassifier().fit(cohort, cohort.labels)


def test_scans_with_nothing_in_common_are_not_judged():
    cohort = two_sided(list(RANDOM.normal(size=(40, 100, REGIONS))))
    assert pd.isna(IDGCNClassifier().screen(cohort)).all()
    assert np.isfinite(IDGCNClassifier().fit(cohort, cohort.labels).predict_proba(cohort)).all()


@pytest.fixture(params=["visits", "twins"])
def pairs(request):
    """Both halves of each scan, as two visits or as two relatives."""
    halves = [half for own in plain_scans(30, volumes=240) for half in np.array_split(own, 2)]
    samples = make_samples(30).loc[np.repeat(np.arange(30), 2)].reset_index(drop=True)
    if request.param == "visits":
        return cohort_of(samples.assign(session_id=["ses-1", "ses-2"] * 30), halves)
    return cohort_of(samples.assign(participant_id=make_samples(60)["participant_id"]), halves)


def test_a_splitter_that_divides_people_or_families_is_refused(pairs):
    def scores(**split):
        return cross_val_score(IDGCNClassifier(), pairs, pairs.labels, error_score="raise", **split)

    with pytest.raises(DataError, match=r"groups=cohort\.families"):
        scores(cv=StratifiedKFold(3, shuffle=True, random_state=0))
    assert len(scores(cv=StratifiedGroupKFold(3), groups=pairs.families)) == 3


def test_training_rows_and_namesakes_in_another_dataset_are_predicted(pairs):
    model = IDGCNClassifier().fit(pairs[::2], pairs.labels[::2])
    assert len(model.predict(pairs[::2])) == 30
    elsewhere = np.full(30, Identity(frozenset(["another"])))
    assert len(model.predict(replace(pairs[1::2], identities=elsewhere))) == 30
    assert len(model.set_params(allow_relatives=True).predict(pairs)) == 60


def test_a_covariate_that_is_missing_is_named():
    cohort = make_cohort(24)
    with pytest.raises(DataError, match='"iq"'):
        IDGCNClassifier(covariates=["iq"]).fit(cohort, cohort.labels)
