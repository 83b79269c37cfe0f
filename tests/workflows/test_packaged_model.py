"""Applying, adapting and comparing with models that were trained elsewhere."""

import re
import shlex
import shutil

import numpy as np
import pytest

from bids_idgcn import IDGCNClassifier
from bids_idgcn.connectivity.edges import to_matrices
from bids_idgcn.core.settings import COMPARISONS
from bids_idgcn.extraction.atlas import packaged_atlas
from bids_idgcn.workflows import train
from tests.cohorts import make_samples
from tests.series_studies import Study, read, score, sidecar, table

pytestmark = pytest.mark.usefixtures("no_report")


def brain_like(folder, people, atlas="HO110"):
    """A study whose scans have the packaged model's mean correlations."""
    experts = IDGCNClassifier.load("abide-asd").committees_[0].experts
    mean = next(e.network.features.reference for e in experts if e.network.atlas.name == atlas)
    atlas, random = packaged_atlas(name=atlas), np.random.default_rng(0)
    mixing = np.linalg.cholesky(to_matrices(mean, diagonal=1.01)).T
    rows = make_samples(people, sites=1)[["participant_id", "site", "label"]].to_numpy()
    series = [
        (name, site, int(label), random.normal(size=(150, len(atlas))) @ mixing)
        for name, site, label in rows
    ]
    return Study.of(folder, {atlas: series})


@pytest.mark.parametrize("atlas", ["HO110", "CC200"])
def test_a_study_without_labels_is_told_a_command_that_works(tmp_path, capsys, atlas):
    study = brain_like(tmp_path, 3, atlas)
    (study.root / "participants.tsv").unlink()
    assert study.run(*["--atlas", atlas] * (atlas != "HO110"))
    remedy = re.search(r"--model [\w-]+", capsys.readouterr().err).group()
    folder = study.analyse(*shlex.split(remedy), label="applied")
    predictions = table(folder, "_predictions")
    assert predictions["probability"].between(0, 1).tolist() == [True] * 3
    assert not predictions["in_training"].any()
    assert (folder / f"atlas-{atlas}_desc-participants_networks.tsv").exists()


@pytest.mark.parametrize("extraction", [(), ("--window", 40)])
def test_an_autism_study_is_compared_with_the_packaged_model_as_it_is(tmp_path, extraction):
    study = brain_like(tmp_path, 16)
    folder = study.analyse("--folds", 2, *extraction)
    study.analyse("--folds", 2)  # The reference's extraction has not made this ambiguous.
    applied = study.analyse("--model", "abide-asd", label="applied")
    beside, alone = (
        table(folder / "methods", "AbideAsd_predictions"),
        table(applied, "_predictions"),
    )
    np.testing.assert_allclose(beside["probability"], alone["probability"], atol=1e-4)
    assert beside["fold"].equals(table(folder, "_predictions")["fold"])
    assert score(folder, method="abide-asd") == pytest.approx(score(applied))
    assert "abide-asd" in set(table(folder, "_differences")["method"])


def test_a_study_that_it_beats_is_told_two_commands_that_work(tmp_path, capsys):
    study = brain_like(tmp_path, 16)
    applied = study.analyse("--model", "abide-asd", label="applied")
    probability = table(applied, "_predictions")["probability"]
    groups = np.where(probability > probability.median(), "ASD", "control")
    study.edit(lambda t: t.assign(diagnosis=groups))
    study.analyse("--analysis-label", "own", label="own")
    advice = re.search(r"Apply it with (.*), or adapt it with (.*)\.", capsys.readouterr().err)
    for remedy in map(shlex.split, advice.groups()):
        assert score(study.analyse("--analysis-label", "own", *remedy, label=remedy[-1])) > 0.8


def test_other_studies_are_not_compared_with_it(tmp_path, study):
    other = brain_like(tmp_path / "adhd", 16)
    other.edit(lambda t: t.replace({"ASD": "ADHD"}))
    for own, options in ((other, ("--positive-label", "ADHD")), (study, ())):
        metrics = table(own.analyse("--folds", 2, *options), "_metrics")
        assert set(metrics["method"]) == {"idgcn", "tangent-ridge", "confounds"}


