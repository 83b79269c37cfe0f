import json
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from bids_idgcn.cli.data import main
from bids_idgcn.datasets.abide_release import PHENOTYPES, is_abide
from bids_idgcn.datasets.abide_table import read_people, select_sites
from bids_idgcn.extraction.atlas import packaged_atlas

PITT = "cpac/nofilt_noglobal/Pitt_0090001_rois_ho.1D"


def run(pcp, *options):
    return main(["abide", str(pcp.parent / "abide"), "--from", str(pcp), *options])


def output(pcp, number, ending):
    (path,) = (pcp.parent / "abide" / f"sub-{number:07d}" / "func").glob(f"*{ending}")
    return path


def sidecar(pcp, number):
    return json.loads(output(pcp, number, ".json").read_text())


def imported(pcp):
    return sorted(int(path.name[-1]) for path in (pcp.parent / "abide").glob("sub-*"))


def test_import_is_a_valid_dataset_of_everyone_in_the_folder(make_pcp, capsys, validator_errors):
    pcp = make_pcp()
    assert run(pcp) == 0
    assert "non-commercial" in capsys.readouterr().out
    assert imported(pcp) == [1, 2, 3, 4, 5]
    assert (pcp.parent / "abide" / "participants.tsv").read_text().splitlines()[:3] == [
        "participant_id\tdiagnosis\tsite\tage\tsex\tmean_fd",
        "sub-0090001\tASD\tPITT\t16.5\tM\t0.25",
        "sub-0090002\tcontrol\tPITT\tn/a\tF\tn/a",
    ]
    assert sidecar(pcp, 90001)["MeanFramewiseDisplacement"] == 0.25
    assert "MeanFramewiseDisplacement" not in sidecar(pcp, 90002)
    assert [sidecar(pcp, n)["RepetitionTime"] for n in (90001, 90003, 90004)] == [1.5, 1.5, 3]
    assert validator_errors(pcp.parent / "abide") == []


def test_columns_are_joined_by_label_and_uncovered_regions_are_missing(make_pcp):
    pcp, atlas = make_pcp(), packaged_atlas()
    source = pd.read_csv(pcp / PITT, sep="\t")
    source["#11"], source["#12"], source.loc[0, "#13"] = -0.0, np.nan, 0
    shuffled = source.drop(columns="#4802").iloc[:, ::-1]
    shuffled.to_csv(pcp / PITT, sep="\t", index=False, na_rep="NaN", lineterminator="\t\r\n")
    assert run(pcp) == 0
    path = output(pcp, 90001, "_task-rest_atlas-HO110_stat-mean_timeseries.tsv")
    series = pd.read_csv(path, sep="\t", na_values="n/a", keep_default_na=False)
    source["#11"] = source["#4802"] = np.nan
    assert tuple(series.columns) == atlas.names
    np.testing.assert_array_equal(series, source.drop(columns="#3455"))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-40], "line 7 has 10"),
        (lambda text: text.partition("\n")[0], "holds no series"),
        (lambda text: text.partition("\n")[2], "does not start with HO110's labels"),
        (lambda text: text.replace("#10\t", "#7\t"), "does not start with HO110's labels"),
        (lambda text: text.replace("\n", "x\n", 2).replace("x", "", 1), "not a number"),
    ],
)
def test_damaged_series_names_the_file_and_the_cause(make_pcp, capsys, damage, cause):
    path = make_pcp() / PITT
    path.write_text(damage(path.read_text()))
    assert run(path.parents[2]) == 65
    message = capsys.readouterr().err
    assert all(part in message for part in (path.name, cause, "download it again"))


@pytest.mark.parametrize(
    ("subfolder", "options", "global_signal", "band"),
    [
        ("Outputs/cpac/filt_noglobal/rois_ho", [], False, [0.01, 0.1]),
        ("ABIDE_pcp/cpac/nofilt_global", [], True, [None, None]),
        (".", ["--strategy", "filt_global"], True, [0.01, 0.1]),
    ],
)
def test_each_layout_records_its_denoising(make_pcp, subfolder, options, global_signal, band):
    pcp = make_pcp(subfolder)
    assert run(pcp, *options) == 0
    found = sidecar(pcp, 90001)
    assert found["NuisanceRegression"] is True
    assert found["GlobalSignalRegression"] is global_signal
    assert [found.get("HighPass"), found.get("LowPass")] == band


