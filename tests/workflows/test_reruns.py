import errno
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bids_idgcn import load_cohort
from bids_idgcn.derivatives import runs as derivatives
from bids_idgcn.workflows import one_run as extraction
from bids_idgcn.workflows import publishing as analysis
from bids_idgcn.workflows.outcomes import Training
from tests.series_studies import Study, table

pytestmark = pytest.mark.usefixtures("no_report")
TABLES = ("_predictions", "_metrics", "edges_importance", "lesion_importance", "_stability")


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return Study.make(tmp_path_factory.mktemp("whole")).analyse()


def assert_same(folder, expected):
    for name in TABLES:
        pd.testing.assert_frame_equal(table(folder, name), table(expected, name))


def finished(study):
    return {path: path.stat().st_mtime_ns for path in study.out.glob("group/*/work/*/[!.]*.npz")}


def start(study, *options):
    command = [sys.executable, "-m", "bids_idgcn", *study.arguments("--nprocs", 1, *options)]
    return subprocess.Popen(command, stderr=subprocess.DEVNULL)


def test_concurrent_shards_and_a_gather_equal_one_run(study, expected):
    shards = [start(study, "--shard", f"{number}/4") for number in (1, 2, 4)]
    assert [shard.wait() for shard in shards] == [0] * 3
    assert not list(study.out.glob("group/*/*.tsv"))
    done = finished(study)
    assert_same(study.analyse(), expected)
    assert done.items() < finished(study).items()  # kept, and shard 3's were added


def test_a_run_killed_at_random_moments_is_finished_by_the_next(study, expected):
    moments, kept = random.Random(0), {}
    for _ in range(3):
        process, target = start(study), len(kept) + moments.randint(1, 10)
        while len(finished(study)) < target and process.poll() is None:
            time.sleep(0.002)
        process.kill()
        process.wait()
        assert kept.items() <= finished(study).items()
        kept = finished(study)
    assert_same(study.analyse(), expected)
    assert kept.items() <= finished(study).items()


def test_a_full_disk_is_reported_and_leaves_nothing_that_looks_complete(
    study, expected, monkeypatch, capsys
):
    def half_written(path, content):
        with path.open("wb") as file:
            file.write(content[: len(content) // 2] if path.suffix == ".safetensors" else content)
        if path.suffix == ".safetensors":
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", half_written)
        assert study.run() == 73
    assert "No space left" in capsys.readouterr().err
    assert not list(study.out.rglob("*.safetensors"))
    assert_same(study.analyse(), expected)


def test_damaged_task_files_are_made_again(study, expected):
    study.analyse()
    for path in (min(finished(study)), *study.out.glob("group/*/work/*/model/*.safetensors")):
        path.write_bytes(path.read_bytes()[:100])
    (study.out / "group/default/work").rglob("fold-1-2*").__next__().write_bytes(b"")
    assert_same(study.analyse(), expected)


def test_a_moved_study_is_still_current(study, tmp_path):
    study.analyse()
    times = sorted(finished(study).values())
    moved = Study(*(shutil.move(p, tmp_path / f"{p.name}2") for p in (study.root, study.out)), [])
    moved.analyse()
    assert sorted(finished(moved).values()) == times


def test_inputs_that_are_out_of_reach_cost_no_results(study):
    study.analyse()
    before = sorted(study.out.rglob("*.tsv"))
    for path in study.root.rglob("*_timeseries.tsv"):
        path.unlink()
        path.symlink_to("dropped")
    assert study.run() == 65
    assert sorted(study.out.rglob("*.tsv")) == before


def test_another_dataset_of_the_same_name_does_not_replace_this_ones_results(
    study, tmp_path, capsys
):
    study.analyse()
    before = {path: path.read_bytes() for path in study.out.glob("sub-*/func/*")}
    other = Study(Study.make(tmp_path / "other", seed=1).root, study.out, [])
    assert other.run("--analysis-label", "other") == 64
    assert "--dataset NAME=PATH" in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in before}


def test_an_option_that_only_a_comparison_feels_still_counts(study):
    study.analyse("--compare", "gcn", "--epochs", 2, "--folds", 2)
    assert study.run("--compare", "gcn", "--folds", 2) == 64


def relabel(study):
    study.edit(lambda t: t.assign(diagnosis=t["diagnosis"].mask(t.index == 0, "ASD")))


def extract_other_data(study):
    shutil.copy(study.series(3), study.series(2))
    load_cohort(study.root, study.out, overwrite=True)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, ["--epochs", 1], "--epochs was"),
        (relabel, [], "1 participant with other phenotypes or folds (sub-00000)"),
        (lambda s: shutil.rmtree(s.root / "sub-00001"), [], "1 participant removed"),
        (extract_other_data, [], "1 participant with other data"),
    ],
)
def test_a_label_is_not_reused_for_another_analysis(study, capsys, change, options, message):
    folder = study.analyse()
    (folder / "notes.txt").write_text("mine")
    before = table(folder, "_predictions")
    if change:
        change(study)
    assert study.run(*options) == 64
    assert message in capsys.readouterr().err
    pd.testing.assert_frame_equal(table(folder, "_predictions"), before)
    fresh = study.analyse(*options, "--analysis-label", "fresh", label="fresh")
    assert_same(study.analyse(*options, "--overwrite"), fresh)
    assert not table(fresh, "_predictions").equals(before)
    assert (folder / "notes.txt").read_text() == "mine"


