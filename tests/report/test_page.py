import os
import pickle
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from bids_idgcn.core.results import MAIN
from bids_idgcn.report import lookup
from bids_idgcn.report.figures import canvas
from bids_idgcn.report.page import write_report
from tests.report.mock_results import EXCLUSION_COLUMNS, changed, mock_results
from tests.report.reading import prose, sections, table

OPTIONAL = ("metrics", "differences", "permutations", "edges", "lesions", "stability")
OPTIONAL += ("networks", "terms", "motion", "groups")


@pytest.fixture(autouse=True)
def _small_pictures(monkeypatch):
    monkeypatch.setattr(canvas, "DPI", 30)


def report(results, folder):
    write_report(results, folder)
    return (folder / "report.html").read_text(encoding="utf-8")


def field(results, name):
    return getattr(results if name not in vars(results.maps[0]) else results.maps[0], name)


def in_new_process(results, folder, **environment):
    """Write the report, and return the modules that this took."""
    (folder / "results").write_bytes(pickle.dumps(results))
    code = (
        "import pathlib, pickle, sys; from bids_idgcn.report.page import write_report;"
        "write_report(pickle.load(open('results', 'rb')), pathlib.Path()); print(*sys.modules)"
    )
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "MPL"))}
    inherited["PYTHONPATH"] = os.pathsep.join(sys.path)
    return subprocess.run(
        [sys.executable, "-c", code],
        cwd=folder,
        env=inherited | environment,
        check=True,
        capture_output=True,
        text=True,
    ).stdout.split()


def test_a_large_study_gets_every_section_in_a_small_page(tmp_path):
    results = mock_results(participants=10_000, regions=400)
    page = report(changed(results, synthetic=True), tmp_path)
    expected = "summary participants performance motion subgroups sites compared edges networks"
    expected += " lesions people methods"
    assert sections(page) == expected.split()
    assert len(page) < 8_000_000
    assert [row[1].rpartition(" ")[0] for row in table(page, "edge-table")[1:]] == [
        *results.maps[0].edges["region_a"][:300]
    ]
    assert 'href="atlas-Mock_desc-edges_importance.tsv"' in page
    assert page.index("leading edges") < page.index("Haufe")
    files = {f"figures/{path.name}" for path in (tmp_path / "figures").iterdir()}
    assert files == set(re.findall(r'href="(figures/.*?)"', page))
    assert len(files) == 20
    assert all(b"SYNTHETIC DATA" in path.read_bytes() for path in tmp_path.glob("figures/*.svg"))


@pytest.mark.parametrize("empty", [lambda table: None, lambda table: table.iloc[:0]])
def test_absent_tables_leave_their_sections_out(tmp_path, empty):
    results = mock_results(participants=12)
    results = changed(
        results,
        evaluation={"cv": "none"},
        predictions={},
        confounding=None,
        processing=None,
        exclusions=results.exclusions.iloc[:0],
        **{name: empty(field(results, name)) for name in OPTIONAL},
    )
    page = report(results, tmp_path)
    assert sections(page) == ["summary", "participants", "motion", "methods"]
    assert "synthetic" not in prose(page).lower()
    assert b"SYNTHETIC" not in (tmp_path / "figures" / "motion.svg").read_bytes()


@pytest.mark.parametrize("share", [0.5, 1.0])
@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
def test_missing_values_are_never_shown_as_nan(tmp_path, share):
    results = mock_results(participants=40)
    rng = np.random.default_rng(0)

    def with_gaps(table):
        columns = table.select_dtypes(float)
        return table.assign(**columns.mask(rng.uniform(size=columns.shape) < share))

    changes = {name: with_gaps(field(results, name)) for name in (*OPTIONAL, "samples")}
    changes["predictions"] = {name: with_gaps(rows) for name, rows in results.predictions.items()}
    text = prose(report(changed(results, **changes), tmp_path))
    assert "n/a" in text
    assert not re.search(r"\b(nan|None|NA)\b", text)


def test_calibration_error_is_pooled_even_when_the_headline_is_a_mean_over_folds():
    results = mock_results(participants=20)
    rows = results.metrics.query("metric == 'brier'").assign(metric="calibration_error")
    rows["value"] = np.where(rows["scope"] == "overall", 0.03, 0.07)
    assert lookup.score(changed(results, metrics=rows), "calibration_error").value == 0.03


def test_people_are_counted_once_by_site_and_group(tmp_path):
    results = mock_results(applied=True, participants=8, sites=("A", "B"))
    results.samples.loc[4, ["participant_id", "session_id"]] = "sub-0000", "ses-2"
    results.samples.loc[7, "label"] = np.nan
    results.exclusions.loc[1] = results.exclusions.loc[0]
    results.exclusions.loc[2] = ["sub-0001", None, "run-2", "A", "ASD", "failed", "Cut.", True]
    header, *rows = table(report(results, tmp_path), "inclusion")
    assert header[1:5] == [
        "Included: ASD",
        "Included: control",
        "Included: no label",
        "Excluded: ASD",
    ]
    assert [row[:5] for row in rows] == [
        ["A", "2", "1", "0", "1"],
        ["B", "1", "2", "1", "0"],
        ["All sites", "3", "3", "1", "1"],
    ]


