import shutil

import numpy as np
import pandas as pd
import pytest

from bids_idgcn import IDGCNClassifier, load_cohort
from bids_idgcn.core.errors import IDGCNError, UsageError
from bids_idgcn.core.results import METHOD_NAMES, NEUTRAL, PACKAGED
from bids_idgcn.core.settings import EvaluationSettings
from bids_idgcn.evaluation.splits import fold_splits
from tests.cohorts import make_samples
from tests.series_studies import Study, read, score, sidecar, table

pytestmark = pytest.mark.usefixtures("no_report")


def test_the_command_line_and_the_estimator_give_one_model(study):
    folder = study.analyse("--random-seed", 7)
    cohort = load_cohort(study.root, study.out)
    expected = IDGCNClassifier(random_state=7).fit(cohort, cohort.labels).predict_proba(cohort)
    np.testing.assert_allclose(
        IDGCNClassifier.load(folder / "model").predict_proba(cohort), expected
    )


def test_every_repeat_predicts_everyone_and_the_unlabelled_get_the_final_model(study):
    study.edit(lambda t: t.assign(diagnosis=t["diagnosis"].mask(t.index == 2)).drop(index=5))
    folder = study.analyse("--repeats", 2)
    predictions = table(folder, "_predictions")
    labelled = predictions.dropna(subset="label")
    assert labelled.groupby("repeat")["participant_id"].nunique().tolist() == [40, 40]
    assert (labelled["label"] == labelled["prediction"]).mean() > 0.85
    assert score(folder, "accuracy") == pytest.approx(
        (labelled.label == labelled.prediction).mean()
    )
    others = predictions[predictions["label"].isna()]
    assert others[["participant_id", "prediction"]].to_numpy().tolist() == [
        ["sub-00002", "control"],
        ["sub-00005", "ASD"],
    ]
    assert others["fold"].isna().all()
    assert table(folder, "_exclusions")["stage"].tolist() == ["no-label"] * 2
    assert table(folder, "participants_importance")["participant_id"].nunique() == 42


def test_the_same_seed_gives_the_same_result_on_any_number_of_cpus(study):
    options = "--preset", "paper", "--epochs", 3, "--folds", 2, "--dynamic-features", 0
    one, two = (
        table(
            study.analyse(*options, "--nprocs", n, "--analysis-label", n, label=n), "_predictions"
        )
        for n in "12"
    )
    pd.testing.assert_frame_equal(one, two)


def test_every_comparison_is_scored_on_the_same_folds(study):
    folder = study.analyse("--compare", "all", "--epochs", 2, "--folds", 2)
    methods = METHOD_NAMES.keys() - {NEUTRAL, PACKAGED}
    assert set(table(folder, "_metrics")["method"]) == methods
    assert len(table(folder, "_differences")) == 2 * (len(methods) - 1)
    folds = [read(path)["fold"].tolist() for path in (folder / "methods").glob("*.tsv")]
    assert folds == [table(folder, "_predictions")["fold"].tolist()] * (len(methods) - 1)


def test_permutations_find_the_altered_edges_and_few_others(study):
    folder = study.analyse("--permutations", 19, "--folds", 3)
    test = table(folder, "_permutations").set_index("metric").loc["auc"]
    assert test["p"] == 0.05
    assert test["null_mean"] == pytest.approx(0.5, abs=0.08)
    significant = table(folder, "edges_importance").query("p_corrected <= 0.05")
    assert set(significant["region_a"]) == {"Region 1", "Region 4", "Region 6"}


def test_a_study_in_which_only_the_site_tells_the_label_is_called_confounded(tmp_path):
    site = np.arange(90) % 3
    labels = np.where(np.arange(90) < 12, site != 0, site == 0)
    folder = Study.make(tmp_path, 90, labels, effect=0).analyse()
    described = sidecar(folder, "_metrics")
    assert described["Confounded"]
    assert any("confounded" in sentence for sentence in described["Summary"])
    assert score(folder) > 0.7 > score(folder, "within_site_auc")


def test_leave_site_out_copes_with_a_site_of_one_person(study):
    study.edit(lambda t: t.assign(site=t["site"].mask(t.index == 0, "NA")))
    folder = study.analyse("--cv", "leave-site-out")
    predictions = table(folder, "_predictions")
    assert predictions.groupby("fold")["site"].agg(set).tolist() == [
        {site} for site in ("NA", "site0", "site1", "site2")
    ]
    assert sidecar(folder, "_metrics")["HeadlineScope"] == "overall"
    assert score(folder) > 0.9


