"""Atlases' tables under the names, and in the forms, that their makers give them."""

import shutil

import numpy as np
import pytest

from bids_idgcn.core.errors import DataError
from bids_idgcn.extraction.atlas import load_atlas, table_of
from tests.studies import LABELS, Study, save

VALUES = (3, 7, 20, 41)
NAMES = ("Vis_1", "Area 4", "Left-Thalamus", "Frontal Pole")
SCHAEFER = "Schaefer2018_400Parcels_7Networks_order"


def lines(form, offset=0):
    return "".join(form.format(v - offset, n) + "\n" for v, n in zip(VALUES, NAMES, strict=True))


def fsl(kind, image, offset):
    return (
        '<?xml version="1.0" encoding="ISO-8859-1"?>\n<atlas version="1.0"><header>'
        f"<name>Toy</name><type>{kind}</type><images><summaryimagefile>/HO/{image}"
        "</summaryimagefile></images></header><data>\n"
        + lines('<label index="{}" x="48" y="94" z="35">{}</label>', offset)
        + "</data></atlas>"
    )


TABLES = {
    "schaefer": (f"{SCHAEFER}_FSLMNI152_2mm", f"{SCHAEFER}.txt", lines("{}\t{}\t120\t18\t131\t0")),
    "fsleyes": (f"{SCHAEFER}_FSLMNI152_2mm", f"{SCHAEFER}.lut", lines("{} 0.47 0.07 0.51 {}")),
    "workbench": (f"{SCHAEFER}_2mm", f"{SCHAEFER}_label.txt", lines("{1}\r\n{0} 144 246 45 255\r")),
    "freesurfer": (
        "aparc+aseg",
        "aparc+aseg_LUT.txt",
        "#No. Label Name:  R   G   B   A\n\n0   Unknown   0   0   0   0\n"
        + lines("{}   {}   245 245 245 0"),
    ),
    "aal": ("aal_roi_atlas", "aal_labels.csv", "# Generated,\n# by us,\n" + lines("{},{}")),
    "fsl maps": (
        "HO-maxprob-thr50-2mm",
        "../HO.xml",
        fsl("Probabilistic", "HO-maxprob-thr25-2mm", 1),
    ),
    "fsl labels": (
        "JHU-ICBM-labels-2mm",
        "../JHU-labels.xml",
        fsl("Label", "JHU-ICBM-labels-2mm", 0),
    ),
    "spm": (
        "AAL",
        "AAL.xml",
        "<atlas><data>"
        + lines("<label><index>{}</index><name>{}</name></label>")
        + "</data></atlas>",
    ),
    "xcp-d": (
        "atlas-4S156Parcels_space-MNI152NLin6Asym_res-2_dseg",
        "atlas-4S156Parcels_dseg.tsv",
        "index\tlabel\tnetwork_label\n" + lines("{}\t{}\tn/a") + "50\tLost\tn/a\n",
    ),
    "label and name": ("lab", "lab.csv", "Name;Label\n" + lines("{1};{0}")),
}


@pytest.fixture
def image(tmp_path):
    def make(stem, volume=LABELS):
        (tmp_path / "atlas").mkdir(exist_ok=True)
        return save(tmp_path / "atlas" / f"{stem}.nii.gz", volume)

    return make


@pytest.mark.parametrize("maker", TABLES)
def test_makers_table_names_the_images_regions_and_is_an_atlas_alone(image, maker):
    stem, name, text = TABLES[maker]
    path = image(stem)
    (path.parent / name).write_text(text)
    assert load_atlas(path).regions.names == NAMES
    alone = load_atlas(path.parent / name).regions
    assert (tuple(alone.labels[:4]), alone.names[:4]) == (VALUES, NAMES)
    assert not alone.has_coordinates


def test_the_table_of_another_size_is_not_taken(image, caplog):
    path = image(f"{SCHAEFER}_FSLMNI152_2mm")
    other = path.with_name(f"{SCHAEFER.replace('400', '1000')}.txt")
    other.write_text(lines("{} {} 1 2 3 0"))
    assert load_atlas(path).regions.names == tuple(map(str, VALUES))
    assert f"save its table as {table_of(path)}" in caplog.text
    shutil.copy(other, table_of(path))
    assert load_atlas(path).regions.names == NAMES


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("3,a\n7,b\n", "no name for the labels 20, 41"),
        ("a\nb\nc\nd\n", "which of its 4 rows has which"),
        ("ROI number,volume\n3,162\n", 'needs the columns "index"'),
        (lines("{},{}") + "3,again\n", "index 3 a second name"),
    ],
)
def test_a_table_that_cannot_be_used_is_named_with_its_fault(image, caplog, text, cause):
    path = image("aal_roi_atlas")
    path.with_name("aal_labels.csv").write_text(text)
    assert load_atlas(path).regions.names == tuple(map(str, VALUES))
    assert cause in caplog.text
    path.with_name("aal_roi_atlas.csv").write_text(text)
    with pytest.raises(DataError, match=cause):
        load_atlas(path)