@pytest.mark.parametrize(("trained_on", "shown"), [(True, "yes"), (False, "no")])
def test_the_odd_one_among_thousands_is_listed_first(tmp_path, trained_on, shown):
    results = mock_results(applied=True, participants=3000, sites=("Only",))
    results.predictions[MAIN]["in_training"] = [not trained_on] * 2999 + [trained_on]
    page = report(results, tmp_path)
    assert sections(page)[:4] == ["summary", "predicted", "participants", "performance"]
    assert "sites" not in sections(page)
    header, first, *others = table(page, "predictions")
    assert (first[0], first[header.index("In training set")]) == ("sub-2999", shown)
    assert len(others) == 299
    assert "first 300 of 3,000 rows" in page


def test_one_participant_needs_no_plotting_library(tmp_path):
    modules = in_new_process(mock_results(applied=True, participants=1, labelled=False), tmp_path)
    assert not {"matplotlib", "nilearn", "sklearn"} & set(modules)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert table(page, "explanations")[1] == ["sub-0000", "Region 1", "Region 2", "+0.250"]
    assert table(page, "terms")[-1][0] == "sum: the log-odds"


def test_figures_need_no_home_and_ignore_the_users_style(tmp_path):
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\nfigure.facecolor: 123456\n")
    results = mock_results(applied=True, participants=30, labelled=False)
    modules = in_new_process(results, tmp_path, HOME=str(tmp_path / "results" / "not-a-folder"))
    assert not {"matplotlib.pyplot", "nilearn"} & set(modules)
    assert b"#123456" not in (tmp_path / "figures" / "motion.svg").read_bytes()


def test_a_single_person_gets_no_scores(tmp_path):
    results = mock_results(applied=True, participants=1)
    metrics = mock_results(applied=True).metrics.assign(n=1)
    page = report(changed(results, metrics=metrics), tmp_path)
    assert sections(page) == ["summary", "predicted", "participants", "methods"]
    assert not re.search("ccuracy of|AUC|bootstrap", prose(page))


@pytest.mark.parametrize(("participants", "unlike"), [(1, 1), (3, 3), (24, 2)])
def test_a_scan_unlike_the_training_data_has_its_reason_and_no_number(
    tmp_path, participants, unlike
):
    results = mock_results(applied=True, participants=participants, labelled=False)
    rows = results.predictions[MAIN].assign(unlike_training=None)
    rows.loc[: unlike - 1, ["probability", "prediction", "unlike_training"]] = np.nan, None, "noise"
    terms = results.maps[0].terms
    terms = terms[terms["participant_id"].isin(rows["participant_id"][unlike:])]
    page = report(changed(results, predictions={MAIN: rows}, terms=terms), tmp_path)
    first = table(page, "predictions")[1]
    assert (first[2:4], first[-1]) == (["n/a", "n/a"], "noise")
    assert "no prediction" in prose(page.partition("<nav>")[0])
    assert not re.search(r"\b(nan|None)\b", prose(page))


def test_each_atlas_has_its_own_maps_and_terms(tmp_path):
    results = mock_results(participants=30, atlases=("First", "Second"), coordinates=False)
    page = report(results, tmp_path)
    for name, maps in zip(("edge-table", "atlas-Second_edge-table"), results.maps, strict=True):
        assert table(page, name)[1][1].startswith(maps.edges["region_a"][0])
        assert f'href="atlas-{maps.atlas.name}_desc-edges_importance.tsv"' in page
    *terms, total = (float(row[1]) for row in table(page, "atlas-Second_terms")[1:])
    assert sum(terms) == pytest.approx(total, abs=0.01)
    assert 1 / (1 + np.exp(-total)) == pytest.approx(
        results.predictions[MAIN]["probability"][0], abs=1e-3
    )

    assert "Second has no coordinates, so the glass brains are left out" in prose(page)
    drawn = {path.stem for path in tmp_path.glob("figures/*.svg")}
    assert {"connectogram", "networks", "atlas-Second_connectogram"} <= drawn
    assert not {"edges", "haufe", "lesions"} & drawn


def test_groups_subgroups_duplicates_and_stability_are_where_they_belong(tmp_path):
    results = mock_results(participants=40, coordinates=False)
    copy = ["sub-0001", None, None, "North", "ASD", "duplicate", "Same.", True]
    exclusions = pd.concat([results.exclusions, pd.DataFrame([copy], columns=EXCLUSION_COLUMNS)])
    page = report(changed(results, exclusions=exclusions.reset_index(drop=True)), tmp_path)
    assert [row[0] for row in table(page, "exclusions")[1:]] == ["sub-gone"]
    assert [row[0] for row in table(page, "duplicates")[1:]] == ["sub-0001"]

    women = results.samples.query("sex == 'F'")
    cases = int(women["label"].sum())
    assert ["Sex: F", f"{cases} ({cases / 20:.0%})"] in [
        r[:2] for r in table(page, "characteristics")
    ]
    assert table(page, "subgroup-scores")[1][:2] == ["Sex: F", str(len(women))]

    edges = page.partition('<section id="edges">')[2].partition("</section>")[0]
    assert "r = 0.45, against 0.10 with shuffled labels" in edges
    assert [row[0] for row in table(edges, "leading-edges")[1:]] == ["1", "3", "4"]