def test_without_cross_validation_no_labelled_person_is_predicted(study):
    folder = study.analyse("--cv", "none")
    assert table(folder, "_predictions").empty
    assert not sidecar(folder, "edges_importance")["OutOfFold"]
    assert not list(folder.glob("*metrics*"))


def test_a_folds_file_and_families_are_respected(study, tmp_path):
    study.edit(lambda t: t.assign(home=t.index // 2).drop(columns="site"))
    by_family = table(study.analyse("--family-column", "home"), "_predictions")
    assert (by_family["fold"][::2].to_numpy() == by_family["fold"][1::2]).all()
    folds = make_samples(42)[["participant_id"]].assign(repeat1=np.arange(42) // 14 + 1)
    folds[::-1].to_csv(tmp_path / "folds.tsv", sep="\t", index=False)
    folder = study.analyse("--folds-file", tmp_path / "folds.tsv", "--overwrite")
    assert table(folder, "_predictions")["fold"].tolist() == folds["repeat1"].tolist()


def test_a_scan_under_two_ids_is_never_on_both_sides(study):
    for original in range(4):
        shutil.copy(study.series(original), study.series(original + 30))
    folder = study.analyse()
    folds = table(folder, "_predictions")["fold"].to_numpy()
    assert (folds[:4] == folds[30:34]).all()
    assert table(folder, "_exclusions")["stage"].tolist() == ["duplicate"] * 8
    cohort = load_cohort(study.root, study.out)
    first, _ = fold_splits(cohort.samples, EvaluationSettings(), 0, np.arange(42)[:, None] // 21)
    assert set(first.train) == set(range(21, 42)) - {30, 31, 32, 33}


def test_permutations_at_small_sites_are_still_at_chance(study):
    study.edit(lambda t: t.assign(site=t.index // 6))
    folder = study.analyse("--permutations", 19, "--folds", 3)
    test = table(folder, "_permutations").set_index("metric").loc["auc"]
    assert test["p"] == 0.05
    assert test["null_mean"] == pytest.approx(0.5, abs=0.08)


def test_a_shuffle_that_can_move_nothing_is_pointed_out(study):
    study.edit(lambda t: t.assign(site=t["diagnosis"]))
    assert "changes 0% as many labels" in " ".join(sidecar(study.analyse(), "_metrics")["Summary"])


def test_runs_in_different_bands_are_pointed_out(study):
    path = study.series(3).with_suffix(".json")
    path.write_text(path.read_text().replace("{", '{"LowPass": 0.1,'))
    summary = " ".join(sidecar(study.analyse(), "_metrics")["Summary"])
    assert "Runs differ in their band (41 with" in summary


def test_a_labelled_persons_unlabelled_visit_is_not_predicted_by_a_model_that_saw_them(study):
    person = study.root / "sub-00003"
    for session, source in (("ses-1", study.series(3)), ("ses-2", study.series(41))):
        (person / session / "func").mkdir(parents=True)
        for path in source.parent.iterdir():
            path.rename(person / session / "func" / f"sub-00003_{session}{path.name[9:]}")
    second = pd.DataFrame({"participant_id": ["sub-00003"], "session_id": "ses-2", "site": "site0"})
    study.edit(lambda t: pd.concat([t[:41].assign(session_id="ses-1"), second]))
    folder = study.analyse()
    own = table(folder, "_predictions").query("participant_id == 'sub-00003'")
    assert own["session_id"].tolist() == ["ses-1"]
    assert "in-training" in table(folder, "_exclusions")["stage"].tolist()


def test_a_region_that_nobody_has_is_missing_and_not_unimportant(tmp_path):
    study = Study.make(tmp_path)
    for path in study.root.rglob("*_timeseries.tsv"):
        read(path).assign(**{"Region 3": None}).to_csv(path, sep="\t", index=False, na_rep="n/a")
    folder = study.analyse()
    edges, lesions = table(folder, "edges_importance"), table(folder, "lesion_importance")
    lost = (edges[["region_a", "region_b"]] == "Region 3").any(axis=1)
    assert edges["importance"].isna().equals(lost)
    assert not edges["screened_out"].any()
    assert lesions.set_index("region").loc["Region 3"].isna().all()


def test_python_options_mean_what_they_mean_on_the_command_line(study):
    options = {"atlas": str(study.options[1]), "task_id": "rest", "positive_label": "ASD"}
    cohort = load_cohort(str(study.root), str(study.out), participant_label="00012", **options)
    assert cohort.persons.tolist() == ["sub-00012"]
    with pytest.raises(UsageError, match="letters and digits"):
        load_cohort(study.root, study.out, extraction_label="x/../../escape")


def test_a_similar_id_in_the_table_is_not_taken_for_someone_who_has_a_row(study):
    study.edit(
        lambda t: t.replace({"sub-00003": "sub-001"}).assign(
            diagnosis=t["diagnosis"].mask(t.index == 1)
        )
    )
    predictions = table(study.analyse(), "_predictions").set_index("participant_id")
    assert pd.isna(predictions.at["sub-00001", "label"])


def test_other_classes_keep_their_names(study):
    subtypes = np.where(np.arange(42) % 2, "ADHD-C", "ADHD-I")
    study.edit(lambda t: t.assign(diagnosis=t["diagnosis"].mask(t["diagnosis"] == "ASD", subtypes)))
    folder = study.analyse("--positive-label", "ADHD-C", "ADHD-I")
    positive = sidecar(folder, "_predictions")["PositiveClass"]
    assert "ADHD" in positive
    assert set(table(folder, "_predictions")["prediction"]) == {positive, "control"}


def test_a_visits_runs_are_combined_by_usable_time(study):
    whole = load_cohort(study.root, study.out, atlas=study.options[1])
    first, other = study.series(0), study.series(1)
    second = first.with_name(first.name.replace("_atlas", "_run-2_atlas"))
    for path in list(first.parent.iterdir()):
        path.rename(path.with_name(path.name.replace("_atlas", "_run-1_atlas")))
    rows = other.read_text().splitlines(keepends=True)
    second.write_text("".join(rows + rows[1:]))
    shutil.copy(other.with_suffix(".json"), second.with_suffix(".json"))
    combined = load_cohort(study.root, study.out)
    expected = (whole.correlation[0] + 2 * whole.correlation[1]) / 3
    np.testing.assert_allclose(combined.correlation[0], expected, atol=1e-6)
    assert combined.samples["usable_seconds"][:2].tolist() == [720, 240]


def test_a_bad_run_and_a_missing_person_are_listed_and_the_rest_go_on(study):
    study.series(3).write_text("nonsense")
    shutil.rmtree(study.root / "sub-00004")
    folder = study.analyse()
    listed = table(folder, "_exclusions")[["participant_id", "stage", "included"]]
    assert listed.to_numpy().tolist() == [
        ["sub-00003", "failed", False],
        ["sub-00004", "no-data", False],
    ]
    assert len(table(folder, "_predictions")) == 40


def test_runs_with_and_without_global_signal_regression_are_not_pooled(study, capsys):
    path = study.series(3).with_suffix(".json")
    path.write_text(path.read_text().replace("false", "true"))
    assert study.run() == 65
    assert "cannot be pooled" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (["--folds", 30], 65, "30 folds need"),
        (["--cv", "none", "--permutations", 5], 64, "--permutations cannot be used"),
        (["--cv", "leave-site-out", "--repeats", 2], 64, "--repeats cannot be used"),
        (["--site-map", "a=b"], 64, "without --model"),
        (["--model", "nowhere", "--epochs", 2], 64, "--epochs cannot be used with --model"),
        (["--model", "nowhere"], 66, "model.json"),
        (["--analysis-label", "../escape"], 64, "letters and digits"),
        (["--shard", "0/4"], 64, "K from 1"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(study, capsys, options, code, message):
    assert study.run(*options) == code
    assert message in capsys.readouterr().err
    assert not study.out.exists()


def test_a_site_that_looks_like_a_formula_stays_text(study):
    study.edit(lambda t: t.replace({"site0": "=1+1", "site1": "-cmd|x", "site2": "-1"}))
    sites = table(study.analyse("--folds", 2), "_predictions")["site"]
    assert set(sites) == {"'=1+1", "'-cmd|x", "-1"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"participant_label": []}, "is empty"),
        ({"overwrite": "False"}, "True or False"),
        ({"shard": "1/2", "folds": 3}, "no use for folds, shard"),
    ],
)
def test_python_options_that_would_mislead_are_refused(tmp_path, options, cause):
    with pytest.raises(IDGCNError, match=cause):
        load_cohort(tmp_path, tmp_path / "out", **options)
