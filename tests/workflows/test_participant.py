"""Reruns, labels, failures and crashes at the participant level."""

import errno
import json
import random
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bids import BIDSLayout

from bids_idgcn.cli.main import main
from bids_idgcn.core.errors import DataError, OutputError, UsageError
from bids_idgcn.core.records import Processing
from bids_idgcn.models.guards.compatibility import processing_caveats
from tests.studies import LABELS, Study, confounds_table, save, snapshot


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


def command(study, *more):
    return [sys.executable, "-m", "bids_idgcn", *study.arguments("--nprocs", "1", *more)]


def modified(study):
    return {path: path.stat().st_mtime_ns for path in study.out.rglob("*") if path.is_file()}


def undisturbed(study):
    """What one uninterrupted call writes."""
    out, study.out = study.out, study.home / "reference"
    study.extract()
    reference, study.out = study.out, out
    return snapshot(reference)


def test_a_rerun_reuses_results_wherever_the_input_is_mounted(study):
    study.add()
    (first,) = study.extract()
    before = modified(study)
    assert study.extract() == [first]
    assert modified(study) == before
    study.root = shutil.copytree(study.root, study.home / "mount", copy_function=shutil.copyfile)
    assert study.extract()[0].fingerprint == first.fingerprint


def test_a_damaged_or_missing_result_is_made_again(study):
    study.add()
    study.extract()
    whole = snapshot(study.out)
    next(study.out.rglob("*relmat.tsv")).write_text("Node\n")
    study.extract()
    next(study.out.rglob("*quality.html")).unlink()
    study.extract()
    assert snapshot(study.out) == whole


def test_a_run_that_goes_bad_leaves_no_old_result(study):
    image = study.add()
    study.extract()
    image.write_bytes(b"")
    study.failure(overwrite=True)
    assert snapshot(study.out / "sub-01") == {}


def test_a_label_is_not_reused_for_other_settings(study):
    study.add()
    study.extract()
    with pytest.raises(UsageError, match="--window was 60 and is now 40"):
        study.plan(window=40.0)
    save(study.atlas, LABELS[::-1])
    with pytest.raises(UsageError, match="other voxels"):
        study.plan(low_pass=0.1)


def test_mixed_settings_are_never_pooled(study):
    study.add()
    study.add("sub-02_task-rest")
    study.extract()
    study.extract(window=40.0, overwrite=True, participant_label=("01",))
    assert [run.processing.window for run in study.extract(level="group", atlas=None)] == [40, 40]


def test_the_group_level_adopts_a_stored_extraction_and_asks_when_there_are_two(study):
    study.add()
    first = study.extract(denoise_strategy="simple+gsr", min_coverage=0.3)
    study.extract(low_pass=0.2)
    study.atlas.unlink()
    with pytest.raises(UsageError, match=r"label simpleGsr.*label simpleLp0p2"):
        study.plan("group", atlas=None)
    before = modified(study)
    assert study.extract(level="group", atlas=None, extraction_label="simpleGsr") == first
    assert modified(study) == before


@pytest.mark.parametrize(
    ("like", "label"),
    [
        (Processing(True, False), "simple"),
        (Processing(None, None), "simple"),
        (Processing(True, True, 0.01, 0.2, 40.0), "simpleGsrHp0p01Lp0p2Win40"),
        (Processing(True, False, 1 / 128, strategy="scrubbing.5"), "scrubbing5"),
    ],
)
def test_new_images_are_brought_to_the_state_of_a_model(study, like, label):
    study.add()
    study.extract(denoise_strategy="none")
    (run,) = study.extract(level="group", like=like)
    assert study.last_plan.label == study.plan("group", like, atlas=None).label == label
    assert run.processing.global_signal_regression == bool(like.global_signal_regression)
    assert (run.processing.low_pass, run.processing.window) == (like.low_pass, like.window)


def test_own_outputs_are_an_input_in_their_turn(study):
    study.add(confounds=confounds_table(spikes=[40]))
    (first,) = study.extract(denoise_strategy="scrubbing.5+gsr")
    edges = study.last_plan.derivatives.read_edges(first)
    study.root, study.out = study.out, study.home / "again"
    (second,) = study.extract()
    np.testing.assert_allclose(study.last_plan.derivatives.read_edges(second), edges, atol=1e-5)
    assert second.processing == replace(first.processing, strategy=None)
    assert (second.usable_seconds, second.mean_fd) == (first.usable_seconds, first.mean_fd)


