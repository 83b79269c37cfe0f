import numpy as np
import pandas as pd
import pytest

from bids_idgcn.core.errors import DataError, MissingInputError
from bids_idgcn.extraction.atlas import (
    PACKAGED_NAMES,
    PACKAGED_SPACES,
    load_atlas,
    packaged_atlas,
    packaged_image,
    read_labels,
    table_of,
)
from bids_idgcn.extraction.atlas_files import atlas_copy, write_atlas
from tests.studies import AFFINE, LABELS, NAMES, Study, save


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


def test_names_are_joined_by_value_in_any_orientation(study):
    atlas = load_atlas(study.atlas)
    assert dict(zip(atlas.regions.labels, atlas.regions.names, strict=True)) == NAMES
    assert atlas.regions.centroids[:, 0].tolist() == [-8, -8, 8, 8]
    save(study.atlas, LABELS[::-1].astype("float32"), np.diag([-1, 1, 1, 1]) @ AFFINE)
    assert load_atlas(study.atlas).digest == atlas.digest


def test_without_a_table_regions_are_named_by_value(study):
    table_of(study.atlas).unlink()
    assert load_atlas(study.atlas).regions.names == ("3", "7", "20", "41")


def test_a_table_that_misses_a_label_is_refused(study):
    table_of(study.atlas).write_text("index\tname\n1\ta\n2\tb\n3\tc\n4\td\n")
    with pytest.raises(DataError, match="labels 7, 20, 41"):
        load_atlas(study.atlas)


@pytest.mark.parametrize(
    ("volume", "cause"),
    [
        (LABELS / 50, "not a label image"),
        (np.stack([LABELS, LABELS], axis=-1), "3D"),
        (np.arange(13**3, dtype="int16").reshape(13, 13, 13), "2 to 2,000"),
    ],
)
def test_other_images_are_refused(study, volume, cause):
    with pytest.raises(DataError, match=cause):
        load_atlas(save(study.atlas, volume))


@pytest.mark.parametrize("space", PACKAGED_SPACES)
def test_packaged_left_regions_lie_on_the_left(space):
    atlas = packaged_atlas(space)
    assert [name.startswith("Left") for name in atlas.names] == (atlas.centroids[:, 0] < 0).tolist()
    assert load_atlas(packaged_image(space)).packaged


def test_abides_mask_is_the_same_atlas_as_ho110(real_data):
    mask = load_atlas(real_data / "abide/ho_mask_pad.nii.gz").regions
    assert mask.names == packaged_atlas().names
    np.testing.assert_array_equal(mask.labels, packaged_atlas().labels)


def described(source):
    regions = source.regions
    return (
        (source.digest, source.packaged, source.has_image, source.spaces),
        (regions.name, regions.labels.tolist(), regions.names, regions.networks, regions.lobes),
        np.nan_to_num(regions.centroids, nan=999).tolist(),
    )


def test_digests_that_stored_results_hold_stay_the_same(study):
    assert load_atlas(None).digest == load_atlas("ho110").digest == "4b1ec1a71e8e7eca"
    assert load_atlas(study.atlas).digest == "ae1095d926aa8c30"


@pytest.mark.parametrize("name", PACKAGED_NAMES)
def test_packaged_atlas_is_read_back_from_its_copy(name, tmp_path):
    source = load_atlas(name)
    assert source.image("mni152nlin2009casym").name.startswith(
        f"tpl-MNI152NLin2009cAsym_atlas-{name}"
    )
    assert described(load_atlas(write_atlas(tmp_path, source))) == described(source)
    assert "CC BY-" in (tmp_path / f"atlas-{name}_description.json").read_text()


@pytest.mark.parametrize("coordinates", [True, False])
@pytest.mark.parametrize("image", [True, False])
def test_users_atlas_is_read_back_from_its_copy(tmp_path, image, coordinates):
    path = save(tmp_path / "tpl-MNIInfant_cohort-1_atlas-A_desc-4_dseg.nii.gz", LABELS)
    table = pd.DataFrame(
        {
            "index": [41, 3, 7, 20],
            "name": ['5" m²', "=a(1)", "twin", "twin"],
            "network": ["Vis", "n/a", "Vis", "Motor"],
            "lobe": list("abab"),
            **(dict.fromkeys("xyz", (1.234, -0.001, 3, 4)) if coordinates else {}),
        }
    )
    table.to_csv(table_of(path), sep="\t", index=False)
    source = load_atlas(path if image else table_of(path))
    assert source.regions.names == ("'=a(1)", "twin 7", "twin 20", "5' m2")
    assert source.regions.networks == ("Other", "Vis", "Motor", "Vis")
    assert source.regions.lobes == tuple("baba")
    assert source.regions.has_coordinates == (image or coordinates)
    assert source.spaces == (("MNIInfant+1",) if image else ())
    copy = write_atlas(tmp_path / "out", source)
    assert copy == tmp_path / "out" / atlas_copy(source)
    assert described(load_atlas(copy)) == described(source)


def test_unknown_name_is_told_the_packaged_ones():
    with pytest.raises(MissingInputError, match="HO110 or CC200"):
        load_atlas("AAL")


@pytest.mark.parametrize("shuffled", [False, True])
def test_an_image_of_craddocks_parcels_gets_their_names(tmp_path, shuffled):
    volume, affine = read_labels(packaged_image(name="CC200"))
    volume = np.where(shuffled & (volume > 0), 201 - volume, volume)
    names = load_atlas(save(tmp_path / "parcels.nii.gz", volume, affine)).regions.names
    assert names == (
        tuple(map(str, range(1, 201))) if shuffled else packaged_atlas(name="CC200").names
    )
