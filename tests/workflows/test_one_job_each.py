"""Platforms apply a model with one job for each person, all under one label."""

import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from bids_idgcn.workflows import publishing
from tests.series_studies import Study, table
from tests.workflows.test_packaged_model import brain_like

pytestmark = pytest.mark.usefixtures("no_report")
PEOPLE = [f"{number:05d}" for number in range(6)]
TABLES = "_predictions", "participants_importance", "_metrics", "_exclusions"
BY_ATLAS = [f"{atlas}_desc-participants_networks" for atlas in ("HO110", "CC200")]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    study = Study.make(tmp_path_factory.mktemp("trained"), 36, seed=1)
    return [
        study.analyse("--cv", "none", "--features", k, "--analysis-label", k, label=k) / "model"
        for k in "89"
    ]


@pytest.fixture
def study(tmp_path):
    return Study.make(tmp_path, len(PEOPLE))


def apply(study, model, *options):
    return study.analyse("--model", model, *options, label="applied")


def assert_as_one_job(study, model, *tables):
    whole = study.analyse("--model", model, "--analysis-label", "whole", label="whole")
    folder = whole.with_name("applied")
    assert len(table(folder, "_predictions")) == len(PEOPLE)
    for name in tables or TABLES:
        pd.testing.assert_frame_equal(table(folder, name), table(whole, name), atol=1e-4)
    records = [json.loads((own / "analysis.json").read_text()) for own in (folder, whole)]
    assert records[0]["Data"] == records[1]["Data"]


@pytest.mark.parametrize("options", [(), ("--overwrite",)])
def test_jobs_in_turn_keep_everyone(study, models, options):
    for person in (*reversed(PEOPLE), PEOPLE[2]):
        apply(study, models[0], "--participant-label", person, *options)
    assert_as_one_job(study, models[0])


def test_people_with_other_atlases_and_preparation_are_predicted_as_alone(tmp_path, monkeypatch):
    for atlas in ("HO110", "CC200"):
        study = brain_like(tmp_path, len(PEOPLE), atlas)
    for person, atlas in (("00000", "CC200"), ("00005", "HO110")):
        for path in study.root.glob(f"sub-{person}/func/*{atlas}*"):
            path.unlink()
    for person, regressed in (("00001", True), ("00002", None)):
        for path in study.root.glob(f"sub-{person}/func/*.json"):
            sidecar = json.loads(path.read_text()) | {"GlobalSignalRegression": regressed}
            path.write_text(json.dumps(sidecar))
    study.edit(lambda t: t.assign(site=["Zürich"] * 4 + ["ZURICH"] * 2))
    for person in PEOPLE:
        folder = apply(study, "abide-asd", "--participant-label", person)
    assert table(folder, "_predictions")["probability"].notna().all()
    monkeypatch.undo()  # with the report
    assert_as_one_job(study, "abide-asd", "_predictions", "_exclusions", *BY_ATLAS)


@pytest.mark.parametrize("size", [1, 2])
def test_families_are_named_only_if_those_of_all_jobs_have_relatives(
    study, models, monkeypatch, size
):
    named = []
    monkeypatch.setattr(
        publishing, "announce", lambda done, _: named.append(done.evaluation.families)
    )
    study.edit(lambda t: t.assign(family_id=t.index // size))
    for people in (PEOPLE[::2], PEOPLE[1::2]):
        apply(study, models[0], "--participant-label", *people)
    assert named == [False, size == 2]


def test_jobs_at_the_same_time_keep_everyone(study, models):
    apply(study, models[1])
    options = "--model", models[0], "--overwrite", "--nprocs", 1, "--participant-label"
    command = [sys.executable, "-m", "bids_idgcn", *study.arguments(*options)]
    jobs = [subprocess.Popen([*command, *PEOPLE[k::3]], stderr=subprocess.PIPE) for k in range(3)]
    errors = [job.communicate()[1] for job in jobs]
    assert [job.returncode for job in jobs] == [0] * 3, errors
    assert_as_one_job(study, models[0])


@pytest.mark.parametrize("earlier_method", [False, True])
def test_a_job_that_is_overtaken_while_it_writes_adds_the_others(
    study, models, monkeypatch, earlier_method
):
    def overtaken(results, folder):
        monkeypatch.setattr(publishing, "write_report", write_report)
        apply(study, models[0], "--participant-label", *PEOPLE[1:])
        write_report(results, folder)

    if earlier_method:
        with monkeypatch.context() as earlier:
            earlier.setattr(publishing, "METHOD_VERSION", 1)
            apply(study, models[0], "--participant-label", PEOPLE[3])
    write_report = publishing.write_report
    monkeypatch.setattr(publishing, "write_report", overtaken)
    apply(study, models[0], "--participant-label", PEOPLE[0])
    assert len(list(study.out.glob("group/applied_*/report.html"))) == earlier_method
    assert_as_one_job(study, models[0])


def test_jobs_that_each_see_one_person_keep_everyone(study, models, tmp_path):
    away = [shutil.move(study.root / f"sub-{person}", tmp_path) for person in PEOPLE]
    for person in away:
        here = shutil.move(person, study.root)
        apply(study, models[0])
        shutil.move(here, tmp_path)
    for person in away:
        shutil.move(person, study.root)
    assert_as_one_job(study, models[0])


def test_another_model_or_label_replaces_a_result_only_when_asked(study, models, capsys):
    folder = apply(study, models[0])
    study.edit(lambda t: t.assign(diagnosis=t["diagnosis"].mask(t.index == 0, "ASD")))
    first = "--participant-label", PEOPLE[0]
    assert study.run("--model", models[0], *first) == 64
    assert "1 participant with other phenotypes" in capsys.readouterr().err
    apply(study, models[0], *first, "--overwrite")
    assert table(folder, "_predictions")["label"].tolist() == [
        "ASD",
        *["control"] * 2,
        *["ASD"] * 3,
    ]
    assert study.run("--model", models[1], *first) == 64
    apply(study, models[1], *first, "--overwrite")
    assert len(table(folder, "_predictions")) == 1
