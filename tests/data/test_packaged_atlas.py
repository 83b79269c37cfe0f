"""The files that scripts/derive_atlas.py writes."""

import json
from importlib.resources import files

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.datasets import load_mni152_gm_template, load_mni152_wm_template
from nilearn.image import resample_to_img

DATA = files("bids_idgcn") / "data"
SPACES = ("MNI152NLin6Asym", "MNI152NLin2009cAsym")
LABELS = [10, 11, 12, 13, 17, 18, 26, 49, 50, 51, 52, 53, 54, 58] + [
    100 * region + side for region in range(1, 49) for side in (1, 2)
]


def image_of(space, atlas="HO110"):
    return nib.load(DATA / f"tpl-{space}_atlas-{atlas}_dseg.nii.gz")


def table_of(space, atlas="HO110"):
    return pd.read_csv(DATA / f"tpl-{space}_atlas-{atlas}_dseg.tsv", sep="\t", index_col="index")


def centroids(image):
    labels = np.asarray(image.dataobj)
    voxels = np.argwhere(labels)
    means = pd.DataFrame(voxels).groupby(labels[labels != 0]).mean()
    return pd.DataFrame(nib.affines.apply_affine(image.affine, means), index=means.index)


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize(("atlas", "labels"), [("HO110", LABELS), ("CC200", [*range(1, 201)])])
def test_table_describes_the_image_with_abides_label_values(space, atlas, labels):
    table, measured = table_of(space, atlas), centroids(image_of(space, atlas))
    assert table.index.tolist() == measured.index.tolist() == labels
    np.testing.assert_allclose(table[["x", "y", "z"]], measured, atol=0.01)


@pytest.mark.parametrize("space", SPACES)
def test_left_regions_lie_on_the_left(space):
    table = table_of(space)
    left = [label < 49 or (label > 100 and label % 2 == 0) for label in LABELS]
    assert (table["x"] < 0).tolist() == left
    assert table["name"].str.startswith("Left ").tolist() == left
    assert (table["hemisphere"] == "L").tolist() == left


def test_both_spaces_have_the_same_unique_names():
    first, second = (table_of(space)["name"] for space in SPACES)
    assert first.equals(second)
    assert first.is_unique
    assert first[3302] == "Left Frontal Orbital Cortex"
    assert first[54] == "Right Amygdala"


def test_cc200_has_the_same_parcels_in_both_spaces_under_names_that_tell_their_side():
    first, second = (table_of(space, "CC200") for space in SPACES)
    assert first.drop(columns=[*"xyz"]).equals(second.drop(columns=[*"xyz"]))
    assert np.linalg.norm(first[[*"xyz"]] - second[[*"xyz"]], axis=1).max() < 5
    assert first["name"].is_unique
    x = first.groupby(first["name"].str.split().str[0])["x"]
    assert x.max()["Left"] < x.min()["Bilateral"] < x.max()["Bilateral"] < x.min()["Right"]


@pytest.mark.parametrize("atlas", ["HO110", "CC200"])
@pytest.mark.parametrize(
    ("structure", "network", "lobe"),
    [
        ("Intracalcarine", "Visual", "Occipital"),
        ("Postcentral", "Somatomotor", "Parietal"),
        ("Superior Parietal", "Dorsal attention", "Parietal"),
        ("Insular", "Ventral attention", "Insula"),
        ("Middle Temporal Gyrus posterior", "Default", "Temporal"),
        ("Temporal Fusiform Cortex anterior", "Limbic", "Temporal"),
        ("Thalamus", "Subcortex", "Subcortex"),
    ],
)
def test_landmarks_are_in_their_networks_and_lobes(atlas, structure, network, lobe):
    table = table_of(SPACES[0], atlas)
    rows = table[table["name"].str.contains(structure)]
    assert (rows["network"].mode()[0], rows["lobe"].mode()[0]) == (network, lobe)


def test_cc200_has_abides_voxels_and_names_that_agree_with_its_table_of_overlaps(real_data):
    theirs = nib.load(real_data / "atlases" / "cc200_roi_atlas.nii.gz")
    ours = image_of(SPACES[0], "CC200")
    np.testing.assert_array_equal(ours.dataobj, theirs.dataobj)
    np.testing.assert_array_equal(ours.affine, theirs.affine)
    overlaps = pd.read_csv(real_data / "atlases" / "CC200_ROI_labels.csv", index_col=0)
    table = table_of(SPACES[0], "CC200").query("division == 'cortical'")
    for value, name in table["name"].items():
        assert " ".join(name.split()[1:3]) in overlaps["Harvard-Oxford"][value].replace(";", "")


def test_warped_atlas_covers_more_grey_and_less_white_matter_of_the_2009_brain():
    # nilearn's symmetric 2009a tissue maps had no part in the registration.
    grey, white = load_mni152_gm_template(resolution=1), load_mni152_wm_template(resolution=1)
    original, warped = (
        np.asarray(resample_to_img(image_of(space), grey, "nearest").dataobj) > 0
        for space in SPACES
    )
    assert grey.get_fdata()[warped].sum() > grey.get_fdata()[original].sum()
    assert white.get_fdata()[warped].sum() < white.get_fdata()[original].sum()


def test_description_credits_the_source_and_states_both_licences():
    description = json.loads((DATA / "atlas-HO110_description.json").read_text())
    assert description["Name"]
    assert "Harvard Center for Morphometric Analysis" in description["Authors"]
    assert "CC BY-SA 4.0" in description["License"]
    assert "non-commercial" in description["License"]


def test_centroids_lie_near_those_of_abides_mask(real_data):
    theirs = centroids(nib.load(real_data / "abide" / "ho_mask_pad.nii.gz")).drop(3455)
    assert theirs.index.tolist() == LABELS
    ours = table_of("MNI152NLin6Asym")[["x", "y", "z"]].to_numpy()
    distances = np.linalg.norm(ours - theirs.to_numpy(), axis=1)
    assert np.median(distances) < 3
    assert np.array_equal(ours[:, 0] < 0, theirs[0] < 0)
