"""A container mounts every dataset at one path, and every fMRIPrep output has one name."""

import shutil

import pytest

from bids_idgcn.cli.main import main
from bids_idgcn.core.errors import UsageError
from tests.studies import LABELS, SPACE, Study, bold_data, confounds_table, save, snapshot


def fill(study, first_seed, people=3, run="task-rest"):
    for number in range(people):
        study.add(f"sub-{number}_{run}", seed=first_seed + number)


@pytest.fixture
def study(tmp_path):
    study = Study(tmp_path)
    fill(study, 0)
    study.extract()
    return study


def changed_people(study, **options):
    before = snapshot(study.out)
    study.extract(**options)
    after = snapshot(study.out)
    return {name.split("/")[0] for name in after if after[name] != before.get(name)}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"participant_label": ("1",)},
        {"participant_label": ("3",)},  # who has no results yet
        {"low_pass": 0.1},
        {"level": "group"},
    ],
)
def test_another_study_in_the_same_place_is_refused(study, options):
    fill(study, 10, people=4)
    before = snapshot(study.out)
    with pytest.raises(UsageError, match="holds other data as sub-0, sub-1, sub-2 than"):
        study.extract(**options)
    assert snapshot(study.out) == before


def test_one_overwritten_participant_does_not_vouch_for_the_rest(study):
    fill(study, 10)
    assert changed_people(study, participant_label=("0",), overwrite=True) == {"sub-0"}
    with pytest.raises(UsageError, match="holds other data as sub-1, sub-2 than"):
        study.extract()


def test_no_shard_of_another_study_writes(study):
    study.root, before = study.home / "other", snapshot(study.out)
    fill(study, 10, people=6)
    assert {main(study.arguments("--shard", f"{k}/8")) for k in range(1, 9)} == {64}
    assert snapshot(study.out) == before


def test_runs_under_other_names_may_join_only_their_own_scans(study):
    study.root = study.home / "other"
    fill(study, 10, run="task-rest_run-1")
    with pytest.raises(UsageError, match="holds other data as sub-0, sub-1, sub-2 than"):
        study.extract()
    fill(study, 0, run="task-rest_run-1")
    assert len(study.extract()) == 3


@pytest.mark.parametrize("run", ["ses-2_task-rest", "task-restingEyesOpen"])
def test_later_visits_and_other_tasks_may_come_from_another_folder(study, run):
    study.root = study.home / "later"
    fill(study, 10, run=run)
    assert [found.exclusion for found in study.extract()] == [None] * 3


def test_overwrite_replaces_it(study):
    fill(study, 10)
    assert changed_people(study, overwrite=True) == {"sub-0", "sub-1", "sub-2"}


def test_the_same_scans_preprocessed_anew_are_extracted_again(study):
    for number in range(3):
        shorter = bold_data(seed=number)[..., 7:] + bold_data(113, seed=99) / 2
        study.add(f"sub-{number}_task-rest", shorter, confounds=confounds_table(seed=number)[7:])
    assert changed_people(study, participant_label=("2",)) == {"sub-2"}
    assert changed_people(study) == {"sub-0", "sub-1"}


@pytest.mark.parametrize("moved", [False, True])
def test_one_persons_new_scan_is_extracted_by_a_job_of_its_own(study, moved):
    if moved:
        study.root = shutil.move(study.root, study.home / "elsewhere")
    study.add("sub-1_task-rest", seed=10)
    assert "sub-1" in changed_people(study, participant_label=("1",))


def test_a_wrong_repetition_time_can_be_corrected_for_everyone(tmp_path):
    study = Study(tmp_path)
    for seconds, usable in ((0.5, False), (3, True), (2, True)):
        for number in range(2):
            study.add(f"sub-{number}_task-rest", seed=number, sidecar={"RepetitionTime": seconds})
        found = [(run.repetition_time, not run.exclusion) for run in study.extract()]
        assert found == [(seconds, usable)] * 2


def test_a_renamed_run_is_compared_with_the_same_acquisition(tmp_path):
    study = Study(tmp_path)
    for variant in (f"space-{SPACE}", f"space-{SPACE}_res-2"):
        shutil.rmtree(study.root)
        for number in range(4):
            run = f"sub-{number // 2}_task-rest_run-{1 + number % 2}"
            study.add(run, variant=variant, seed=number)
        assert len(study.extract(bids_filter_file=study.filter_file(run=2))) == 2


def test_scans_preprocessed_anew_are_recognised_under_a_new_atlas(study):
    for number in range(3):
        study.add(f"sub-{number}_task-rest", bold_data(seed=number) + 1, seed=number)
    atlas = save(study.home / "atlas-halves_dseg.nii.gz", 1 + (LABELS > 10).astype("int16"))
    assert len(study.extract(atlas=atlas)) == 3


def test_an_atlas_that_was_edited_for_one_participant_goes_on_to_the_rest(study):
    save(study.atlas, LABELS[::-1, ::-1].copy())
    study.extract(participant_label=("0",), overwrite=True)
    study.root = shutil.move(study.root, study.home / "elsewhere")
    assert {"sub-1", "sub-2"} <= changed_people(study)