def test_own_outputs_keep_a_run_that_has_no_number(study):
    study.add()
    study.add("sub-01_task-rest_run-2", seed=1)
    study.extract()
    study.root, study.out = study.out, study.home / "again"
    assert len(study.extract()) == 2


def test_own_outputs_with_other_settings_under_one_label_are_pointed_out(study, caplog):
    study.add()
    study.extract()
    first, study.out = study.out, study.home / "second"
    study.extract(dummy_scans=10)
    study.root, study.out = study.out, study.home / "again"
    study.extract(dataset=[("B", first)])
    assert "1 with simple --dummy-scans 10, 1 with simple)" in caplog.text


def test_a_models_censoring_is_repeated_where_displacement_is_known(study):
    study.add(confounds=confounds_table(spikes=[40]))
    (trained,) = study.extract(fd_thresh=0.3)
    study.out = study.home / "applied"
    (applied,) = study.extract(level="group", like=trained.processing)
    assert applied.usable_seconds == trained.usable_seconds == 238
    study.root, study.out = study.out, study.home / "from series"
    (applied,) = study.extract(level="group", like=trained.processing)
    states = [trained.processing]
    assert processing_caveats(states, applied.processing, states) == [
        "The model's series had fd-thresh 0.3 mm, and these have none."
    ]


def test_matrices_that_another_job_replaced_are_not_read(study):
    study.add()
    (run,), mine = study.extract(), study.last_plan
    study.extract(dummy_scans=20, overwrite=True)
    with pytest.raises(OutputError, match="Another job is replacing"):
        mine.derivatives.read_edges(run)


@pytest.mark.parametrize(("closed", "code"), [("out", 73), ("root", 66)])
def test_a_folder_that_cannot_be_entered_gets_a_message(study, monkeypatch, capsys, closed, code):
    study.add()
    stat = Path.stat

    def denied(path, **options):  # The tests may run as root, whom no permission stops.
        if path.is_relative_to(getattr(study, closed)):
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return stat(path, **options)

    monkeypatch.setattr(Path, "stat", denied)
    assert main(study.arguments()) == code
    assert "Permission denied" in capsys.readouterr().err


def test_a_failure_sets_the_exit_code_and_an_exclusion_does_not(study, capsys):
    study.add()
    study.add("sub-02_task-rest", sidecar={"RepetitionTime": 0.5})
    assert main(study.arguments("--nprocs", "1")) == 0
    study.add("sub-00_task-rest", confounds=False)
    study.add("sub-03_task-rest")
    assert main(study.arguments("--nprocs", "2")) == 65
    assert "sub-00_task-rest" in capsys.readouterr().err.splitlines()[-1]
    assert len(list(study.out.rglob("*timeseries.tsv"))) == 2


@pytest.mark.parametrize("inside", ["", "results", "sub-01"])
def test_the_input_is_never_modified(study, inside):
    study.add()
    (study.root / ".bidsignore").touch()
    before = sorted(study.root.rglob("*")), snapshot(study.root)
    assert main(study.arguments("--nprocs", "1")) == 0
    study.out = study.root / inside
    assert main(study.arguments()) == main([str(study.root), str(study.out), "group"]) == 64
    assert (sorted(study.root.rglob("*")), snapshot(study.root)) == before


def test_own_outputs_as_input_are_not_modified_by_a_refused_call(study):
    study.add()
    study.extract()
    study.root, before = study.out, modified(study)
    assert main(study.arguments()) == 64
    assert modified(study) == before


def test_the_log_file_ends_with_the_error(study):
    study.add(confounds=False)
    assert main(study.arguments()) == 65
    (log,) = study.out.glob("logs/*.log")
    assert "ERROR 1 of 1 runs failed" in log.read_text().splitlines()[-1]


def test_another_tools_dataset_is_not_an_output_folder(study):
    study.add()
    study.out.mkdir()
    (study.out / "dataset_description.json").write_text('{"Name": "MRIQC"}')
    with pytest.raises(UsageError, match="MRIQC"):
        study.plan()


