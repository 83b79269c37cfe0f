import json
import shutil

import pytest
from bids import BIDSLayout

from bids_idgcn.core.errors import DatasetError, MissingInputError, NoMatchError, UsageError
from tests.studies import SPACE, Study, confounds_table, save_table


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


def test_a_missing_folder_is_a_missing_input(study):
    study.root.rmdir()
    with pytest.raises(MissingInputError):
        study.plan()


def test_cpac_forks_must_be_chosen_and_are_not_denoised_again(study):
    given, study.root = study.root, study.root / "output/pipeline_cpac-default"
    for fork in ("default", "defaultNoGSR"):
        study.add(variant=f"space-MNI152NLin6ASym_reg-{fork}", confounds=False)
    study.root = given
    with pytest.raises(UsageError, match="reg-default, reg-defaultNoGSR"):
        study.plan()
    chosen = study.filter_file(reg="defaultNoGSR")
    assert study.series(bids_filter_file=chosen).mean() == pytest.approx(1000, abs=5)
    (run,) = study.extract(level="group", atlas=None)
    assert (run.processing.nuisance_regression, run.processing.global_signal_regression) == (
        True,
        False,
    )
    with pytest.raises(UsageError, match="denoised twice"):
        study.plan(bids_filter_file=chosen, denoise_strategy="simple")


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


def test_another_dataset_does_not_replace_a_participant(study):
    study.add()
    study.extract()
    (study.root / "dataset_description.json").write_text(json.dumps({"Name": "Another study"}))
    with pytest.raises(UsageError, match="not sub-01 of Another study"):
        study.extract()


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
