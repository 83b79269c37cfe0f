import json
from itertools import product
from pathlib import Path

import pytest

from bids_idgcn.cli.arguments import parse
from bids_idgcn.core.errors import DataError, DatasetError, MissingInputError, UsageError
from bids_idgcn.platforms.brainlife_config import read_config
from bids_idgcn.platforms.brainlife_staging import stage

NAMES = {"bold": "bold.nii.gz", "mask": "mask.nii.gz", "regressors": "regressors.tsv"}


@pytest.fixture(autouse=True)
def task_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def configure(*inputs, **keys):
    """Write a task whose n-th input, a key and its metadata, is a file that holds n."""
    content = {"analysis_level": "participant", "space": "MNI", "_inputs": []}
    for number, (key, meta) in enumerate(inputs):
        path = Path(f"input{number}", NAMES[key])
        path.parent.mkdir(exist_ok=True)
        path.write_text(str(number))
        content.setdefault(key, []).append(str(path))
        content["_inputs"].append({"keys": [key], "meta": meta, "tags": meta.pop("tags", [])})
    Path("config.json").write_text(json.dumps(content | keys))
    return read_config(Path("config.json"))


def staged(config):
    stage(config, Path("dataset"))
    files = Path("dataset").glob("sub-*/**/*.*")
    return {
        str(path.relative_to("dataset")): path.read_text() for path in files if path.is_symlink()
    }


def test_files_are_paired_by_metadata_not_by_position():
    first, second = {"subject": "a", "run": 1}, {"subject": "b", "session": "2"}
    config = configure(
        *(("bold", first), ("bold", second)),
        *(("regressors", second), ("regressors", first)),
        *(("mask", {"subject": "b"}), ("mask", first)),
    )
    assert staged(config) == {
        "sub-a/func/sub-a_task-rest_run-1_space-MNI_desc-preproc_bold.nii.gz": "0",
        "sub-a/func/sub-a_task-rest_run-1_desc-confounds_timeseries.tsv": "3",
        "sub-a/func/sub-a_task-rest_run-1_space-MNI_desc-brain_mask.nii.gz": "5",
        "sub-b/ses-2/func/sub-b_ses-2_task-rest_space-MNI_desc-preproc_bold.nii.gz": "1",
        "sub-b/ses-2/func/sub-b_ses-2_task-rest_desc-confounds_timeseries.tsv": "2",
        "sub-b/ses-2/func/sub-b_ses-2_task-rest_space-MNI_desc-brain_mask.nii.gz": "4",
    }


def test_files_beside_the_image_and_its_metadata_are_taken():
    config = configure(("bold", {"subject": "sub-a", "RepetitionTime": 0.8, "tags": ["space-T"]}))
    for name in ("mask.nii.gz", "regressors.tsv", "regressors.json"):
        Path("input0", name).write_text(name)
    assert set(staged(config).values()) == {"0", "mask.nii.gz", "regressors.tsv", "regressors.json"}
    sidecar = Path("dataset/sub-a/func/sub-a_task-rest_space-T_desc-preproc_bold.json")
    assert json.loads(sidecar.read_text())["RepetitionTime"] == 0.8


def test_metadata_cannot_lead_out_of_the_dataset():
    config = configure(("bold", {"subject": "../../a", "session": "/b", "space": "../c"}))
    assert list(staged(config)) == [
        "sub-a/ses-b/func/sub-a_ses-b_task-rest_space-c_desc-preproc_bold.nii.gz"
    ]


def test_form_values_become_options():
    config = configure(
        positive_label="ASD 'PDD NOS'",
        negative_label=["-1"],
        fd_thresh=0,
        epochs=None,
        task_id="",
        verbose=True,
        overwrite=False,
    )
    expected = "--space MNI --fd-thresh 0 --verbose --negative-label=-1 --positive-label ASD"
    positionals = ["in", "out", "group"]
    assert parse(positionals + config.options) == parse(
        [*positionals, *expected.split(), "PDD NOS"]
    )


@pytest.mark.parametrize(
    ("key", "text", "values"),
    [
        ("positive_label", "Asperger's", ["Asperger's"]),
        ("positive_label", "Asperger's Kanner's", ["Asperger's", "Kanner's"]),
        ("positive_label", "'Asperger's syndrome' ASD", ["Asperger's syndrome", "ASD"]),
        ("positive_label", '"Aspergers\'"', ["Aspergers'"]),
        ("where", "age<18 site='San Diego'", ["age<18", "site=San Diego"]),
        ("atlas", "HO110 CC200", ["HO110", "CC200"]),
        ("atlas", "my atlas.nii.gz", ["my atlas.nii.gz"]),
        ("start_from", "abide-asd", ["abide-asd"]),
        ("model", "../my task/model", ["../my task/model"]),
    ],
)
def test_text_in_a_form_is_split_into_values(key, text, values):
    Path("my atlas.nii.gz").touch()
    options = configure(**{key: text, "space": None}).options
    assert options == [f"--{key.replace('_', '-')}={value}" for value in values]


