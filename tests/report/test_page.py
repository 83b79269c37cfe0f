import os
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest

from bids_idgcn.core.results import MAIN
from bids_idgcn.report import lookup
from bids_idgcn.report.figures import canvas
from bids_idgcn.report.page import write_report
from tests.report.mock_results import changed, mock_results
from tests.report.reading import prose, sections, table

OPTIONAL = ("metrics", "differences", "permutations", "edges", "lesions", "stability")


@pytest.fixture(autouse=True)
def _small_pictures(monkeypatch):
    monkeypatch.setattr(canvas, "DPI", 30)


def report(results, folder):
    write_report(results, folder)
    return (folder / "report.html").read_text(encoding="utf-8")


def field(results, name):
    return getattr(results if hasattr(results, name) else results.maps[0], name)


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
    expected = "summary participants performance sites compared edges lesions motion methods"
    assert sections(page) == expected.split()
    assert len(page) < 6_000_000
    assert [row[1] for row in table(page, "edge-table")[1:]] == [
        *results.maps[0].edges["region_a"][:300]
    ]
    assert 'href="atlas-Mock_desc-edges_importance.tsv"' in page
    assert page.index("most important edges") < page.index("Haufe")
    files = {f"figures/{path.name}" for path in (tmp_path / "figures").iterdir()}
    assert files == set(re.findall(r'href="(figures/.*?)"', page))
    assert len(files) == 16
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
    results.samples.loc[4, "participant_id"] = "sub-0000"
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


def test_figures_need_no_home_and_ignore_the_users_style(tmp_path):
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\nfigure.facecolor: 123456\n")
    results = mock_results(applied=True, participants=30, labelled=False)
    in_new_process(results, tmp_path, HOME=str(tmp_path / "results" / "not-a-folder"))
    assert b"#123456" not in (tmp_path / "figures" / "motion.svg").read_bytes()