def test_adding_comparisons_and_permutations_needs_nothing_but_dropping_them_does(study, capsys):
    folder, done = study.analyse(), finished(study)
    study.analyse("--permutations", 1)
    study.analyse("--permutations", 2, "--compare", "svm")
    assert done.items() < finished(study).items()
    assert table(folder, "_permutations")["permutations"].tolist() == [2, 2]
    assert study.run("--compare", "svm") == 64
    assert "--permutations was 2 and is now 0" in capsys.readouterr().err
    done = finished(study)
    study.analyse("--compare", "svm", "--overwrite")
    assert done == finished(study)
    assert not list(folder.glob("*permutations*"))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def add_own_files(folder):
    names = (
        "figures/mine.png",
        "figures/roc.pdf",
        "desc-default_notes.tsv",
        "model/README",
        "work/a",
    )
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("mine")
    return {Path(name): b"mine" for name in names}


def test_overwritten_results_stay_until_their_replacement_is_whole(study, monkeypatch):
    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    folder = study.analyse("--folds", 2)
    own, before = add_own_files(folder), contents(folder)
    study.analyse("--overwrite", "--shard", "1/2")
    with monkeypatch.context() as patch:
        patch.setattr(analysis, "write_report", full_disk)
        assert study.run("--overwrite") == 73
    assert before.items() <= contents(folder).items()
    assert table(study.analyse(), "_predictions")["fold"].max() == 5  # as the shard was told to
    assert own.items() <= contents(folder).items()
    assert list(folder.parent.iterdir()) == [folder]
    assert len(list(folder.glob("work/*/"))) == 1


def test_results_without_a_record_are_moved_aside_and_only_when_asked(study):
    folder = study.analyse("--cv", "none")
    (folder / "analysis.json").write_text("{")
    before = contents(folder)
    assert study.run() == 64
    study.analyse("--overwrite")
    (aside,) = folder.parent.glob("default_*")
    assert contents(aside) == before


def test_folds_of_another_device_are_not_mixed_in(study, capsys):
    folder = study.analyse("--shard", "1/2", "--device", "cpu")
    for path in folder.rglob("analysis.json"):
        path.write_text(path.read_text().replace('"cpu"', '"cuda"'))
    assert study.run("--device", "cpu") == 64
    assert "--device was cuda and is now cpu" in capsys.readouterr().err


def test_a_job_whose_folder_was_taken_over_publishes_nothing(study, monkeypatch, capsys):
    do_missing = Training.do_missing

    def overtaken(work, running):
        monkeypatch.setattr(Training, "do_missing", do_missing)
        study.edit(lambda people: people.assign(diagnosis=people["diagnosis"].to_numpy()[::-1]))
        folder = study.analyse("--cv", "none", "--overwrite", "--random-seed", 1)
        published.update({path: path.read_bytes() for path in folder.glob("*.*")})
        do_missing(work, running)

    published = {}
    monkeypatch.setattr(Training, "do_missing", overtaken)
    assert study.run("--cv", "none") == 73
    assert "Another job has taken" in capsys.readouterr().err
    assert published == {path: path.read_bytes() for path in published}


def test_an_earlier_method_is_redone_and_then_moved_aside(study, expected, monkeypatch, capsys):
    with monkeypatch.context() as earlier:
        earlier.setattr(derivatives, "METHOD_VERSION", 1)
        earlier.setattr(analysis, "METHOD_VERSION", 1)
        earlier.setattr(extraction, "correlation", lambda series: np.corrcoef(series[:30].T))
        assert not table(study.analyse(), "_predictions").equals(table(expected, "_predictions"))
    folder = study.out / "group" / "default"
    add_own_files(folder)
    before = contents(folder)
    assert study.run("--folds", 3) == 64
    done = finished(study)
    study.analyse("--shard", "1/2")
    assert before.items() <= contents(folder).items()
    done = finished(study).items() - done.items()
    assert_same(study.analyse(), expected)
    assert done < finished(study).items()
    (aside,) = folder.parent.glob("default_*")
    assert contents(aside) == before
    assert aside.name in capsys.readouterr().err.replace("\n", "")


def test_a_users_file_with_the_name_of_a_new_result_is_kept(study):
    folder = study.analyse("--folds", 2)
    mine = folder / "methods" / "desc-Svm_predictions.tsv"
    mine.write_text("mine")
    study.analyse("--folds", 2, "--compare", "svm")
    assert [path.read_text() for path in folder.glob("methods/*Svm*.tsv.*")] == ["mine"]
    assert len(table(mine.parent, "Svm_predictions")) == 42
