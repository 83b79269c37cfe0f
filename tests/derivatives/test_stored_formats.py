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
from tests.studies import snapshot
from tests.workflows.conftest import no_report  # noqa: F401

STORED = Path(__file__).parents[1] / "stored"
RELEASES = sorted(path for path in STORED.iterdir() if path.is_dir())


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


def test_stored_tables_are_read_with_the_input_absent(stored, tmp_path):
    people = shutil.move(stored / "study/participants.tsv", tmp_path)
    shutil.rmtree(stored / "study")
    before, atlas = snapshot(stored), next(stored.glob("out/tpl-*/anat/*.nii.gz"))
    cohort = load_cohort(stored / "out", tmp_path / "new", atlas=atlas, participants_tsv=people)
    for kind, found in (("pearson", cohort.correlation), ("variability", cohort.variability)):
        paths = sorted(stored.glob(f"out/sub-*/func/*{kind}*.tsv"))
        then = [read(path).set_index("Node").to_numpy()[cohort.atlas.edges] for path in paths]
        np.testing.assert_allclose(found, then, atol=1e-5)
    assert snapshot(stored) == before


def test_a_stored_group_folder_opens_with_the_input_absent():
    folder = STORED / "method-2/out/group/default"
    assert IDGCNClassifier.load(folder).origin_.participants == len(table(folder, "_predictions"))


@pytest.mark.usefixtures("no_report")
def test_a_stored_analysis_survives_the_same_command(tmp_path):
    stored = shutil.copytree(STORED / "method-2", tmp_path / "stored")
    before = snapshot(stored / "out/group/default")
    assert main([str(stored / "study"), str(stored / "out"), "group", "--folds", "2"]) == 0
    assert any(before.items() <= snapshot(kept).items() for kept in stored.glob("out/group/*"))


@pytest.mark.parametrize("changed", [False, True])
def test_a_stored_image_is_recognised_by_its_content(tmp_path, changed):
    home = shutil.copytree(STORED / "method-2/images", tmp_path / "stored")
    if changed:
        next(home.glob("prep/*/func/*confounds*.json")).write_text("{ }")
    label = ["--extraction-label", "simple"]
    assert main([str(home / "prep"), str(home / "out"), "participant", *label]) == 64 * changed
    # That run was stored as excluded by --max-mean-fd, which belongs to one analysis alone.
    assert len(list(home.glob("out/*/func/*pearson*.tsv"))) == 1 - changed


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize(
    "model", sorted(STORED.glob("*/models/*")), ids=lambda p: f"{p.parts[-3]}-{p.name}"
)
def test_a_stored_model_gives_the_probabilities_that_it_gave_then(model, tmp_path):
    stored = shutil.copytree(model.parents[1], tmp_path / "stored")
    assert IDGCNClassifier.load(model).preset == model.name
    assert main([str(stored / "study"), str(stored / "out"), "group", "--model", str(model)]) == 0
    found, then = (
        table(stored / "out/group/applied", "_predictions"),
        read(model / "predictions.tsv"),
    )
    np.testing.assert_allclose(found["probability"], then["probability"], atol=1e-5)
    assert found["in_training"].equals(then["in_training"])
