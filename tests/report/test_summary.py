import numpy as np
import pandas as pd
import pytest

from bids_idgcn.core.results import MAIN, NEUTRAL, PACKAGED, Confounding
from bids_idgcn.report.summary import headline, summarise
from tests.report.mock_results import EXCLUSION_COLUMNS, SEPARATION, changed, mock_results


@pytest.fixture(scope="module")
def results():
    return mock_results()


def said(results):
    return " ".join(headline(results))


def warned(results):
    return " ".join(
        finding.text for part in summarise(results) for finding in part if finding.warning
    )


def with_score(results, metric, scope, *values):
    metrics = results.metrics.copy()
    rows = (metrics[["method", "metric", "scope"]] == [MAIN, metric, scope]).all(axis=1)
    metrics.loc[rows, ["value", "ci_low", "ci_high"]] = values
    return changed(results, metrics=metrics)


def test_a_sound_result_has_no_warning_and_is_not_called_a_diagnosis(results):
    assert warned(results) == ""
    assert "not a diagnosis" in headline(results)[-1]


@pytest.mark.parametrize(("scope", "expected"), [("fold-mean", "0.71"), ("overall", "0.93")])
def test_the_first_sentence_gives_the_auc_of_the_headline_scope(results, scope, expected):
    results = with_score(results, "auc", "fold-mean", 0.71, 0.6, 0.8)
    results = with_score(results, "auc", "overall", 0.93, 0.9, 0.95)
    results = changed(results, evaluation={"scope": scope})
    assert f"AUC of {expected}" in headline(results)[0]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((0.6, 0.49, 0.7), "cannot be told from chance"),
        ((0.3, 0.2, 0.4), "below chance"),
        ((0.9, np.nan, np.nan), "no confidence interval"),
    ],
)
def test_a_result_that_does_not_beat_chance_says_so(results, values, expected):
    assert expected in warned(with_score(results, "auc", "fold-mean", *values))


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(0.01, 0.1, "is better"), (-0.01, 0.1, "is neither clearly"), (-0.1, -0.01, "is worse")],
)
def test_only_the_paired_interval_decides_which_method_is_better(results, low, high, expected):
    differences = results.differences.assign(ci_low=low, ci_high=high)
    sentences = headline(changed(results, differences=differences))
    for reference in ("tangent-space ridge", "confounds alone"):
        (sentence,) = (sentence for sentence in sentences if reference in sentence)
        assert expected in sentence


def test_a_perfect_score_in_a_few_people_is_not_shown_as_certain():
    results = with_score(mock_results(applied=True, participants=5), "auc", "overall", 1, 1, 1)
    assert "AUC of 1.00 for" in said(results)
    assert "ASD group has only 2 scored participants" in warned(results)


def test_a_result_at_chance_is_not_called_better_than_a_reference_below_it(results):
    assert "is better" in said(results)
    assert "is better" not in said(with_score(results, "auc", "fold-mean", 0.6, 0.4, 0.8))


def test_no_method_is_called_better_without_a_test(results):
    assert "better" not in said(changed(results, differences=None))


def test_a_confounded_study_is_told_so_with_the_reasons(results):
    text = warned(changed(results, confounding=Confounding(0.9, ("Site gives it away.",))))
    assert "confounded" in text
    assert "Site gives it away." in text


def test_an_applied_model_without_scores_has_no_verdict_on_confounds():
    verdict = Confounding(0.9, ("A reason.",), available=("age",))
    results = changed(mock_results(applied=True), confounding=verdict)
    assert "confounded" in said(results)
    assert "confound" not in said(changed(results, metrics=None)).lower()


def test_a_result_that_vanishes_within_sites_is_a_warning(results):
    assert "own site" in warned(with_score(results, "within_site_auc", "overall", 0.5, 0.4, 0.6))


def test_too_few_permutations_are_not_read_as_a_failed_test(results):
    few = changed(results, permutations=results.permutations.assign(permutations=9, p=0.1))
    many = changed(results, permutations=results.permutations.assign(p=0.1))
    assert "too few permutations" in said(few)
    assert warned(few) == ""
    assert "did not do clearly better" in warned(many)


def test_stability_comes_with_the_shuffled_figure(results):
    assert "r = 0.45, against 0.10 with shuffled labels" in said(results)
    assert "weak" not in said(results)
    weak = results.maps[0].stability.replace({"r": {0.45: 0.2}})
    assert "That is weak" in said(changed(results, stability=weak))
    same = results.maps[0].stability.assign(r=0.4, r_min=0.3, r_max=0.5)
    assert "Shuffled labels" in warned(changed(results, stability=same))


