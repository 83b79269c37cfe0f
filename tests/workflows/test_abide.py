"""The real cohort. These skip where it is not at hand."""

import json
from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from bids_idgcn import IDGCNClassifier
from bids_idgcn.cli.main import main
from bids_idgcn.connectivity.correlation import correlation
from bids_idgcn.connectivity.windows import variability
from bids_idgcn.core.records import Classes, Processing
from bids_idgcn.extraction.atlas import packaged_atlas, packaged_image
from bids_idgcn.models.cohort import Cohort
from tests.series_studies import read, table
from tests.studies import Study, confounds_table

ATLAS = packaged_atlas()


def to_cohort(samples, series):
    series = [np.where(own.any(axis=0), own, np.nan) for own in series]
    static = np.array([correlation(own)[ATLAS.edges] for own in series], dtype=np.float32)
    dynamic = np.array([variability(own, 2, 60)[0][ATLAS.edges] for own in series], np.float32)
    return Cohort(
        samples, static, dynamic, ATLAS, Classes("control", "ASD"), Processing(True, False)
    )


@pytest.fixture(scope="module")
def abide(real_data):
    """A model of four folds, then the fifth fold with its series, then one training series."""
    folder, by_number = real_data / "abide", {}
    for path in (folder / "series").glob("*.npz"):
        with np.load(path) as site:
            kept = np.isin(site["labels"], ATLAS.labels)
            by_number |= {
                int(k[-7:]): site[k][:, kept].astype(float) for k in site if k != "labels"
            }
    samples = read(folder / "folds.tsv")
    numbers = samples["participant_id"].str[4:].astype(int)
    people = pd.read_csv(folder / "Phenotypic_V1_0b_preprocessed1.csv", index_col="SUB_ID").loc[
        numbers
    ]
    samples = samples.assign(
        session_id=None,
        site=people["SITE_ID"].to_numpy(),
        family=samples["participant_id"],
        label=2.0 - people["DX_GROUP"].to_numpy(),
    )
    series = [by_number[number] for number in numbers]
    cohort, test = to_cohort(samples, series), (samples["repeat1"] == 1).to_numpy()
    model = IDGCNClassifier().fit(cohort[~test], cohort.labels[~test])
    return model, cohort[test], [series[row] for row in np.flatnonzero(test)], series[test.argmin()]


def test_held_out_people_are_classified_also_from_short_scans_with_missing_regions(abide):
    model, test, series, _ = abide
    whole = roc_auc_score(test.labels, model.decision_function(test))
    assert 0.74 < whole < 0.88
    random = np.random.default_rng(0)
    worse = [own[:78] * (random.random(len(ATLAS)) > 0.04) for own in series]
    assert (
        roc_auc_score(test.labels, model.decision_function(to_cohort(test.samples, worse)))
        > whole - 0.06
    )


def test_only_scans_that_abide_holds_twice_are_taken_for_training_participants(abide):
    model, test, _, known = abide
    twice = {50279, 50286, 50578, 50602, 50805, 50808}
    assert {int(name[4:]) for name in test.persons[model.in_training(test)]} <= twice
    smoothed = replace(to_cohort(test.samples[:1], [known[1:] + known[:-1]]), processing=None)
    assert model.in_training(smoothed).all()


@pytest.mark.usefixtures("no_report")
def test_an_abide_model_denoises_fmriprep_images_and_predicts_as_from_the_series(abide, tmp_path):
    model, test, series, known = abide
    study, space = Study(tmp_path), "MNI152NLin2009cAsym"
    grid = nib.load(packaged_image(space))
    step = round(6 / grid.header.get_zooms()[0])
    grid = grid.slicer[::step, ::step, ::step]
    region = np.searchsorted([0, *ATLAS.labels], np.asarray(grid.dataobj))
    rows = np.arange(0, len(test), 15)
    for number, own in enumerate([*(series[row] for row in rows), known]):
        confounds = confounds_table(len(own), number)
        signals = own + 3 * own.std() * confounds[["csf"]].to_numpy() + 1000
        painted = np.vstack([np.zeros(len(own)), signals.T]).astype("float32")[region]
        name, variant = f"sub-{number:02d}_task-rest", f"space-{space}"
        study.add(name, painted, variant=variant, confounds=confounds, affine=grid.affine)
    model.save(tmp_path / "model")
    arguments = [str(study.root), str(study.out), "group", "--model", str(tmp_path / "model")]

    assert main(arguments) == 0
    (extraction,) = study.out.glob("*_extraction.json")
    assert json.loads(extraction.read_text())["Settings"]["denoise_strategy"] == "simple"
    found = table(study.out / "group" / "applied", "_predictions")
    expected = model.predict_proba(test[rows])[:, 1]
    assert np.corrcoef(found["probability"][:-1], expected)[0, 1] > 0.85
    assert abs(found["probability"][:-1].mean() - expected.mean()) < 0.08
    assert found["in_training"].tolist() == [False] * len(rows) + [True]
    for strategy in ("none", "simple+gsr"):
        one = ["--participant-label", "00", "--overwrite"]
        assert main([*arguments, "--denoise-strategy", strategy, *one]) == 65
