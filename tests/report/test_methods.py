import re

import pytest

from bids_idgcn.core.records import Processing
from bids_idgcn.report.text.methods import describe
from tests.report.mock_results import changed, mock_results


@pytest.fixture(scope="module")
def results():
    return mock_results(participants=30, preset="paper")


def text(results, **changes):
    return " ".join(describe(changed(results, **changes)).paragraphs)


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({"model": {"connectivity": "tangent"}}, "0.7 R + 0.3 I"),
        ({"model": {"ridge_start": True}}, "started at the ridge solution"),
        ({"model": {"neighbors": 7}}, "its 7 nearest"),
        ({"model": {"features": None}}, "whole row"),
        ({"model": {"epochs": 3}}, "for 3 epochs"),
        ({"model": {"ensemble": 4}}, "averaged over 4"),
        ({"evaluation": {"cv": "leave-site-out"}}, "leaving out each site"),
        ({"evaluation": {"repeats": 3, "folds": 10}}, "3 repeats of 10-fold"),
        ({"evaluation": {"folds_file": True}}, "given in a file"),
        ({"evaluation": {"families": True}}, "bootstrap over families"),
        ({"evaluation": {"cv": "none"}}, "not cross-validated"),
        ({"processing": Processing(True, None)}, "already processed, with nuisance regression."),
        ({"processing": Processing(True, True, strategy="simple+gsr")}, "with global signal"),
        ({"processing": Processing(False, False, strategy="none")}, "No confounds"),
        ({"processing": Processing(True, False, None, 0.08)}, "low-pass filtered at 0.08 Hz"),
    ],
)
def test_the_text_follows_the_settings(results, changes, phrase):
    assert phrase in text(results, **changes)
    assert phrase not in text(results)


def test_steps_that_did_not_run_are_not_described(results):
    plain = text(
        results,
        model={"dynamic_features": 0, "screening": "effect"},
        evaluation={"permutations": 0},
        edges=results.maps[0].edges.drop(columns="p_corrected"),
        lesions=None,
        samples=results.samples.assign(mean_fd=float("nan")),
    )
    for word in ("sliding", "forest", "permutations", "maximum statistic", "lesion", "motion"):
        assert word in text(results)
        assert word not in plain


@pytest.mark.parametrize("applied", [False, True])
def test_the_references_are_exactly_the_works_cited(applied):
    methods = describe(mock_results(participants=30, applied=applied))
    cited = set(re.findall(r"(?:\(|; )([A-Z][\w .]+, \d{4})\)", " ".join(methods.paragraphs)))
    assert len(cited) > 2
    assert cited == {reference[0] for reference in methods.references}