def test_innermost_folder_may_be_named(make_pcp, tmp_path):
    folder = "Outputs/cpac/filt_global/rois_ho"
    pcp = make_pcp(folder)
    assert main(["abide", str(tmp_path / "abide"), "--from", str(pcp / folder)]) == 0
    assert sidecar(pcp, 90001)["GlobalSignalRegression"] is True


@pytest.mark.parametrize(
    ("subfolders", "options", "code", "message"),
    [
        (["."], [], 64, "--strategy"),
        (["cpac/filt_global", "cpac/nofilt_global"], [], 64, "Choose one with --strategy."),
        (["cpac/filt_global", "niak/filt_global"], [], 64, "Choose one with --pipeline."),
        (["cpac/filt_global"], ["--strategy", "nofilt_global"], 18, "holds cpac/filt_global"),
        (["cpac/filt_global"], ["--sites", "Atlantis"], 18, "CMU, PITT, UCLA_1"),
    ],
)
def test_unclear_choice_is_refused_before_writing(
    make_pcp, capsys, subfolders, options, code, message
):
    for subfolder in subfolders:
        pcp = make_pcp(subfolder)
    assert run(pcp, *options) == code
    assert message in capsys.readouterr().err
    assert not (pcp.parent / "abide").exists()


def test_folder_without_the_table_says_what_is_missing(make_pcp, capsys):
    pcp = make_pcp()
    (pcp / PHENOTYPES).unlink()
    assert run(pcp) == 66
    assert PHENOTYPES in capsys.readouterr().err


@pytest.mark.parametrize(
    ("sites", "expected"), [(["paper"], [1, 2, 4, 5]), (["ucla,cmu"], [3, 4, 5]), (["UCLA_1"], [4])]
)
def test_sites_are_selected(make_pcp, caplog, sites, expected):
    pcp = make_pcp()
    assert run(pcp, "--sites", *sites) == 0
    assert imported(pcp) == expected
    assert "no file" not in caplog.text


def test_participants_without_a_file_are_named(make_pcp, caplog):
    pcp = make_pcp()
    (pcp / PITT).unlink()
    assert run(pcp, "--sites", "all") == 0
    assert imported(pcp) == [2, 3, 4, 5]
    assert "left out: Pitt_0090001" in caplog.text


def test_import_may_grow_but_is_never_mixed(make_pcp, capsys):
    pcp = make_pcp()
    assert run(pcp, "--sites", "PITT") == run(pcp) == 0
    assert run(pcp, "--sites", "PITT") == 73
    assert "3 participants outside this selection" in capsys.readouterr().err
    assert run(make_pcp("cpac/filt_global"), "--strategy", "filt_global") == 73
    assert sidecar(pcp, 90001)["GlobalSignalRegression"] is False
    assert (pcp.parent / "abide" / "participants.tsv").exists()


def test_failed_import_has_no_participants_table_until_it_is_repeated(make_pcp):
    pcp = make_pcp()
    assert run(pcp) == 0
    (pcp / PITT).write_text("")
    assert run(pcp) == 65
    assert not (pcp.parent / "abide" / "participants.tsv").exists()
    assert run(make_pcp()) == 0


def test_images_are_imported_unchanged(make_pcp, validator_errors):
    pcp = make_pcp()
    source = pcp / "cpac/nofilt_noglobal/Pitt_0090001_func_preproc.nii.gz"
    image = nib.Nifti1Image(np.ones((3, 3, 3, 4), np.float32), np.diag([-3, 3, 3, 1]))
    image.header.set_xyzt_units("mm", "sec")
    image.header.set_zooms((3, 3, 3, 1.5))
    image.to_filename(source)
    assert run(pcp, "--derivative", "func_preproc") == 0
    target = output(pcp, 90001, "_task-rest_space-MNI152NLin6Asym_desc-preproc_bold.nii.gz")
    assert target.read_bytes() == source.read_bytes()
    assert sidecar(pcp, 90001)["NuisanceRegression"] is True
    assert validator_errors(pcp.parent / "abide") == []


