from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from nilearn.plotting.glass_brain import plot_brain_schematics
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score

from bids_idgcn.core.records import Classes
from bids_idgcn.core.results import MAIN
from bids_idgcn.report import brain_figures, canvas, cohort_figures, curves, lookup, score_figures
from bids_idgcn.report.glass_brain import VIEWS, outline
from tests.report.mock_results import mock_results


@pytest.fixture
def outcomes():
    rng = np.random.default_rng(0)
    probability = rng.uniform(size=300).round(2)
    return rng.uniform(size=300) < probability, probability, rng.uniform(0.2, 1, 300)


def test_the_area_under_the_roc_curve_is_scikit_learns(outcomes):
    case, probability, weight = outcomes
    false, true = curves.roc(*outcomes)
    expected = roc_auc_score(case, probability, sample_weight=weight)
    assert np.trapezoid(true, false) == pytest.approx(expected)


def test_the_calibration_curve_is_scikit_learns(outcomes):
    case, probability, _ = outcomes
    observed, predicted = calibration_curve(case, probability, n_bins=7, strategy="quantile")
    found = curves.calibration(case, probability, np.ones(len(case)), 7)
    np.testing.assert_allclose(found, [predicted, observed])


def test_curves_count_each_person_once_and_only_out_of_fold():
    results = mock_results(participants=10)
    rows = results.predictions[MAIN]
    rows.loc[2, "participant_id"] = "sub-0000"
    rows.loc[9, ["repeat", "fold"]] = np.nan
    weights = lookup.scored_predictions(results).groupby("participant_id")["weight"].sum()
    assert weights.tolist() == [1] * 8


@pytest.mark.parametrize(("view", "direction"), list(zip(VIEWS, "xyz", strict=True)))
def test_outlines_lie_where_nilearn_draws_them(view, direction):
    axes = Figure().subplots()
    plot_brain_schematics(axes, direction)
    expected = [
        (patch.get_transform() - axes.transData).transform(patch.get_path().vertices)
        for patch in axes.patches
    ]
    np.testing.assert_allclose(outline(view).vertices, np.concatenate(expected), atol=1e-6)


def test_the_top_edge_joins_its_regions_and_is_widest():
    results = mock_results()
    top = results.edges.iloc[0]
    ends = [results.atlas.names.index(top[end]) for end in ("region_a", "region_b")]
    from_behind = brain_figures.edges(results).figure.axes[0].collections[1]
    widest = np.argmax(from_behind.get_linewidths())
    expected = results.atlas.centroids[ends][:, [0, 2]]
    np.testing.assert_allclose(from_behind.get_segments()[widest], expected)


def test_the_matrix_holds_each_edge_under_its_regions_names():
    results = mock_results()
    axes = brain_figures.matrix(results).figure.axes[0]
    names = [label.get_text().split(" · ")[0] for label in axes.get_yticklabels()]
    cells = axes.collections[0].get_array().filled(np.nan)
    edges = results.edges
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
