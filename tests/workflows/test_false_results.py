"""Studies that could give an inflated or false result under default settings."""

import numpy as np
import pytest
from scipy.signal import butter, sosfiltfilt

from bids_idgcn.extraction.atlas import packaged_atlas
from tests.cohorts import make_samples, simulate
from tests.series_studies import REGIONS, Study, score, sidecar, table

pytestmark = pytest.mark.usefixtures("no_report")


def summary(folder):
    return " ".join(sidecar(folder, "_metrics")["Summary"])


def test_twins_stay_together_though_no_option_names_their_column(tmp_path):
    family = np.arange(48) // 2
    study = Study.make(tmp_path, 48, family % 2, effect=0)
    for number in range(48):
        shared = np.random.default_rng(family[number]).normal(0, 0.3, (2, REGIONS))
        own = np.random.default_rng(100 + number).normal(size=(120, 2))
        study.rewrite(number, lambda series, own=own, shared=shared: series + own @ shared)
    study.edit(lambda t: t.assign(family_id=family, site="one"))
    folder = study.analyse()
    folds = table(folder, "_predictions")["fold"].to_numpy()
    assert (folds[::2] == folds[1::2]).all()
    assert score(folder) < 0.75


def test_cases_that_came_band_passed_are_not_told_apart_by_their_band(tmp_path):
    samples = make_samples(60)
    study = Study.make(tmp_path, 60, effect=0, volumes=200)
    band = butter(5, [0.01, 0.1], "bandpass", fs=0.5, output="sos")
    fast = butter(5, 0.15, "highpass", fs=0.5, output="sos")
    for number, label in enumerate(samples["label"]):
        breathing = sosfiltfilt(fast, np.random.default_rng(number).normal(size=200))[:, None]
        study.rewrite(number, lambda series, b=breathing: series + b * (np.arange(REGIONS) < 8))
        if label:
            study.rewrite(number, lambda series: sosfiltfilt(band, series, axis=0))
            study.describe(number, HighPass=0.01, LowPass=0.1)
    folder = study.analyse()
    assert score(folder) < 0.75
    assert sidecar(folder, "_metrics")["Confounded"]
    assert "band" in summary(folder)


@pytest.mark.parametrize(
    ("column", "codes"), [("sex", (2, 1)), ("sex", ("women", "men")), ("scanner", ("A", "B"))]
)
def test_a_confound_counts_whatever_its_codes_mean(study, column, codes):
    names = dict(zip(("control", "ASD"), codes, strict=True))
    study.edit(lambda t: t.assign(**{column: t["diagnosis"].map(names)}))
    folder = study.analyse("--folds", 3)
    assert sidecar(folder, "_metrics")["Confounded"]
    assert score(folder, method="confounds") > 0.95
    assert f"from {column} alone" in summary(folder)


def spoil(study):
    """Person 0 becomes white noise, and person 3's regions change places."""
    study.rewrite(0, lambda series: np.random.default_rng(0).normal(size=series.shape))
    study.rewrite(3, lambda series: np.random.default_rng(0).permutation(series, axis=1))


def whole_brains(folder, people, seed):
    atlas = packaged_atlas()
    return Study.of(folder, {atlas: simulate(make_samples(people), len(atlas), seed=seed)})


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    study = whole_brains(tmp_path_factory.mktemp("trained"), 30, seed=1)
    return study.analyse("--cv", "none") / "model"


def test_garbage_is_neither_predicted_nor_scored_nor_explained(model, tmp_path):
    study = whole_brains(tmp_path, 12, seed=2)
    spoil(study)
    folder = study.analyse("--model", model, label="applied")
    predictions = table(folder, "_predictions")
    garbage = predictions["participant_id"].isin(["sub-00000", "sub-00003"])
    assert predictions["unlike_training"].notna().tolist() == garbage.tolist()
    for column in ("probability", "prediction"):
        assert predictions[column].isna().tolist() == garbage.tolist()
    assert table(folder, "_metrics").query("scope == 'overall'")["n"].max() == 10
    for name in ("participants_importance", "participants_networks"):
        assert {*table(folder, name)["participant_id"]} == {
            *predictions["participant_id"][~garbage]
        }
    assert table(folder, "_exclusions")["stage"].tolist() == ["unlike-training"] * 2


def test_a_job_whose_only_scan_is_garbage_says_so(model, tmp_path, monkeypatch):
    monkeypatch.undo()  # with the report
    study = whole_brains(tmp_path, 6, seed=2)
    spoil(study)
    folder = study.analyse("--model", model, "--participant-label", "00000", label="applied")
    reason = table(folder, "_participants")["unlike_training"].item()
    assert reason[:20] in (folder / "report.html").read_text()
    assert not list(folder.glob("*_metrics.*"))


def test_garbage_is_not_trained_on(tmp_path):
    study = whole_brains(tmp_path, 30, seed=2)
    spoil(study)
    folder = study.analyse("--folds", 2)
    listed = table(folder, "_exclusions")[["participant_id", "stage", "included"]]
    assert listed.to_numpy().tolist() == [
        [name, "unlike-training", False] for name in ("sub-00000", "sub-00003")
    ]
    assert len(table(folder, "_predictions")) == 28
    assert sidecar(folder, "_metrics")["Model"]["participants"] == 28


def test_a_mirrored_site_is_refused(model, tmp_path, capsys):
    names = packaged_atlas().names
    twins = [
        n.replace("Left", "Right") if "Left" in n else n.replace("Right", "Left") for n in names
    ]
    study = whole_brains(tmp_path, 36, seed=2)
    for number in range(1, 36, 3):
        study.rewrite(number, lambda series: series[:, [names.index(twin) for twin in twins]])
    for options in ((), ("--model", model)):
        assert study.run(*options) == 65
        error = capsys.readouterr().err.rpartition("error:")[2]
        assert "site1" in error
        assert "mirror" in error
    assert not list(study.out.rglob("*_predictions.tsv"))


def test_a_motion_limit_chooses_people_for_one_analysis_only(study, capsys):
    for number in range(42):
        study.describe(number, MeanFramewiseDisplacement=0.6 if number < 6 else 0.1)
    strict = study.analyse("--folds", 2, "--max-mean-fd", 0.5)
    assert len(table(strict, "_predictions")) == 36
    extracted = {path: path.stat().st_mtime_ns for path in study.out.glob("sub-*/func/*")}
    assert study.run("--folds", 2) == 64
    assert "--max-mean-fd was 0.5 and is now not given" in capsys.readouterr().err
    plain = study.analyse("--folds", 2, "--analysis-label", "plain", label="plain")
    assert len(table(plain, "_predictions")) == 42
    assert extracted == {path: path.stat().st_mtime_ns for path in study.out.glob("sub-*/func/*")}
