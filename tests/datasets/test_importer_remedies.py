"""Each remedy that an importer names is cut out of its message, and run."""

import re
import shutil

import numpy as np
import pytest

from bids_idgcn.cli import data, main
from tests.datasets.test_abide import PITT, imported, run
from tests.datasets.test_loose_study import Loose


@pytest.mark.parametrize(
    ("subfolders", "options", "remedy", "value"),
    [
        (["."], [], r"(--strategy) (\w+)", []),
        (["cpac/filt_global", "cpac/nofilt_global"], [], r"with (\S+)\.", ["filt_global"]),
        (["cpac/filt_global", "niak/filt_global"], [], r"with (\S+)\.", ["niak"]),
        (["cpac/filt_global"], ["--pipeline", "ccs"], r"(--pipeline).*holds (\w+)", []),
        (["cpac/filt_global"], ["--sites", "Atlantis"], r"(--sites).*any of (\w+)", []),
        (["cpac/filt_global"], ["--sites", "Atlantis"], r"(--sites).*Use (\w+)", []),
    ],
)
def test_an_option_settles_which_of_abides_files_to_take(
    make_pcp, capsys, subfolders, options, remedy, value
):
    for subfolder in subfolders:
        pcp = make_pcp(subfolder)
    assert run(pcp, *options) != 0
    assert run(pcp, *re.search(remedy, capsys.readouterr().err).groups(), *value) == 0
    assert imported(pcp)


def test_images_are_imported_alone(make_pcp, capsys):
    pcp = make_pcp()
    (pcp / PITT.replace("rois_ho.1D", "func_preproc.nii.gz")).touch()
    assert run(pcp, "--derivative", "rois_ho", "func_preproc") != 0
    assert run(pcp, *re.search(r"Pass (\S+) (\S+) alone", capsys.readouterr().err).groups()) == 0


def test_other_sites_have_files(make_pcp, capsys):
    pcp = make_pcp()
    next(pcp.rglob("CMU*")).unlink()
    assert run(pcp, "--sites", "CMU") != 0
    assert run(pcp, re.search(r"Check (\S+)\.", capsys.readouterr().err)[1], "PITT") == 0


def test_the_folder_with_the_right_file_can_be_named(make_pcp, capsys):
    pcp = make_pcp("cpac/filt_global/new")
    older = shutil.copytree(pcp / "cpac/filt_global/new", pcp / "cpac/filt_global/old")
    next(older.iterdir()).write_text("1 2\n3 4\n")
    assert run(pcp) != 0
    option = re.search(r"Point (\S+) at", capsys.readouterr().err)[1]
    assert run(pcp, option, str(older.with_name("new"))) == 0


def test_the_main_command_names_the_importer_of_abides_files(make_pcp, tmp_path, capsys):
    pcp = make_pcp()
    assert main.main([str(pcp), str(tmp_path / "out"), "participant"]) != 0
    words = re.search(r"`bids-idgcn-data (abide .*)`", capsys.readouterr().err)[1].split()
    assert data.main([word.replace("DIR", str(tmp_path / "abide")) for word in words]) == 0


def test_a_crossed_band_is_shown_a_right_one(tmp_path, capsys):
    loose = Loose(tmp_path)
    loose.save("1.txt")
    assert loose.run("{participant}.txt", "--high-pass=0.1", "--low-pass=0.01") != 0
    band = re.search(r"as in (.*)\.", capsys.readouterr().err)[1].split()
    assert loose.run("{participant}.txt", *band) == 0


def test_a_column_of_ids_that_is_listed_can_be_given(tmp_path, capsys):
    loose = Loose(tmp_path)
    loose.save("1.txt")
    (table := tmp_path / "people.csv").write_text("code,diagnosis\n1,ASD\n")
    options = "{participant}.txt", "--participants-tsv", table
    assert loose.run(*options, "--id-column", "kode") != 0
    words = re.search(r"as (--id-column): (\w+)", capsys.readouterr().err).groups()
    assert loose.run(*options, *words) == 0


def test_the_atlas_that_series_came_from_fits_them(tmp_path, capsys):
    loose = Loose(tmp_path)
    loose.save("1.txt", values=np.random.default_rng(0).normal(size=(20, 200)))
    assert loose.run("{participant}.txt", atlas="HO110") != 0
    assert "Give the atlas that the series came from" in capsys.readouterr().err
    assert loose.run("{participant}.txt", atlas="CC200") == 0
