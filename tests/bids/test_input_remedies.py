"""Each remedy for an input that cannot be read is cut out of its message, and run."""

import logging
import re

import numpy as np
import pytest

from bids_idgcn.cli.main import main
from tests.studies import LABELS, Study, bold_data, confounds_table, save, series_table
from tests.workflows.conftest import no_report  # noqa: F401

pytestmark = pytest.mark.usefixtures("no_report")


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


@pytest.fixture
def run(study, capsys):
    """The message of a call that fails, or None."""

    def call(*options):
        capsys.readouterr()
        given = [study.root, study.out, "participant", "--nprocs=1", *options]
        return capsys.readouterr().err if main(list(map(str, given))) else None

    return call


@pytest.mark.parametrize(
    ("option", "listed"),
    [
        ("--participant-label", r"There are: (\S+)\."),
        ("--session-id", r"The runs have: (\S+)\."),
        ("--task-id", r"The runs have: (\S+)\."),
        ("--space", r"The runs have: (\S+)\."),
    ],
)
def test_a_value_that_is_listed_can_be_given(study, run, option, listed):
    study.add("sub-01_ses-1_task-rest", variant="space-MNIInfant_cohort-1")
    value = re.search(listed, run("--atlas", study.atlas, option, "9"))[1]
    assert run("--atlas", study.atlas, option, value) is None


def other_task(study):
    study.add("sub-01_task-movie")


def two_templates(study):
    study.add()
    study.add("sub-02_task-rest", variant="space-MNIPediatricAsym")


def few_confounds(study):
    study.add(confounds=confounds_table().drop(columns="csf"))


@pytest.mark.parametrize(
    ("mistake", "remedy", "value"),
    [
        (other_task, r"with (--task-id).*have: (\S+)\.", ()),
        (two_templates, r"as in (--space) (\S+)\.", ()),
        (few_confounds, r"choose another (--denoise-strategy)", ("none",)),
    ],
)
def test_an_option_mends_the_selection(study, run, mistake, remedy, value):
    mistake(study)
    words = re.search(remedy, run("--atlas", study.atlas)).groups()
    assert run("--atlas", study.atlas, *words, *value) is None


def test_a_cut_image_is_replaced_by_the_whole_one_with_dummy_scans(study, run):
    study.add(data=bold_data()[..., 4:], confounds=confounds_table())
    option = re.search(r"whole image with (\S+)\.", run("--atlas", study.atlas))[1]
    study.add()
    assert run("--atlas", study.atlas, option, 4) is None
    assert len(study.stored("timeseries.tsv")) == 116


def test_another_name_keeps_two_datasets_apart(study, run):
    study.add("sub-B01_task-rest")
    first, study.root = study.root, study.home / "second"
    study.add(seed=1)
    second, study.root = study.root, first
    option = re.search(r"another (\S+) NAME", run("--dataset", f"B={second}"))[1]
    assert run("--atlas", study.atlas, option, f"C={second}") is None


def test_images_get_the_label_image_in_place_of_its_table(study, run):
    study.add()
    message = run("--atlas", study.home / "atlas-toy_dseg.tsv")
    assert run(re.search(r"label image with (\S+),", message)[1], study.atlas) is None


def test_the_packaged_atlases_that_are_listed_can_be_given(study, run):
    study.add()
    names = re.search(r"packaged atlas \((\w+) or (\w+)\)", run("--atlas", "HO11")).groups()
    assert run("--atlas", *names) is None


def test_the_other_atlases_that_the_log_lists_can_be_given(study, run, caplog):
    for name in ("one", "two"):
        study.add_series(
            table=series_table().set_axis([3, 7, 20, 41], axis=1), ending=f"seg-{name}"
        )
        save(study.root / f"atlas-{name}_dseg.nii.gz", LABELS)
    with caplog.at_level(logging.INFO, "bids_idgcn"):
        assert run() is None
    assert run(*re.search(r"(--atlas) can also name (\w+)", caplog.text).groups()) is None
    assert len(list(study.out.rglob("*_timeseries.tsv"))) == 2


def test_a_label_image_of_the_most_probable_regions_serves(study, run):
    study.add()
    maps = np.stack([(label == LABELS) * 0.8 for label in np.unique(LABELS)], axis=-1)
    assert "most probable region" in run("--atlas", save(study.home / "maps.nii.gz", maps))
    labels = save(study.home / "labels.nii.gz", maps.argmax(axis=-1).astype("int16") + 1)
    assert run("--atlas", labels) is None
