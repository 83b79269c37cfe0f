import json
import logging
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from bids_idgcn.cli.main import main
from bids_idgcn.workflows import overview
from bids_idgcn.workflows.overview import write_overview
from tests.report.mock_folders import store_analysis, store_run
from tests.report.reading import prose, table
from tests.series_studies import Study


def index(root):
    write_overview(root)
    return (root / "index.html").read_text(encoding="utf-8")


def test_every_run_is_listed_with_its_quality(tmp_path):
    store_run(tmp_path, "sub-01", MeanFramewiseDisplacement=0.31, UncoveredRegions=["Pole"])
    store_run(tmp_path, "sub-02", session="ses-b", Exclusion="<b>60 s usable</b>")
    assert table(index(tmp_path), "runs")[1:] == [
        ["sub-01 task-rest", "0.310", "300", "10%", "90%", "no"],
        ["sub-02 ses-b_task-rest", "0.100", "300", "10%", "100%", "<b>60 s usable</b>"],
    ]


@pytest.mark.parametrize("broken", [[1], [0, 1]])
def test_a_failed_run_is_listed_by_any_job_until_it_is_mended(tmp_path, broken):
    study = Study.make(tmp_path, 2)
    command = [*map(str, [study.root, study.out, "participant", *study.options])]
    whole = {study.series(number): study.series(number).read_bytes() for number in broken}
    for path in whole:
        path.write_text("not\ta series\n")
    assert main(command) == 65
    main([*command, "--participant-label", "00000"])
    page = (study.out / "index.html").read_text(encoding="utf-8")
    failed = [row for row in table(page, "runs") if row[-1].startswith("Failed: ")]
    assert [row[0].split()[0] for row in failed] == [f"sub-0000{number}" for number in broken]
    assert study.series(1).name in failed[-1][-1]

    for path, content in whole.items():
        path.write_bytes(content)
    assert main(command) == 0
    assert [row[-1] for row in table(index(study.out), "runs")[1:]] == ["no", "no"]


def test_a_damaged_file_loses_only_its_own_row(tmp_path):
    store_run(tmp_path, "sub-01").write_text("{")
    store_run(tmp_path, "sub-02")
    store_analysis(tmp_path, "broken")
    (tmp_path / "group/broken/desc-broken_predictions.tsv").write_text("")
    store_analysis(tmp_path, "whole")
    page = index(tmp_path)
    assert [row[0] for row in table(page, "runs")[1:]] == ["sub-02 task-rest"]
    assert [row[0] for row in table(page, "analysis-table")[1:]] == ["whole trained"]


def test_the_paired_difference_is_over_the_shared_people_fold_by_fold(tmp_path):
    first = store_analysis(tmp_path, "default")
    second = store_analysis(tmp_path, "calm", people=80, seed=1, max_mean_fd=0.2)
    page = index(tmp_path)
    both = second.merge(first, on=["participant_id", "fold", "label"])
    gaps = [
        np.subtract(*(roc_auc_score(f["label"] == "ASD", f[f"probability_{s}"]) for s in "xy"))
        for _, f in both.groupby("fold")
    ]
    ((name, against, people, gap, _),) = table(page, "pairings")[1:]
    assert (name, against, people) == ("calm", "default", "80")
    assert float(gap.split()[0]) == pytest.approx(np.mean(gaps), abs=1e-3)
    assert table(page, "analysis-table")[2][-1] == "--max-mean-fd 0.2"


def test_analyses_on_other_folds_are_not_paired(tmp_path):
    store_analysis(tmp_path, "default")
    store_analysis(tmp_path, "other", folds=4)
    assert "no paired difference" in prose(index(tmp_path))


def test_a_folder_that_was_moved_aside_is_listed_under_its_new_name(tmp_path):
    store_analysis(tmp_path, "default")
    (tmp_path / "group/default").rename(tmp_path / "group/default_20270101T000000")
    assert 'href="group/default_20270101T000000/report.html"' in index(tmp_path)


def test_a_users_own_page_is_not_replaced(tmp_path, caplog):
    (tmp_path / "index.html").write_text("<h1>Our study</h1>")
    with caplog.at_level(logging.WARNING):
        assert index(tmp_path) == "<h1>Our study</h1>"
    assert "left as it is" in caplog.text


def test_a_job_that_ends_while_the_page_is_made_is_not_lost(tmp_path, monkeypatch):
    write = overview.write_text

    def overtaken(*arguments):
        store_run(tmp_path, "sub-late")
        write(*arguments)

    monkeypatch.setattr(overview, "write_text", overtaken)
    assert "sub-late" in index(tmp_path)


def test_synthetic_data_are_marked(tmp_path):
    (tmp_path / "dataset_description.json").write_text(json.dumps({"Synthetic": True}))
    assert "synthetic data" in prose(index(tmp_path))


def test_a_folder_of_an_earlier_release_is_listed_whole(tmp_path):
    root = shutil.copytree(Path(__file__).parents[1] / "stored/method-2/out", tmp_path / "out")
    (root / "group/default/report.html").touch()  # too large to keep with the other files
    page = index(root)
    assert len(table(page, "runs")) - 1 == len(list(root.glob("sub-*/**/*_quality.json"))) > 0
    scores = pd.read_csv(root / "group/default/desc-default_metrics.tsv", sep="\t")
    scope = json.loads((root / "group/default/desc-default_metrics.json").read_text())[
        "HeadlineScope"
    ]
    (auc,) = (
        scores.query("method == 'idgcn' and metric == 'auc'")
        .set_index("scope")
        .loc[[scope], "value"]
    )
    name, _, shown, *_ = table(page, "analysis-table")[1]
    assert (name, shown.split()[0]) == ("default trained", f"{auc:.3f}")
