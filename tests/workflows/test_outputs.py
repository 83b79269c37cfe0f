"""Several atlases, motion, covariates, findings and each person's terms, through the command."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from bids_idgcn.core.records import Atlas
from tests.cohorts import ALTERED, make_samples, simulate
from tests.series_studies import Study, read, score, sidecar, table

pytestmark = pytest.mark.usefixtures("no_report")
NEUTRAL = "idgcn-motion-neutral"


def two_atlases(folder, people, seed=0):
    """A study in two atlases that have networks, with motion figures, age and sex."""
    samples, series, tables = make_samples(people), {}, []
    for name, size in (("Small", 20), ("Large", 24)):
        regions = pd.DataFrame(np.random.default_rng(size).uniform(-60, 60, (size, 3)))
        regions = regions.set_axis([*"xyz"], axis=1).assign(
            index=range(1, size + 1),
            name=[f"{name} {number}" for number in range(size)],
            network=["Front" if number < 12 else "Back" for number in range(size)],
        )
        tables.append(folder / f"atlas-{name}_dseg.tsv")
        regions.to_csv(tables[-1], sep="\t", index=False)
        atlas = Atlas(name, regions["index"].to_numpy(), tuple(regions["name"]), np.empty(0))
        series[atlas] = simulate(samples, size, seed=seed + size)
    study, random = Study.of(folder, series, ["--atlas", *tables]), np.random.default_rng(seed)
    study.edit(
        lambda t: t.assign(
            mean_fd=random.lognormal(-2, 0.4, people).round(3),
            age=random.integers(10, 16, people),
            sex=np.where(t.index % 4, "M", "F"),
        )
    )
    return study


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    study = two_atlases(tmp_path_factory.mktemp("trained"), 61)
    study.edit(lambda t: t.assign(diagnosis=t["diagnosis"].mask(t.index == 60)))
    return study.analyse("--folds", 3)


@pytest.fixture(scope="module")
def applied(trained, tmp_path_factory):
    study = two_atlases(tmp_path_factory.mktemp("applied"), 12, seed=1)
    study.options.clear()  # The model brings its atlases.
    return study.analyse("--model", trained / "model", label="applied")


def test_each_atlas_has_its_own_findings_and_networks(trained):
    for name in ("Small", "Large"):
        edges = table(trained, f"{name}_desc-edges_importance").set_index(["region_a", "region_b"])
        altered = edges.loc[[(f"{name} {a}", f"{name} {b}") for a, b in ALTERED]]
        assert altered["rank"].max() <= 5
        assert (altered["t"] > 0).all()
        assert (altered["q"] < 0.05).all()
        assert {*altered["network_a"], *altered["network_b"]} == {"Front"}
        networks = table(trained, f"{name}_desc-networks_importance")
        assert networks[["z", "p_corrected"]].notna().all(axis=1).tolist() == [True] * 3
        maps = table(trained, f"{name}_desc-importance_stability")["map"]
        assert {"importance", "findings", "networks"} <= set(maps)
    assert "mean_fd" in sidecar(trained, "Small_desc-edges_importance")["AdjustedFor"]


@pytest.mark.parametrize("analysis", ["trained", "applied"])
def test_everyones_terms_add_up_to_their_log_odds(analysis, request):
    folder = request.getfixturevalue(analysis)
    probability = table(folder, "_predictions").set_index("participant_id")["probability"]
    for name in ("Small", "Large"):
        terms = table(folder, f"{name}_desc-participants_networks")
        assert {"Back – Front", "site", "baseline", "other atlases"} <= set(terms["term"])
        total = terms.groupby("participant_id")["contribution"].sum()
        assert total.index.equals(probability.index)
        np.testing.assert_allclose(total, logit(probability), atol=1e-3)
    assert logit(probability).std() > 0.5


@pytest.mark.parametrize("analysis", ["trained", "applied"])
def test_motion_figures_bring_the_neutral_score_and_subgroups(analysis, request):
    folder = request.getfixturevalue(analysis)
    assert score(folder, method=NEUTRAL) > 0.9
    assert len(read(folder / "methods/desc-IdgcnMotionNeutral_predictions.tsv")) >= 12
    assert {"idgcn", NEUTRAL} <= set(table(folder, "_motion")["method"])
    metrics = table(folder, "_metrics")
    assert {"sex", "age", "motion"} <= set(metrics.dropna(subset="subgroup")["scope"])
    assert "matched_auc" in set(metrics["metric"])


@pytest.mark.parametrize("analysis", ["trained", "applied"])
def test_every_column_is_described_and_the_index_leads_to_the_report(analysis, request):
    folder = request.getfixturevalue(analysis)
    for path in (*folder.glob("*.tsv"), *folder.glob("methods/*.tsv")):
        described = json.loads(path.with_suffix(".json").read_text())
        assert all(described[name]["Description"] for name in read(path)), path
    assert f"group/{folder.name}/report.html" in (folder.parents[1] / "index.html").read_text()


def test_the_participants_table_has_everyone_once(trained):
    people, predictions = table(trained, "default_participants"), table(trained, "_predictions")
    assert people[["site", "mean_fd", "usable_seconds", "coverage"]].notna().all(axis=None)
    shared = ["participant_id", "label", "probability", "prediction"]
    pd.testing.assert_frame_equal(people[shared], predictions[shared])


def test_a_model_uses_those_of_its_atlases_that_the_input_gives(trained, tmp_path):
    study = two_atlases(tmp_path, 12, seed=1)
    study.options.clear()
    for path in list(study.root.rglob("*atlas-Small*")):
        path.unlink()
    folder = study.analyse("--model", trained / "model", label="applied")
    assert {path.name.split("_")[0] for path in folder.glob("atlas-*")} == {"atlas-Large"}
    assert score(folder) > 0.9


def test_a_covariate_that_explains_the_difference_takes_it_away(tmp_path, capsys):
    samples, random = make_samples(96), np.random.default_rng(0)
    dose = np.where(random.random(96) < 0.2, 1 - samples["label"], samples["label"])
    study = Study.make(tmp_path, 96, dose)
    study.edit(
        lambda t: t.assign(
            diagnosis=np.where(samples["label"], "ASD", "control"),
            Medicated=np.where(dose, "yes", "no"),
        )
    )
    plain = study.analyse("--folds", 3)
    assert study.run("--folds", 3, "--covariates", "nothing") == 64
    assert study.run("--folds", 3, "--covariates", "Medicated") == 64
    assert "--covariates was not given" in capsys.readouterr().err
    options = "--folds", 3, "--covariates", "Medicated", "--analysis-label", "adjusted"
    adjusted = study.analyse(*options, label="adjusted")
    assert score(plain) > 0.68 > score(adjusted)
    assert score(adjusted, method="confounds") > 0.68 > score(plain, method="confounds")
    assert "Medicated" in set(table(adjusted, "_groups")["variable"])
    found = [(table(own, "edges_importance")["q"] < 0.05).sum() for own in (plain, adjusted)]
    assert found[0] >= len(ALTERED) > found[1]
    applied = study.analyse("--model", adjusted / "model", label="applied")
    assert table(applied, "_predictions")["probability"].notna().all()
