import shutil

import pytest

from bids_idgcn.cli.main import main
from bids_idgcn.report.page import write_report
from bids_idgcn.workflows import publishing
from tests.series_studies import Study, read, score, sidecar, table

pytestmark = pytest.mark.usefixtures("no_report")
FIRST = [f"{number:05d}" for number in range(36)]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A study of 48 people, with a model of its first 36."""
    study = Study.make(tmp_path_factory.mktemp("trained"), 48)
    return study, study.analyse("--cv", "none", "--participant-label", *FIRST) / "model"


@pytest.fixture
def other(tmp_path):
    """Other people, with the same ids and site names."""
    return Study.make(tmp_path / "other", 24, seed=1)


def apply(study, model, *options, label="applied"):
    return study.analyse("--model", model, "--analysis-label", label, *options, label=label)


def test_training_participants_are_flagged_and_not_scored(trained):
    folder = apply(*trained)
    predictions = table(folder, "_predictions")
    assert predictions["in_training"].tolist() == [True] * 36 + [False] * 12
    assert predictions["site_seen"].all()
    assert table(folder, "_metrics").query("scope == 'overall'")["n"].unique().tolist() == [12]
    alone = table(apply(*trained, "--participant-label", "00040", label="one"), "_predictions")
    assert alone["probability"].item() == pytest.approx(predictions["probability"][40], abs=1e-5)


def test_membership_goes_by_data_and_not_by_id(trained, other):
    shutil.copy(trained[0].series(9), other.series(3))
    folder = apply(other, trained[1])
    assert (
        table(folder, "_predictions").query("in_training")["participant_id"].item() == "sub-00003"
    )
    assert score(folder) > 0.9


def test_another_visit_of_a_training_participant_is_not_scored(study, other):
    for number in range(6):  # These scans are nothing like the same people's first ones.
        first = study.series(number)
        for path in (other.series(number), other.series(number).with_suffix(".json")):
            shutil.copy(path, first.with_name(path.name.replace("task-rest", "task-later")))
    model = study.analyse("--cv", "none", "--participant-label", *FIRST[3:]) / "model"
    folder = apply(study, model, "--task-id", "later")
    assert table(folder, "_predictions")["in_training"].tolist() == [False] * 3 + [True] * 3


@pytest.mark.parametrize("selection", [(), ("--participant-label", "00040", "00041")])
def test_relatives_of_training_participants_are_not_scored(trained, tmp_path, selection):
    people = read(trained[0].root / "participants.tsv").assign(kin=range(48))
    people.loc[40, "kin"] = 3
    people.to_csv(tmp_path / "kin.csv", index=False)
    options = "--participants-tsv", tmp_path / "kin.csv", "--family-column", "kin", *selection
    found = table(apply(*trained, *options, label=f"kin{len(selection)}"), "_predictions")
    flagged = found.query("in_training and participant_id > 'sub-00035'")
    assert flagged["participant_id"].tolist() == ["sub-00040"]


def test_scores_go_when_everyone_turns_out_to_be_related(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(publishing, "write_report", write_report)
    people, path = read(trained[0].root / "participants.tsv"), tmp_path / "kin.csv"
    new = [f"{number:05d}" for number in range(24, 48)]
    options = "--participants-tsv", path, "--family-column", "kin", "--participant-label", *new
    for first, scored in ((100, True), (36, False)):  # only the rows of the unselected change
        people.assign(kin=[*range(first, first + 24), *range(24, 48)]).to_csv(path, index=False)
        folder = apply(*trained, *options, label="related")
        files = [*folder.glob("*_metrics.*"), *folder.glob("figures/roc.*")]
        assert {file.stem for file in files} == (
            {"desc-related_metrics", "roc"} if scored else set()
        )


def test_another_datasets_sites_are_unseen_unless_mapped(trained, other):
    plain = table(apply(other, trained[1]), "_predictions")
    mapped = table(apply(other, trained[1], "--site-map", "site1=site2", label="m"), "_predictions")
    assert not plain["site_seen"].any()
    assert mapped["site_seen"].equals(mapped["site"] == "site1")
    assert (mapped["probability"] != plain["probability"]).equals(mapped["site_seen"])
    for wrong in ("site1=nowhere", "nowhere=site1"):
        assert other.run("--model", trained[1], "--site-map", wrong, "--overwrite") == 64


def test_the_participant_level_extracts_as_the_model_needs(study, other):
    model = study.analyse("--cv", "none", "--low-pass", 0.1, "--window", 40) / "model"
    arguments = other.arguments("--model", model)
    assert main([*arguments[:2], "participant", *arguments[3:]]) == 0
    extracted = sorted(other.out.glob("sub-*/func/*"))
    assert sidecar(other.out, "_extraction")["Settings"]["low_pass"] == 0.1
    apply(other, model)
    assert sorted(other.out.glob("sub-*/func/*")) == extracted


def test_a_dataset_that_gained_people_keeps_its_sites(tmp_path):
    study = Study.make(tmp_path, 24)
    late = shutil.move(study.root / "sub-00000", tmp_path)
    model = study.analyse("--cv", "none") / "model"
    shutil.move(late, study.root)
    assert table(apply(study, model), "_predictions")["site_seen"].all()


def test_no_labels_are_needed(trained, other):
    (other.root / "participants.tsv").unlink()
    folder = apply(other, trained[1])
    assert table(folder, "_predictions")["prediction"].nunique() == 2
    assert not list(folder.glob("*metrics*"))


def test_a_model_is_not_scored_against_other_classes(trained, other):
    other.edit(lambda t: t.replace({"ASD": "ADHD"}))
    folder = apply(other, trained[1], "--positive-label", "ADHD")
    assert table(folder, "_predictions")["label"].isna().all()
    assert not list(folder.glob("*metrics*"))


def test_global_signal_regression_must_match(trained, other, capsys):
    for path in other.root.rglob("*_timeseries.json"):
        path.write_text(path.read_text().replace("false", "true"))
    path.write_text('{"RepetitionTime": 2}')  # One run that does not say hides nothing.
    assert other.run("--model", trained[1]) == 65
    assert "global signal regression" in capsys.readouterr().err
    assert not list(other.out.rglob("*predictions*"))


def test_applying_cannot_overwrite_the_model(trained):
    study, model = trained
    assert study.run("--model", model, "--analysis-label", "default", "--overwrite") == 64
    assert (model / "model.json").exists()
