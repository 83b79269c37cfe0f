import re
import shlex
import shutil

import numpy as np
import pytest
from bids import BIDSLayout

from bids_idgcn.cli import data
from bids_idgcn.core.errors import DatasetError, MissingInputError, NoMatchError, UsageError
from tests.studies import LABELS, SPACE, Study, confounds_table, save, save_table, series_table


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


def selected(study, **options):
    return [source.name for source in study.plan(**options).sources]


def test_files_and_inherited_metadata_are_those_that_pybids_finds(study):
    study.add("sub-01_ses-1_task-rest", sidecar={})
    study.add("sub-02_ses-1_task-rest_run-1", sidecar={})
    study.add("sub-02_ses-1_task-rest_run-2", sidecar={"RepetitionTime": 3.0})
    (study.root / "task-rest_bold.json").write_text('{"RepetitionTime": 1.5}')
    (study.root / "task-other_bold.json").write_text('{"RepetitionTime": 9}')
    (study.root / "sub-02/sub-02_task-rest_bold.json").write_text('{"RepetitionTime": 2.5}')
    layout = BIDSLayout(study.root, validate=False, config=["bids", "derivatives"])
    images = layout.get(suffix="bold", desc="preproc", extension=".nii.gz")
    assert {str(item.file.path): item.history.repetition_time for item in study.plan().sources} == {
        image.path: image.get_metadata()["RepetitionTime"] for image in images
    }


def test_a_run_in_several_spaces_resolutions_and_echoes_counts_once(study):
    for variant in ("space-T1w", "space-MNI152NLin2009cAsym", f"echo-1_space-{SPACE}_res-2"):
        study.add(variant=variant)
    for resolution in "123":
        study.add(variant=f"space-{SPACE}_res-{resolution}")
    assert selected(study, atlas=None) == [f"sub-01_task-rest_space-{SPACE}_res-2"]
    assert "2009c" in selected(study, atlas=None, space="MNI152NLin2009cAsym")[0]
    with pytest.raises(UsageError, match="--space"):
        study.plan()


@pytest.mark.parametrize("entity", ["dir-AP", "acq-fast", "part-mag", "run-02"])
def test_each_run_gets_its_own_confounds(study, entity):
    save_table(study.path("sub-01_task-rest", "desc-confounds_timeseries.tsv"), confounds_table())
    study.add(f"sub-01_task-rest_{entity}", variant=f"space-{SPACE}_res-2")
    found = {source.confounds.name for source in study.plan().sources}
    assert found == {f"sub-01_task-rest_{entity}_desc-confounds_timeseries.tsv"}


def test_old_fmriprep_names_its_confounds_regressors(study):
    study.add()
    table = study.path("sub-01_task-rest", "desc-confounds_timeseries.tsv")
    old = table.rename(study.path("sub-01_task-rest", "desc-confounds_regressors.tsv"))
    assert study.plan().sources[0].confounds == old


def test_a_run_never_borrows_confounds(study):
    study.add()
    study.add("sub-01_task-rest_run-2", confounds=False)
    failed = [run for run in study.extract() if run.failed]
    assert [run.name for run in failed] == [f"sub-01_task-rest_run-2_space-{SPACE}"]
    assert "no desc-confounds" in failed[0].exclusion


def test_resting_state_is_the_default_and_filters_select(study):
    for run in ("ses-1_task-restingstate", "ses-2_task-rest_run-02", "ses-2_task-forest"):
        study.add(f"sub-007_{run}")
    assert [name.split("_")[2] for name in selected(study)] == ["task-restingstate", "task-rest"]
    assert len(selected(study, task_id=("forest", "rest"))) == 2
    assert len(selected(study, session_id=("ses-1",), participant_label=("7",))) == 1
    for query in ({"run": 2}, {"run": "*"}, {"session": ["1"], "run": None}, {"task": "forest"}):
        assert len(selected(study, bids_filter_file=study.filter_file(suffix="bold", **query))) == 1
    with pytest.raises(UsageError, match="sesion"):
        study.plan(bids_filter_file=study.filter_file(sesion="1"))


@pytest.mark.parametrize(
    ("options", "there"),
    [
        ({"participant_label": ("01", "99")}, "sub-01"),
        ({"session_id": ("2",)}, "ses-1"),
        ({"task_id": ("motor",)}, "task-rest"),
        ({"space": "T1w"}, SPACE),
    ],
)
def test_a_filter_that_matches_nothing_names_what_is_there(study, options, there):
    study.add("sub-01_ses-1_task-rest")
    with pytest.raises(NoMatchError, match=there):
        study.plan(**options)


@pytest.mark.parametrize("given", ["raw", "raw/derivatives"])
def test_the_one_preprocessed_dataset_in_a_folder_is_used(study, given):
    study.add()
    raw = study.home / "raw/sub-01/func/sub-01_task-rest_bold.nii.gz"
    raw.parent.mkdir(parents=True)
    raw.touch()
    derivatives = study.home / "raw/derivatives"
    prepared = shutil.copytree(study.root, derivatives / "fmriprep-23.2")
    study.root, study.out = study.home / given, derivatives / "first"
    study.extract()
    study.out = derivatives / "second"
    assert study.plan().datasets[0].root == prepared
    shutil.copytree(prepared, derivatives / "fmriprep-24")
    with pytest.raises(DatasetError, match=r"fmriprep-23\.2.*fmriprep-24"):
        study.plan()


