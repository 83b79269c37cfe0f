import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from bids_idgcn import Cohort, IDGCNClassifier
from bids_idgcn.connectivity.graphs import distances
from bids_idgcn.extraction.atlas import packaged_atlas
from bids_idgcn.models.folder import PACKAGED_MODEL
from scripts import build_model


@pytest.fixture(scope="module")
def model():
    return IDGCNClassifier.load("abide-asd")


@pytest.fixture(scope="module")
def dparsf(real_data):
    """Another pipeline's series of 40 training participants, with their diagnoses."""
    table = pd.read_csv(real_data / "abide/Phenotypic_V1_0b_preprocessed1.csv", index_col="SUB_ID")
    with np.load(real_data / "abide/series-int8/dparsf_filt_global_rois_cc200.npz") as archive:
        names = [name for name in archive.files if name.startswith("NYU")][::4][:40]
        scans = [archive[name].astype(float) for name in names]
    return scans, [int(table.at[int(name[-5:]), "DX_GROUP"] == 1) for name in names]


def cohort(scans, **about):
    return Cohort.from_series(scans, repetition_time=2.0, atlas="CC200", **about)


def test_it_was_built_by_todays_method(model):
    stale = "The method has changed. Rebuild the model with `make model`."
    built_with = json.loads(build_model.PROBE.read_text())
    np.testing.assert_allclose(build_model.probe(), built_with, atol=2e-3, err_msg=stale)
    assert model.describe().recipe == IDGCNClassifier(dynamic_features=0).recipe(), stale
    assert [committee.processing for committee in model.committees_] == build_model.STATES, stale


def test_it_is_small_and_carries_its_terms(model):
    assert sum(path.stat().st_size for path in PACKAGED_MODEL.iterdir()) < 15e6
    assert "CC BY-NC-SA" in model.describe().credits[0]
    assert [atlas.name for atlas in model.committees_[0].atlases] == ["HO110", "CC200"]


def test_white_noise_gets_no_prediction(model):
    noise = cohort(list(np.random.default_rng(0).normal(size=(5, 150, 200))))
    assert np.isnan(model.predict_proba(noise)).all()


@pytest.mark.parametrize("name", ["HO110", "CC200"])
def test_smooth_and_symmetric_noise_gets_no_prediction(model, name):
    centroids, random = packaged_atlas(name=name).centroids, np.random.default_rng(0)
    for places in (centroids, np.column_stack([np.abs(centroids[:, 0]), centroids[:, 1:]])):
        blur = np.exp(-np.square(distances(places) / 15))
        scans = list(random.normal(size=(4, 150, len(blur))) @ blur)
        noise = Cohort.from_series(scans, repetition_time=2.0, atlas=name)
        assert np.isnan(model.predict_proba(noise)).all()


def test_another_pipelines_scans_pass_but_not_with_shuffled_regions(model, dparsf):
    scans, order = dparsf[0], np.random.default_rng(0).permutation(200)
    assert pd.isna(model.unlike_training(cohort(scans))).all()
    assert pd.notna(model.unlike_training(cohort([own[:, order] for own in scans[:8]]))).all()


def test_most_training_scans_are_recognised_through_another_pipeline(model, dparsf):
    assert model.in_training(cohort(dparsf[0], low_pass=0.1)).mean() > 0.8


def test_global_signal_regression_is_allowed_for_even_if_it_is_not_stated(model, dparsf):
    scans, labels = dparsf
    stated = cohort(scans, global_signal_regression=True, low_pass=0.1)
    probability = model.predict_proba(stated)[:, 1]
    np.testing.assert_array_equal(
        model.predict_proba(cohort(scans, low_pass=0.1))[:, 1], probability
    )
    assert roc_auc_score(labels, probability) > 0.8
    assert model.predict(stated).mean() == pytest.approx(np.mean(labels), abs=0.2)