@pytest.mark.parametrize("room", [0, 3, 7, 10, 14, 15, 16])
def test_a_full_disk_leaves_nothing_that_passes_for_complete(study, monkeypatch, room):
    study.add()
    expected, write, written = undisturbed(study), Path.write_bytes, []

    def write_until_full(path, content):
        written.append(path)
        if len(written) <= room:
            return write(path, content)
        write(path, content[: len(content) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_until_full)
        assert main(study.arguments()) == 73
    study.extract()
    assert snapshot(study.out) == expected


def test_jobs_killed_at_random_moments_end_in_the_same_result(study):
    for number in range(16):
        study.add(f"sub-{number:02}_task-rest", seed=number)
    expected, rng = undisturbed(study), random.Random(0)
    for _ in range(3):
        enough = len(list(study.out.rglob("*.tsv"))) + rng.randint(2, 9)
        with subprocess.Popen(command(study), stderr=subprocess.DEVNULL) as job:
            while job.poll() is None and len(list(study.out.rglob("*.tsv"))) < enough:
                time.sleep(rng.uniform(0.002, 0.02))
            job.kill()
        assert snapshot(study.out).items() <= expected.items()
    study.extract()
    assert snapshot(study.out) == expected


def test_eight_jobs_write_to_one_folder(study):
    for number in range(3):
        for session in "12":
            study.add(f"sub-{number}_ses-{session}_task-rest", seed=number)
    expected = undisturbed(study)
    shares = [["--shard", f"{number}/5"] for number in range(1, 6)]  # some shards are empty
    shares += [["--session-id", "1"], ["--session-id", "2"], []]
    jobs = [subprocess.Popen(command(study, *share), stderr=subprocess.PIPE) for share in shares]
    messages = [job.communicate()[1] for job in jobs]
    assert [job.returncode for job in jobs] == [0] * 8, messages
    study.extract()
    found = snapshot(study.out)
    index = found.pop("index.html").decode()
    assert found == expected
    assert all(f"sub-{number}" in index for number in range(3))


def test_shards_split_the_participants(study):
    for number in range(6):
        study.add_series(f"sub-{number}_task-rest")
    done = []
    for number in (1, 2, 3):
        study.out = study.home / f"shard{number}"
        assert main(study.arguments("--shard", f"{number}/3")) == 0
        done += [folder.name for folder in study.out.glob("sub-*")]
    assert sorted(done) == [f"sub-{number}" for number in range(6)]


def test_the_participant_level_never_imports_torch(study):
    study.add()
    code = "import sys, bids_idgcn.cli.main as c; sys.exit(c.main() or 'torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, *study.arguments()]).returncode == 0


def test_outputs_are_valid_bids_and_every_column_is_described(study):
    study.add("sub-01_ses-1_task-rest")
    (study.root / "dataset_description.json").write_text('{"Name": "Toy", "Synthetic": true}')
    assert main(study.arguments()) == main(study.arguments()[:3]) == 0
    assert study.stored("dataset_description.json")["Synthetic"]
    assert "Synthetic data" in next(study.out.rglob("*toy*quality.html")).read_text()

    layout = BIDSLayout(study.out, validate=False, config=["bids", "derivatives"])
    tables = layout.get(subject="01", atlas="toy", extension=".tsv", return_type="filename")
    assert len(tables) == 4
    for table in map(Path, tables):
        described = json.loads(table.with_suffix(".json").read_text())
        assert all(described[name]["Description"] for name in pd.read_csv(table, sep="\t"))
    validator = Path(sys.executable).with_name("bids-validator-deno")
    report = subprocess.run([validator, study.out], capture_output=True, text=True)
    assert report.returncode == 0, report.stdout


@pytest.mark.parametrize("model_first", [False, True])
def test_a_default_models_extraction_is_the_default_one(study, model_first):
    study.add()
    (trained,) = study.extract()
    study.out = study.home / "new"
    first, second = (trained.processing, None)[:: 1 if model_first else -1]
    study.extract(like=first)
    before = snapshot(study.out / "sub-01")
    study.extract(like=second)
    assert snapshot(study.out / "sub-01") == before


@pytest.mark.parametrize("options", [{"window": 40}, {"denoise_strategy": "simple+gsr"}])
def test_what_a_model_cannot_read_is_not_extracted(study, options):
    study.add()
    with pytest.raises(DataError, match="The model's"):
        study.extract(like=Processing(True, False), **options)
    assert not study.out.exists()
