"""A container mounts every dataset at one path, and every fMRIPrep output has one name."""

import shutil

import pytest

from bids_idgcn.cli.main import main
from bids_idgcn.core.errors import UsageError
from tests.studies import Study, confounds_table, snapshot


def fill(study, first_seed, people=range(3), run="task-rest"):
    for number in people:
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


@pytest.mark.parametrize("options", [{}, {"participant_label": ("2",)}, {"level": "group"}])
def test_another_study_in_the_same_place_that_shares_one_id_is_refused(study, options):
    shutil.rmtree(study.root)
    fill(study, 10, people=range(2, 5))
    before = snapshot(study.out)
    with pytest.raises(UsageError, match=r"other input data for sub-2_task-rest_space-\w+\. "):
        study.extract(**options)
    assert snapshot(study.out) == before


@pytest.mark.parametrize("change", [{"seed": 9}, {"seed": 1, "confounds": confounds_table(seed=5)}])
def test_a_run_whose_input_has_changed_is_replaced_only_with_overwrite(study, change):
    study.add("sub-1_task-rest", **change)
    assert main(study.arguments()) == 64
    assert changed_people(study, overwrite=True) == {"sub-1"}


def test_one_overwritten_participant_does_not_vouch_for_the_rest(study):
    fill(study, 10)
    assert changed_people(study, participant_label=("0",), overwrite=True) == {"sub-0"}
    with pytest.raises(UsageError, match=r"data for sub-1_\S+ sub-2_"):
        study.extract()


def test_a_dataset_may_be_renamed(study):
    (study.root / "dataset_description.json").write_text('{"Name": "Second release"}')
    assert changed_people(study) == set()


@pytest.mark.parametrize("run", ["ses-2_task-rest", "task-restingEyesOpen"])
def test_later_visits_and_other_tasks_may_come_from_another_folder(study, run):
    study.root = study.home / "later"
    fill(study, 10, run=run)
    assert [found.exclusion for found in study.extract()] == [None] * 3


def test_a_wrong_repetition_time_can_be_corrected_for_everyone(tmp_path):
    study = Study(tmp_path)
    for seconds, usable in ((0.5, False), (3, True), (2, True)):
        for number in range(2):
            study.add(f"sub-{number}_task-rest", seed=number, sidecar={"RepetitionTime": seconds})
        found = [(run.repetition_time, not run.exclusion) for run in study.extract()]
        assert found == [(seconds, usable)] * 2
