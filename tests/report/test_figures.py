from dataclasses import replace

import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score

from bids_idgcn.core.records import Classes
from bids_idgcn.core.results import MAIN
from bids_idgcn.report import lookup
from bids_idgcn.report.figures import brain_figures, canvas, cohort_figures, score_figures
from tests.report.mock_results import mock_results


def test_the_area_under_the_roc_curve_is_the_auc():
    results = mock_results()
    rows = results.predictions[MAIN]
    (line,) = (
        x for x in score_figures.roc(results).figure.axes[0].lines if x.get_label() == "ID-GCN"
    )
    expected = roc_auc_score(rows["label"] == "ASD", rows["probability"])
    assert np.trapezoid(line.get_ydata(), line.get_xdata()) == pytest.approx(expected)


def test_the_calibration_curve_is_scikit_learns():
    rows = lookup.scored_predictions(mock_results())
    expected = calibration_curve(rows["case"], rows["probability"], n_bins=7, strategy="quantile")
    np.testing.assert_allclose(score_figures.calibration(rows, 7), expected[::-1])


def test_curves_count_each_person_once_and_only_out_of_fold():
    results = mock_results(participants=10)
    rows = results.predictions[MAIN]
    rows.loc[2, "participant_id"] = "sub-0000"
    rows.loc[9, ["repeat", "fold"]] = np.nan
    weights = lookup.scored_predictions(results).groupby("participant_id")["weight"].sum()
    assert weights.tolist() == [1] * 8


def test_the_top_edge_joins_its_regions_and_is_widest():
    results = mock_results()
    top = results.maps[0].edges.iloc[0]
    ends = [results.maps[0].atlas.names.index(top[end]) for end in ("region_a", "region_b")]
    from_behind = brain_figures.edges(results).figure.axes[2]
    widest = max(from_behind.lines, key=lambda line: line.get_linewidth())
    expected = results.maps[0].atlas.centroids[ends][:, [0, 2]]
    np.testing.assert_allclose(np.sort(widest.get_xydata(), axis=0), np.sort(expected, axis=0))


def test_the_matrix_holds_each_edge_under_its_regions_names():
    results = mock_results()
    axes = brain_figures.matrix(results).figure.axes[0]
    names = [label.get_text().split(" · ")[0] for label in axes.get_yticklabels()]
    cells = axes.collections[0].get_array().filled(np.nan)
    edges = results.maps[0].edges
    found = cells[edges["region_a"].map(names.index), edges["region_b"].map(names.index)]
    np.testing.assert_allclose(found, 100 * edges["importance"])


@pytest.fixture(scope="module")
def long_names():
    name = "Department of Child and Adolescent Psychiatry, University Hospital"
    return mock_results(
        participants=200,
        sites=[f"{name} {number}" for number in range(45)],
        regions=40,
        region_name=name,
        classes=Classes("Typically developing " * 4, "Attention-deficit/hyperactivity " * 3),
    )


@pytest.mark.parametrize(
    "painter",
    [
        score_figures.roc,
        score_figures.sites,
        score_figures.methods,
        brain_figures.haufe,
        brain_figures.matrix,
        brain_figures.lesions,
        cohort_figures.motion,
    ],
)
def test_long_names_stay_inside_the_figure(long_names, painter):
    with canvas.style():
        figure = painter(long_names).figure
        canvas.lay_out(figure, synthetic=True)
        drawn = figure.get_tightbbox()
    assert (drawn.min >= 0).all()
    assert (drawn.max <= figure.get_size_inches()).all()


def test_no_motion_figure_without_motion():
    results = mock_results(participants=10)
    samples = results.samples.assign(mean_fd=None)
    assert cohort_figures.motion(replace(results, samples=samples)) is None