def test_both_atlases_go_into_one_dataset_which_may_begin_with_one(make_pcp):
    make_pcp()
    make_pcp("dparsf/filt_global", "rois_cc200")
    pcp = make_pcp(derivative="rois_cc200")
    assert run(pcp) == run(pcp, "--derivative", "rois_cc200", "rois_ho") == 0
    series = pd.read_csv(output(pcp, 90001, "atlas-CC200_stat-mean_timeseries.tsv"), sep="\t")
    assert tuple(series.columns) == packaged_atlas(name="CC200").names
    np.testing.assert_array_equal(series, np.loadtxt(pcp / PITT.replace("_ho", "_cc200")))
    assert output(pcp, 90001, "atlas-HO110_stat-mean_timeseries.tsv").exists()
    assert run(pcp, "--derivative", "rois_ho") == 73


def test_dparsf_series_are_described_as_such_and_as_part_of_abide(make_pcp):
    pcp = make_pcp("dparsf/filt_global", "rois_cc200")
    assert run(pcp) == 0
    assert sidecar(pcp, 90001)["Pipeline"] == "DPARSF"
    description = json.loads((pcp.parent / "abide" / "dataset_description.json").read_text())
    assert "Di Martino" in description["HowToAcknowledge"]
    assert is_abide(description["Name"])
    assert not any(map(is_abide, ["ABIDE II", "abide_2 GU", "Abided rules", ""]))


def test_images_and_series_are_not_mixed(make_pcp, capsys):
    assert run(make_pcp(), "--derivative", "rois_ho", "func_preproc") == 64
    assert "--derivative func_preproc alone" in capsys.readouterr().err


def test_niak_has_its_own_template_high_pass_and_removed_volumes(make_pcp):
    pcp = make_pcp("niak/nofilt_noglobal")
    (pcp / "niak/nofilt_noglobal/Pitt_0090001_func_preproc.nii.gz").touch()
    assert run(pcp, "--derivative", "func_preproc") == 0
    assert "_space-MNI152NLin2009cAsym_" in output(pcp, 90001, ".nii.gz").name
    found = sidecar(pcp, 90001)
    assert (found["HighPass"], found.get("LowPass"), found["VolumesRemoved"]) == (0.01, None, True)


def test_all_sites_include_the_two_whose_scans_have_no_figures(make_pcp):
    table = make_pcp() / PHENOTYPES
    rows = ["6,50155,OHSU,no_filename,1,9,1,", "7,50165,OHSU,no_filename,2,9,1,"]
    table.write_text(table.read_text() + "\n".join(rows))
    file_ids = set(select_sites(read_people(table), ["all"])["file_id"])
    assert {"OHSU_0050155", "OHSU_0050165"} < file_ids
    assert "UCLA_2_0090006" not in file_ids


def test_paper_cohort_is_the_867_with_their_file_names(real_data):
    table = real_data / "abide" / PHENOTYPES
    people = select_sites(read_people(table), ["paper"])
    names = set()
    for path in (real_data / "abide" / "series").glob("*.npz"):
        with np.load(path) as site:
            names |= set(site.files) - {"labels"}
    assert set(people["file_id"]) == names
    assert people["diagnosis"].value_counts().to_dict() == {"control": 451, "ASD": 416}
    file_ids = pd.read_csv(table, index_col="SUB_ID").loc[people.index, "FILE_ID"]
    assert (file_ids == "no_filename").sum() == 61


def test_files_as_distributed_keep_every_digit(real_data, tmp_path):
    pcp = shutil.copytree(real_data / "abide" / "original", tmp_path / "pcp")
    pcp.chmod(0o755)
    shutil.copyfile(real_data / "abide" / PHENOTYPES, pcp / PHENOTYPES)
    assert run(pcp, "--strategy", "nofilt_noglobal") == 0
    for path in pcp.glob("*.1D"):
        source = pd.read_csv(path, sep=r"\s+").drop(columns="#3455")
        series = pd.read_csv(output(pcp, int(path.name.split("_")[-3]), ".tsv"), sep="\t")
        np.testing.assert_array_equal(series.fillna(0), source)
    assert len(imported(pcp)) == 3