@pytest.mark.parametrize(
    ("ending", "kind"),
    [
        ("bold.nii.gz", "raw"),
        ("space-T1w_desc-preproc_bold.nii.gz", "native-space"),
        ("space-fsLR_den-91k_bold.dtseries.nii", "surface"),
    ],
)
def test_unusable_data_is_told_what_to_run_first(study, ending, kind):
    path = study.path("sub-01_task-rest", ending)
    path.parent.mkdir(parents=True)
    path.touch()
    with pytest.raises(DatasetError, match=f"only {kind} BOLD.*fMRIPrep"):
        study.plan()


def test_another_template_needs_its_own_atlas(study):
    study.add(variant="space-MNIPediatricAsym_cohort-2")
    with pytest.raises(DatasetError, match="--atlas"):
        study.plan(atlas=None)
    assert study.extract()[0].exclusion is None


@pytest.mark.parametrize(
    "endings",
    [
        ["desc-coreg_boldref.nii.gz", "from-boldref_to-T1w_mode-image_desc-coreg_xfm.txt"],
        ["desc-hmc_boldref.nii.gz", "desc-confounds_timeseries.tsv"],
    ],
)
def test_fmriprep_below_its_full_level_is_told_so(study, endings):
    for ending in endings:
        save_table(study.path("sub-01_task-rest", ending), confounds_table())
    with pytest.raises(DatasetError, match="fMRIPrep with --level full --output-spaces"):
        study.plan()


def advised_space(study, **options):
    with pytest.raises((DatasetError, UsageError)) as refusal:
        study.plan(**options)
    return re.search(r"--space (\S+)\.", str(refusal.value))[1]


@pytest.mark.parametrize("cohort", ["MNIInfant_cohort-{}", "MNIInfant+{}"])
def test_cohorts_of_a_template_are_not_mixed(study, cohort):
    for number in (1, 2):
        study.add(f"sub-0{number}_task-rest", variant=f"space-{cohort.format(number)}", seed=number)
    assert advised_space(study) == "MNIInfant+1"
    for space in ("MNIInfant+1", "MNIInfant:cohort-1"):
        (run,) = study.extract(space=space)
        assert (run.visit.participant_id, run.exclusion) == ("sub-01", None)
    for spelling in ("MNIInfant_cohort-2", "MNIInfant+2"):
        atlas = save(study.home / f"tpl-{spelling}_atlas-baby_dseg.nii.gz", LABELS)
        assert [name[:6] for name in selected(study, atlas=atlas)] == ["sub-02"]


def test_a_run_in_two_cohorts_is_told_how_to_choose(study):
    for number in (1, 2):
        study.add(variant=f"space-MNIPediatricAsym_cohort-{number}_res-2")
    assert len(selected(study, space=advised_space(study))) == 1


def test_an_atlas_in_another_template_is_told_about_space(study):
    study.add()
    atlas = save(study.home / "tpl-MNIColin27_atlas-AAL_dseg.nii.gz", LABELS)
    assert study.series(atlas=atlas, space=advised_space(study, atlas=atlas)).shape == (120, 4)


@pytest.mark.parametrize(
    "name",
    ["ROISignals_{}.txt", "sub-{0}/rest 1/sub-{0}_aal.1D", "{}/ts.csv", "s{}_Schaefer2018.txt"],
)
def test_loose_series_are_told_the_command_that_imports_them(study, name):
    for number in (1, 2):
        path = study.root / name.format(f"00{number}")
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, series_table(seed=number), delimiter="," if "csv" in name else " ")
        if name.startswith("ROISignals"):
            np.savetxt(path.with_name(f"ROICorrelation_00{number}.txt"), np.eye(4))
    with pytest.raises(DatasetError) as refusal:
        study.plan()
    assert "fMRIPrep" not in str(refusal.value)
    program, *words = shlex.split(re.search("`(.*)`", str(refusal.value))[1])
    study.root = study.home / "imported"
    values = {"DIR": study.root, "ATLAS": study.atlas, "SECONDS": 2}
    assert program == "bids-idgcn-data"
    assert not data.main([str(values.get(word, word)) for word in words])
    assert [run.exclusion for run in study.extract()] == [None, None]


def test_a_missing_folder_is_a_missing_input(study):
    study.root.rmdir()
    with pytest.raises(MissingInputError):
        study.plan()


def test_datasets_keep_their_participants_apart(study):
    study.add()
    other = shutil.copytree(study.root, study.home / "other")
    runs = study.extract(dataset=(("B", other),))
    assert [(run.visit.participant_id, run.visit.source_id) for run in runs] == [
        ("sub-01", "sub-01"),
        ("sub-B01", "sub-01"),
    ]
    study.add("sub-B01_task-rest")
    with pytest.raises(UsageError, match="both be sub-B01"):
        study.plan(dataset=(("B", other),))
    with pytest.raises(UsageError, match="twice"):
        study.plan(dataset=(("C", study.root),))


def test_one_atlas_is_not_laid_over_two_templates(study):
    study.add()
    study.add("sub-02_task-rest", variant="space-MNI152NLin2009cAsym")
    assert len(study.plan().sources) == 2
    study.add("sub-03_task-rest", variant="space-MNIPediatricAsym")
    with pytest.raises(UsageError, match=r"several templates.*--space"):
        study.plan()


@pytest.mark.parametrize("name", ["sub-02_b", "sub-01/ses-follow_up"])
def test_folders_that_bids_forbids_are_named(study, caplog, name):
    study.add()
    (study.root / "sub-01.html").touch()
    study.plan()
    assert not caplog.text
    (study.root / name).mkdir()
    study.add("sub-01_task-rest_eyes_open")
    assert len(study.plan().sources) == 1
    assert f"{study.root / name}" in caplog.text
    assert "eyes_open_space" in caplog.text
