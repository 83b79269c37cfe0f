from dataclasses import replace

import numpy as np
import pytest
from matplotlib.colors import to_hex
from nilearn.plotting import plot_glass_brain
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score

from bids_idgcn.core.records import Classes
from bids_idgcn.core.results import MAIN
from bids_idgcn.report import lookup
from bids_idgcn.report.figures import (
    brain_figures,
    canvas,
    cohort_figures,
    network_figures,
    score_figures,
)
from tests.report.mock_results import CLASSES, mock_results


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


def test_the_glass_brain_draws_the_leading_edges_and_names_their_regions():
    results = mock_results()
    maps = results.maps[0]
    leading = maps.edges.iloc[[0, 2, 3]]
    (above,) = (a for a in brain_figures.edges(maps, CLASSES).figure.axes if len(a.texts) > 2)
    assert len(above.lines) == len(leading)
    ends = [maps.atlas.names.index(leading[end].iloc[0]) for end in ("region_a", "region_b")]
    widest = max(above.lines, key=lambda line: line.get_linewidth())
    expected = maps.atlas.centroids[ends, :2]
    np.testing.assert_allclose(np.sort(widest.get_xydata(), axis=0), np.sort(expected, axis=0))
    assert to_hex(widest.get_color()) == (
        canvas.VERMILLION if leading["t"].iloc[0] > 0 else canvas.BLUE
    )

    names = [text for text in above.texts if text.get_text() not in "LR"]
    assert {text.get_text() for text in names} == {*leading["region_a"], *leading["region_b"]}
    for text, (node, end) in zip(names, above.collections[-1].get_segments(), strict=True):
        region = maps.atlas.names.index(text.get_text())
        np.testing.assert_allclose(node, maps.atlas.centroids[region, :2])
        assert end[1] == pytest.approx(text.get_position()[1])


def test_a_glass_brain_has_all_of_nilearns_outline_in_a_few_patches():
    def points(axes):
        return sorted(tuple(v) for patch in axes.patches for v in patch.get_path().vertices)

    above = brain_figures.haufe(mock_results().maps[0], CLASSES).figure.axes[-1]
    plain = plot_glass_brain(None, display_mode="z", figure=canvas.new_figure(2, laid_out=False))
    assert points(above) == points(plain.axes["z"].ax)
    assert len(above.patches) < 10


def test_without_findings_the_figures_say_that_they_show_none():
    maps = mock_results().maps[0]
    maps.edges["q"] = 0.5
    assert "not findings" in network_figures.connectogram(maps, CLASSES).caption


def test_each_chord_of_the_connectogram_ends_at_the_names_of_its_regions():
    maps = mock_results().maps[0]
    axes = network_figures.connectogram(maps, CLASSES).figure.axes[0]
    places = np.array([text.get_position() for text in axes.texts])

    def name_at(point):
        return axes.texts[np.linalg.norm(places - point, axis=1).argmin()].get_text()

    chords = {(name_at(s[0]), name_at(s[-1])) for s in axes.collections[0].get_segments()}
    assert chords == set(
        maps.edges.iloc[[0, 2, 3]][["region_a", "region_b"]].itertuples(index=False)
    )


def test_the_network_matrix_stars_the_pair_that_differs():
    axes = network_figures.matrix(mock_results().maps[0], CLASSES).figure.axes[0]
    names = [label.get_text() for label in axes.get_xticklabels()]
    (starred,) = (text for text in axes.texts if "*" in text.get_text())
    assert starred.get_text() == "−4.2*"
    assert {names[int(place)] for place in starred.get_position()} == {"Default", "Limbic"}


def test_the_matrix_holds_each_edge_under_its_regions_names():
    results = mock_results()
    axes = brain_figures.matrix(results.maps[0], CLASSES).figure.axes[0]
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
        brain_figures.edges,
        network_figures.connectogram,
        network_figures.matrix,
        brain_figures.haufe,
        brain_figures.matrix,
        brain_figures.lesions,
        cohort_figures.motion,
    ],
)
def test_long_names_stay_inside_the_figure(long_names, painter):
    with canvas.style():
        of_atlas = painter.__module__ in (brain_figures.__name__, network_figures.__name__)
        arguments = (long_names.maps[0], long_names.classes) if of_atlas else (long_names,)
        figure = painter(*arguments).figure
        canvas.lay_out(figure, synthetic=True)
        drawn = figure.get_tightbbox()
    assert (drawn.min >= 0).all()
    assert (drawn.max <= figure.get_size_inches()).all()


def test_no_motion_figure_without_motion():
    results = mock_results(participants=10)
    samples = results.samples.assign(mean_fd=None)
    assert cohort_figures.motion(replace(results, samples=samples)) is None