def test_a_part_of_abide_is_neither_compared_with_it_nor_adapted_to(real_data, tmp_path, capsys):
    atlas = packaged_atlas()
    with np.load(real_data / "abide/series/NYU.npz") as site:
        kept, names = np.isin(site["labels"], atlas.labels), [k for k in site if k != "labels"]
        people = [
            (f"sub-{n:05d}", "here", n % 2, site[name][:, kept].astype(float))
            for n, name in enumerate(names[:16])
        ]
    study = Study.of(tmp_path, {atlas: people})
    assert "abide-asd" not in set(table(study.analyse("--folds", 2), "_metrics")["method"])
    assert study.run("--start-from", "abide-asd", "--analysis-label", "adapted") == 65
    assert "trained on" in capsys.readouterr().err


def test_its_own_sites_of_abide_are_never_scored_whatever_became_of_the_scans(tmp_path):
    study, sites = brain_like(tmp_path, 24), ["NYU", "ucla"] * 4 + ["STANFORD"] * 16
    study.edit(lambda t: t.assign(site=sites))
    plain = study.analyse("--model", "abide-asd", "--analysis-label", "plain", label="plain")
    assert not table(plain, "_predictions")["in_training"].any()
    path = study.root / "dataset_description.json"
    path.write_text(path.read_text().replace("Benchmark", "ABIDE I, by another pipeline"))
    applied = table(study.analyse("--model", "abide-asd", label="applied"), "_predictions")
    assert applied["in_training"].tolist() == [True] * 8 + [False] * 16
    adapted = study.analyse("--start-from", "abide-asd", "--folds", 2)
    assert set(table(adapted, "_predictions")["site"]) == {"STANFORD"}
    again = study.analyse("--model", adapted / "model", "--overwrite", label="applied")
    assert table(again, "_predictions")["in_training"].all()


def test_the_packaged_model_can_be_adapted_and_the_result_applied(tmp_path):
    study = brain_like(tmp_path, 16)
    folder = study.analyse("--start-from", "abide-asd", "--folds", 2)
    assert sidecar(folder, "_metrics")["Model"]["started_from"] == "abide-asd"
    assert sidecar(folder, "_metrics")["HeadlineScope"] == "overall"
    assert {"idgcn", "abide-asd"} <= set(table(folder, "_metrics")["method"])
    applied = study.analyse("--model", folder / "model", label="applied")
    assert table(applied, "_predictions")["in_training"].all()


def test_adapting_helps_a_small_study_and_never_scores_the_models_own_people(tmp_path, capsys):
    large = Study.make(tmp_path / "large", 150, effect=0.4, seed=1)
    model = large.analyse("--cv", "none") / "model"
    small = Study.make(tmp_path / "small", 26, effect=0.4)
    for number in (0, 3):
        shutil.copy(large.series(number), small.series(number))
    alone = small.analyse("--folds", 3)
    assert small.run("--folds", 3, "--start-from", model) == 64
    assert "--start-from was not given" in capsys.readouterr().err
    small.options.clear()
    options = "--folds", 3, "--start-from", model, "--analysis-label", "adapted"
    adapted = small.analyse(*options, label="adapted")
    assert score(adapted) > score(alone) + 0.05
    known = ["sub-00000", "sub-00003"]
    listed = table(adapted, "_exclusions").query("stage == 'in-training'")
    assert listed["participant_id"].tolist() == known
    for path in adapted.rglob("*_predictions.tsv"):
        assert not read(path)["participant_id"].isin(known).any()
    assert large.run("--start-from", model, "--overwrite") == 64
    assert "holds the model itself" in capsys.readouterr().err


def test_the_shape_of_an_adapted_network_cannot_be_changed(study, capsys):
    assert study.run("--start-from", "abide-asd", "--neighbors", 5) == 64
    assert "--neighbors cannot be used with --start-from" in capsys.readouterr().err


def test_an_adapted_model_is_not_compared_with_ablations(study, capsys, monkeypatch):
    assert study.run("--start-from", "abide-asd", "--compare", "svm", "idgcn-static") == 64
    assert "--compare idgcn-static cannot be used with --start-from" in capsys.readouterr().err
    compared = set()
    monkeypatch.setattr(train, "run", lambda given: compared.update(given.evaluation.comparisons))
    assert study.run("--start-from", "abide-asd", "--compare", "all") == 0
    assert set(COMPARISONS) - compared == {"idgcn-static", "idgcn-no-edges"}
