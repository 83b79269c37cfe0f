"""What a table says reaches the results of a command with default settings."""

import numpy as np
import pytest

from tests.series_studies import Study, sidecar, table


@pytest.fixture
def study(tmp_path):
    return Study.make(tmp_path)


def test_relatives_share_a_fold_without_an_option(study):
    study.edit(lambda people: people.assign(family_id=np.arange(len(people)) // 2))
    folds = table(study.analyse(), "_predictions")["fold"].to_numpy()
    assert len(set(folds)) > 1
    assert (folds[::2] == folds[1::2]).all()


@pytest.mark.parametrize("column", ["sex", "scanner"])
def test_a_confound_in_any_codes_is_named_in_the_verdict(study, column):
    study.edit(lambda t: t.assign(**{column: np.where(t["diagnosis"] == "ASD", 1, 2)}))
    metrics = sidecar(study.analyse(), "_metrics")
    assert metrics["Confounded"]
    assert column in " ".join(metrics["Summary"]).lower()


def test_the_remedy_for_a_third_diagnosis_leaves_those_people_out(study, capsys):
    study.edit(lambda t: t.assign(diagnosis=t["diagnosis"].mask(t.index < 3, "ADHD")))
    assert study.run() == 65
    assert "--positive-label and --negative-label" in " ".join(capsys.readouterr().err.split())
    results = study.analyse("--positive-label", "ASD", "--negative-label", "control")
    assert len(table(results, "_predictions")) == 39
    assert table(results, "_exclusions")["stage"].tolist() == ["selection"] * 3


def test_the_remedies_for_unusual_ids_and_a_continuous_label_work(study, capsys):
    names = {"participant_id": "ScanDir ID", "diagnosis": "status"}
    study.edit(lambda t: t.rename(columns=names).assign(dx=np.arange(len(t)) / 4))
    options = []
    for remedy in (["--id-column", "ScanDir ID"], ["--label-column", "status"]):
        assert study.run(*options) == 65
        assert remedy[0] in capsys.readouterr().err
        options += remedy
    assert len(table(study.analyse(*options), "_predictions")) == 42
