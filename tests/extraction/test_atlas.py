import numpy as np
import pytest

from bids_idgcn.core.errors import DataError
from bids_idgcn.extraction.atlas import (
    PACKAGED_SPACES,
    load_atlas,
    packaged_atlas,
    packaged_image,
    table_of,
)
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