def test_an_adapted_models_map_is_not_claimed_for_the_study(results):
    adapted = changed(results, model={"started_from": "abide-asd"})
    assert "mostly that of the model “abide-asd”" in warned(adapted)
    assert "Importance maps" not in said(adapted)


def test_synthetic_data_are_named_first(results):
    assert "synthetic" in headline(changed(results, synthetic=True))[0]
    assert "synthetic" not in said(results)


def test_a_model_without_cross_validation_claims_no_accuracy(results):
    text = said(changed(results, evaluation={"cv": "none"}, metrics=None, permutations=None))
    assert "not cross-validated" in text
    assert "AUC" not in text


def test_one_participant_gets_their_probability():
    results = mock_results(applied=True, participants=1, labelled=False)
    probability = results.predictions[MAIN]["probability"].item()
    assert f"sub-0000 a probability of {probability:.2f} for ASD" in headline(results)[0]


def test_applying_names_unseen_sites_and_leaves_out_the_training_set():
    results = mock_results(applied=True, participants=30)
    results.predictions[MAIN].loc[:2, "in_training"] = True
    assert "3 participants were in the model's training set" in warned(results)
    assert "not seen site West" in warned(results)
    assert "In 27 participants" in said(results)


def test_a_confounded_study_names_the_variable_and_is_never_called_better(results):
    verdict = Confounding(
        0.5,
        ("A reason.",),
        telling=("sex",),
        available=("site", "sex"),
        unavailable=("age", "mean_fd"),
    )
    assert "better than a model with no brain data" in said(results)
    text = said(changed(results, confounding=verdict))
    assert "confounded by sex" in text
    assert "better than a model with no brain data" not in text
    assert "checked: site and sex. Not available, so not ruled out: age and head motion." in text


def test_motion_is_told_in_three_ways_and_is_a_caution_if_the_score_follows_it(results):
    motion = results.motion.assign(rho=0.31, ci_low=0.2, called_high=0.79, called_low=0.21)
    (finding,) = summarise(changed(results, motion=motion)).motion
    scores = results.metrics.query("scope == 'overall'").set_index(["method", "metric"])["value"]
    assert finding.warning
    assert "those who move more score higher (ρ = 0.31 in control" in finding.text
    assert "79% of the 10 who moved more than 0.2 mm were called ASD, against 21%" in finding.text
    assert f"and motion, the AUC is {scores[MAIN, 'matched_auc']:.2f}" in finding.text
    assert f"(motion-neutral ID-GCN) scores {scores[NEUTRAL, 'auc']:.2f}" in finding.text


def test_a_result_that_vanishes_in_matched_pairs_is_a_warning(results):
    assert "matched on" in warned(with_score(results, "matched_auc", "overall", 0.5, 0.4, 0.6))


def test_missing_motion_figures_are_said(results):
    assert "no motion figures" in said(
        changed(results, samples=results.samples.assign(mean_fd=np.nan))
    )


@pytest.mark.parametrize(
    ("differing", "expected"),
    [
        ([], "No edge differs between the groups"),
        ([40], "no edge both differs and is relied on"),
        ([0, 1, 40], "The model also relies on 2 of them"),
    ],
)
def test_findings_are_the_edges_that_differ_and_are_relied_on(results, differing, expected):
    edges = results.maps[0].edges
    edges = edges.assign(q=np.where(edges.index.isin(differing), 0.01, 0.5))
    assert expected in said(changed(results, edges=edges))


@pytest.mark.parametrize(("separation", "better"), [(3, True), (0.2, False)])
def test_the_packaged_model_is_said_to_do_better_only_when_it_does(separation, better):
    results = mock_results(separation=SEPARATION | {PACKAGED: separation})
    assert ("packaged ABIDE model does better" in warned(results)) == better
    assert ("ID-GCN is better than the packaged" in said(results)) != better
    assert "CC BY-NC-SA 3.0" in said(results)


@pytest.mark.parametrize(("other", "opposed"), [(1, True), (2, False)])
def test_copies_of_a_scan_with_opposite_diagnoses_are_named(other, opposed):
    results = mock_results(participants=40)
    results.samples.loc[other, "family"] = "sub-0000"
    rows = [
        [f"sub-000{n}", None, None, "North", None, "duplicate", "Same.", True] for n in (0, other)
    ]
    text = warned(changed(results, exclusions=pd.DataFrame(rows, columns=EXCLUSION_COLUMNS)))
    assert ("opposite diagnoses" in text and "sub-0000 and sub-0001" in text) == opposed
