import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.image import resample_to_img
from nilearn.interfaces.fmriprep import load_confounds_strategy
from nilearn.signal import clean
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score

from bids_idgcn.core.errors import OutputError
from bids_idgcn.datasets.demo import make_demo
from bids_idgcn.extraction.atlas import packaged_atlas, packaged_image

SPACE = "MNI152NLin2009cAsym"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo")
    make_demo(path)
    return path


@pytest.fixture(scope="module")
def regions(demo):
    """The label of each voxel, as nilearn resamples the atlas to the demo's grid."""
    image = resample_to_img(packaged_image(SPACE), bold(demo, "sub-01"), "nearest")
    return np.asarray(image.dataobj)


def bold(demo, participant):
    (path,) = (demo / participant / "func").glob(f"*_space-{SPACE}_desc-preproc_bold.nii.gz")
    return str(path)


def parcel_means(path, regions):
    voxels = np.asarray(nib.load(path).dataobj)[regions > 0]
    return pd.DataFrame(voxels).groupby(regions[regions > 0]).mean().to_numpy().T


def denoised(path, regions, strategy="simple", **options):
    confounds, kept = load_confounds_strategy(path, strategy, **options)
    series = parcel_means(path, regions)
    if kept is not None:
        series, confounds = series[kept], confounds.iloc[kept]
    return clean(series, confounds=confounds, standardize=None)


def test_demo_is_valid_and_says_that_it_is_synthetic(demo, validator_errors):
    assert validator_errors(demo) == []
    assert json.loads((demo / "dataset_description.json").read_text())["Synthetic"] is True
    assert "synthetic" in (demo / "README").read_text()


def test_sites_are_balanced_and_differ_in_repetition_time(demo):
    table = pd.read_csv(demo / "participants.tsv", sep="\t")
    assert table.groupby(["site", "diagnosis"]).size().tolist() == [11] * 6
    assert table["diagnosis"].isna().sum() == 6
    first = table.groupby("site")["participant_id"].first()
    assert [nib.load(bold(demo, name)).header.get_zooms()[3] for name in first] == [1.5, 2, 2.5]


def test_every_region_lies_inside_the_mask(demo, regions):
    (path,) = (demo / "sub-01" / "func").glob("*_desc-brain_mask.nii.gz")
    assert np.unique(regions)[1:].tolist() == packaged_atlas(SPACE).labels.tolist()
    assert np.asarray(nib.load(path).dataobj)[regions > 0].all()


@pytest.mark.parametrize(
    ("strategy", "options"),
    [
        ("simple", {}),
        ("simple", {"global_signal": "basic"}),
        ("scrubbing", {"fd_threshold": 0.2, "std_dvars_threshold": 3}),
        ("compcor", {}),
        ("compcor", {"compcor": "anat_separated", "n_compcor": 5}),
    ],
)
def test_each_strategy_removes_the_nuisance_that_links_all_regions(
    demo, regions, strategy, options
):
    path = bold(demo, "sub-03")
    series = denoised(path, regions, strategy, **options)
    assert len(series) > 100
    assert np.corrcoef(parcel_means(path, regions)[3:].T).mean() > 0.3
    assert np.corrcoef(series.T).mean() < 0.15


def test_linear_model_classifies_by_the_altered_edges(demo, regions):
    atlas = packaged_atlas(SPACE)
    table = pd.read_csv(demo / "participants.tsv", sep="\t").dropna()
    edges = np.array(
        [
            np.corrcoef(denoised(bold(demo, name), regions).T)[atlas.edges]
            for name in table["participant_id"]
        ]
    )
    autistic = table["diagnosis"] == "ASD"
    assert cross_val_score(RidgeClassifier(), edges, autistic, scoring="roc_auc").mean() > 0.85
    weights = RidgeClassifier().fit(edges, autistic).coef_.ravel()
    first, second = np.array(atlas.names)[np.array(atlas.edges)]
    top = {
        (first[edge], second[edge], "higher" if weights[edge] > 0 else "lower")
        for edge in np.argsort(-np.abs(weights))[:6]
    }
    assert top == set(pd.read_csv(demo / "altered_edges.tsv", sep="\t").itertuples(index=False))


def test_seed_decides_the_data(demo, tmp_path):
    def content(root):
        return (root / bold(root, "sub-01")).read_bytes()

    make_demo(str(tmp_path), participants=1)
    assert content(tmp_path) == content(demo)
    make_demo(tmp_path, participants=1, seed=1)
    assert content(tmp_path) != content(demo)


def test_folder_that_holds_something_else_is_left_alone(tmp_path):
    (tmp_path / "dataset_description.json").write_text('{"Name": "Our study"}')
    with pytest.raises(OutputError, match=r"already holds dataset_description\.json"):
        make_demo(tmp_path, participants=1)
    assert [path.name for path in tmp_path.iterdir()] == ["dataset_description.json"]