def test_the_only_image_takes_a_mask_that_has_the_session_of_the_t1w():
    bold, t1w = {"subject": "a", "session": "2"}, {"subject": "a", "session": "1", "run": 3}
    assert staged(configure(("bold", bold), ("mask", t1w), ("regressors", t1w))) == {
        "sub-a/ses-2/func/sub-a_ses-2_task-rest_space-MNI_desc-preproc_bold.nii.gz": "0",
        "sub-a/ses-2/func/sub-a_ses-2_task-rest_space-MNI_desc-brain_mask.nii.gz": "1",
        "sub-a/ses-2/func/sub-a_ses-2_task-rest_desc-confounds_timeseries.tsv": "2",
    }


@pytest.mark.parametrize("named", [["bold"], ["bold", "mask", "regressors"]])
def test_outputs_of_one_fmriprep_task_stay_together(named):
    files = {
        "bold": "bold_img/bold.nii.gz",
        "mask": "bold_mask/mask.nii.gz",
        "regressors": "regress/regressors.tsv",
    }
    for session, name in product("12", files.values()):
        Path(session, name).parent.mkdir(parents=True)
        Path(session, name).write_text(session)
    records = [
        {"keys": [key], "meta": {"subject": "a", "session": session if key == "bold" else "1"}}
        for key, session in product(named, "21")
    ]
    paths = {key: [f"{session}/{files[key]}" for session in "21"] for key in named}
    links = staged(configure(**paths, _inputs=records))
    assert len(links) == 6
    assert all(f"ses-{session}" in name for name, session in links.items())


A, B = {"subject": "a"}, {"subject": "b"}


@pytest.mark.parametrize(
    ("inputs", "keys", "error", "message"),
    [
        ([], {}, UsageError, "either bold"),
        ([], {"fd_tresh": 1}, UsageError, "unknown keys: fd_tresh"),
        ([], {"analysis_level": None}, UsageError, "participant or group"),
        ([], {"overwrite": "no"}, UsageError, "true or false"),
        ([], {"folds": [2, 3]}, UsageError, "one value"),
        ([], {"task_id": "'rest"}, UsageError, "quotation"),
        ([], {"_inputs": [1]}, DataError, "list of objects"),
        ([], {"bold": "absent.nii.gz"}, MissingInputError, "absent.nii.gz"),
        ([], {"connectivity": "."}, DatasetError, "not an output folder"),
        ([("bold", {})], {}, DataError, "no subject"),
        ([("bold", A)], {"space": None}, DataError, "which template"),
        ([("bold", A)], {"bold": [".", "."]}, DataError, "2 paths"),
        ([("bold", A), ("bold", A)], {}, DataError, "both sub-a_task-rest"),
        ([("bold", A), ("bold", {"subject": "a_", "run": 2})], {}, DataError, "both be sub-a"),
        ([("bold", A), ("mask", B)], {}, DataError, "run of its own"),
        ([("bold", A), ("mask", A), ("mask", A)], {}, DataError, "run of its own"),
        ([("bold", A | {"run": 1}), ("bold", A | {"run": 2}), ("mask", A)], {}, DataError, "own"),
        ([("bold", A), ("bold", B), ("mask", A)], {}, MissingInputError, "no mask for sub-b"),
    ],
)
def test_a_doubtful_task_is_refused(inputs, keys, error, message):
    with pytest.raises(error, match=message):
        staged(configure(*inputs, **keys))


def test_earlier_outputs_are_merged_unless_they_disagree():
    for output, person in (("one", "a"), ("two", "b"), ("again", "a")):
        folder = Path(output, f"sub-{person}", "func")
        folder.mkdir(parents=True)
        (folder / f"sub-{person}_timeseries.tsv").write_text(output)
        Path(output, "dataset_description.json").write_text(
            '{"GeneratedBy": [{"Name": "bids-idgcn"}]}'
        )
    assert sorted(staged(configure(connectivity=["one", "two"])).values()) == ["one", "two"]
    with pytest.raises(DataError, match="differ"):
        stage(configure(connectivity=["one", "again"]), Path("second"))
