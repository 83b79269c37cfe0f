"""What a released version wrote must open in every later one. tests/stored never changes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bids_idgcn import IDGCNClassifier, load_cohort
from bids_idgcn.cli.main import main
from tests.series_studies import read, table

RELEASES = sorted(
    path for path in (Path(__file__).parents[1] / "stored").iterdir() if path.is_dir()
)


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_the_same_study_is_recognised_and_gives_the_same_tables(stored):
    tables = {path: read(path) for path in (stored / "out").glob("sub-*/func/*.tsv")}
    sidecars = {p: json.loads(p.read_text()) for p in (stored / "out").glob("sub-*/func/*.json")}
    cohort = load_cohort(stored / "study", stored / "out")
    matrix = read(min((stored / "out").rglob("*pearson*.tsv"))).set_index("Node").to_numpy()
    np.testing.assert_allclose(cohort.correlation[0], matrix[cohort.atlas.edges], atol=1e-6)
    for path, then in tables.items():
        pd.testing.assert_frame_equal(read(path), then, atol=1e-6)
    for path, then in sidecars.items():
        now = json.loads(path.read_text())
        assert then.keys() <= now.keys()
        if "Processing" in then:
            assert then["Processing"].items() <= now["Processing"].items()
        remade = {"Processing", "Settings", "Fingerprint", "MethodVersion", "FileSizes"}
        assert all(now[key] == then[key] for key in then.keys() - remade)


def test_another_study_does_not_replace_stored_derivatives(stored, capsys):
    first, second, *_ = sorted((stored / "study").rglob("*_timeseries.tsv"))
    shutil.copy(first, second)
    assert (
        main(
            [
                str(stored / "study"),
                str(stored / "out"),
                "participant",
                "--extraction-label",
                "denoised",
            ]
        )
        == 64
    )
    assert "other input data for sub-00001_task-rest. " in capsys.readouterr().err


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_stored_model_gives_the_probabilities_that_it_gave_then(stored, preset):
    model = stored / "models" / preset
    assert IDGCNClassifier.load(model).preset == preset
    assert main([str(stored / "study"), str(stored / "out"), "group", "--model", str(model)]) == 0
    found, then = (
        table(stored / "out/group/applied", "_predictions"),
        read(model / "predictions.tsv"),
    )
    np.testing.assert_allclose(found["probability"], then["probability"], atol=1e-5)
    assert found["in_training"].equals(then["in_training"])