@pytest.mark.parametrize("first", ["", "Background\n", "name\n"])
def test_a_list_of_names_counts_from_one(image, first):
    path = image("Tian_S1_3T", np.searchsorted([0, *VALUES], LABELS).astype("uint8"))
    table = path.with_name("Tian_S1_3T_label.txt")
    table.write_text(first + "\n".join(NAMES))
    assert load_atlas(path).regions.names == load_atlas(table).regions.names == NAMES


def test_schaefers_centroid_table_gives_coordinates_and_networks(tmp_path):
    path = tmp_path / "Centroid_RAS.csv"
    path.write_text(
        "ROI Label,ROI Name,R,A,S\n2,7Networks_RH_Default_1,4,5,6\n1,7Networks_LH_Vis_1,-1,2,3\n"
    )
    regions = load_atlas(path).regions
    assert regions.centroids.tolist() == [[-1, 2, 3], [4, 5, 6]]
    assert regions.networks == ("Vis", "Default")


@pytest.mark.parametrize(("x", "found"), [("−1,5", -1.5), ("n/a", None), ("#DIV/0!", None)])
def test_coordinates_are_used_when_every_region_has_them(tmp_path, caplog, x, found):
    (path := tmp_path / "power.csv").write_text(f"ROI;X;Y;Z\n1;{x};2;3\n2;4;5;6\n", "utf-8")
    regions = load_atlas(path).regions
    assert regions.names == ("1", "2")
    assert (regions.centroids[0, 0] if regions.has_coordinates else None) == found
    assert ("for the labels 1, so no coordinates" in caplog.text) == (found is None)


def test_a_surface_atlas_goes_by_its_table_which_is_no_use_for_images(tmp_path):
    (tmp_path / "atlas-Gordon_dseg.tsv").write_text("index\tlabel\n" + lines("{}\t{}"))
    atlas = load_atlas(tmp_path / "atlas-Gordon_dseg.dlabel.nii")
    assert (atlas.regions.name, atlas.regions.names) == ("Gordon", NAMES)
    (study := Study(tmp_path)).add()
    with pytest.raises(DataError, match="enough for series but not for BOLD"):
        study.plan(atlas=atlas.path)


@pytest.mark.parametrize("size", ["desc-{}Parcels7Networks", "seg-7n_scale-{}"])
def test_sizes_of_schaefer_have_names_of_their_own(image, size):
    stem = f"tpl-MNI152NLin6Asym_res-02_atlas-Schaefer2018_{size}_dseg"
    assert len({load_atlas(image(stem.format(n))).regions.name for n in (100, 400)}) == 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["uint8", "int16", "float32"])
def test_small_number_types_raise_no_overflow_warning(image, kind):
    assert tuple(load_atlas(image("lab", LABELS.astype(kind))).regions.labels) == VALUES


@pytest.mark.parametrize("volume", [np.stack([LABELS / 50] * 3, axis=-1), LABELS / 50])
def test_a_probabilistic_atlas_is_told_what_to_give(image, volume):
    with pytest.raises(
        DataError, match=r"probabilistic atlas.*most probable.*bids-idgcn-data series"
    ):
        load_atlas(image("msdl_rois", volume))


def test_real_aal_and_schaefer_get_their_names_from_their_own_tables(real_data):
    aal = load_atlas(real_data / "atlases/aal_roi_atlas.nii.gz").regions
    assert (len(aal), aal.names[0], aal.names[-1]) == (116, "Precentral_L", "Vermis_10")
    path = real_data / f"atlases/{SCHAEFER}_Tian_Subcortex_S2_MNI152NLin6Asym_2mm.nii.gz"
    schaefer = load_atlas(path).regions
    assert (len(schaefer), len(set(schaefer.networks))) == (432, 8)
    left = ["_LH_" in name or name.endswith("-lh") for name in schaefer.names]
    assert left == (schaefer.centroids[:, 0] < 0).tolist()
