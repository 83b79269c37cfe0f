import re

import numpy as np
import pandas as pd
import pytest

from bids_idgcn.core.records import Processing
from bids_idgcn.models.fitting import closed_form
from bids_idgcn.report.text.methods import describe
from tests.report.mock_results import EXCLUSION_COLUMNS, changed, mock_results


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
        ({"model": {"covariates": ("iq", "age")}}, "within class on iq and age"),
        ({"model": {"started_from": "abide-asd"}}, "Di Martino"),
        ({"model": {"couplings": {"Mock": "deviations"}}}, "added absolute deviations"),
        ({"max_mean_fd": 0.2}, "displacement was 0.2 mm"),
        ({"where": ("sex=M", "age<18")}, "selected by sex=M and age<18"),
        (
            {"regressors": ("trans_x", "csf", *(f"cosine{n}" for n in range(12)))},
            "trans_x, csf and cosine0 to cosine11",
        ),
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
        networks=None,
    )
    for word in ("sliding", "forest", "permutations", "maximum statistic", "lesion", "pair of net"):
        assert word in text(results)
        assert word not in plain


def test_a_closed_form_is_described_as_it_was_fitted():
    results, linear = mock_results(participants=30), {"couplings": {"Mock": "linear"}}
    said = text(results, model=linear)
    assert f"by {closed_form._VIEW_Z} standard errors" in said
    assert "linear in its features" in said
    assert "Chebyshev" not in said
    trained = text(changed(results, model=linear), model={"epochs": 2})
    assert "Chebyshev" in trained
    assert "linear in its features" not in trained


@pytest.mark.parametrize(
    ("preset", "model", "held_out", "again"),
    [
        ("default", {}, True, True),
        ("default", {"started_from": "earlier"}, True, False),
        ("paper", {}, False, False),
    ],
)
def test_only_a_fit_that_calibrates_again_is_said_to(preset, model, held_out, again):
    said = text(mock_results(participants=30, preset=preset, atlases=("A", "B")), model=model)
    assert ("held-out scores were regressed" in said) == held_out
    assert ("calibrated again" in said) == ("averaged and calibrated" in said) == again


@pytest.mark.parametrize("applied", [False, True])
def test_the_references_are_exactly_the_works_cited(applied):
    methods = describe(changed(mock_results(participants=30, applied=applied), model={"epochs": 2}))
    cited = set(re.findall(r"(?:\(|; )([A-Z][\w .]+, \d{4})\)", " ".join(methods.paragraphs)))
    assert len(cited) > 2
    assert cited == {reference[0] for reference in methods.references}


def test_only_those_who_were_analysed_are_counted_with_their_groups_and_sites(results):
    samples = results.samples
    samples = samples.assign(label=samples["label"].mask(samples["site"] == "West"))
    samples.loc[0, "label"] = np.nan
    said = text(results, samples=samples)
    assert "data of 19 participants (10 ASD, 9 control) from 2 sites" in said
    assert "A further 11 participants had no label" in said


def test_who_was_excluded_is_told_by_cause_and_group(results):
    rows = [
        [
            "sub-a",
            None,
            "run-1",
            "North",
            "ASD",
            "quality",
            "0.4 mm, above --max-mean-fd 0.2",
            False,
        ],
        [
            "sub-a",
            None,
            "run-2",
            "North",
            "ASD",
            "quality",
            "0.5 mm, above --max-mean-fd 0.2",
            False,
        ],
        ["sub-b", None, "run-1", "North", "control", "quality", "above --max-mean-fd 0.2", False],
        ["sub-c", None, None, "North", None, "unlike-training", "It is noise.", False],
        ["sub-0001", None, "run-2", "North", "ASD", "failed", "Cut short.", True],
    ]
    assert (
        "3 participants were excluded: 2 for head motion (1 ASD, 1 control) and 1 whose scans were "
        "unlike the others."
    ) in text(results, exclusions=pd.DataFrame(rows, columns=EXCLUSION_COLUMNS))


def test_families_are_named_only_where_people_are_related(results):
    related = results.samples.copy()
    related.loc[1, "family"] = related.loc[0, "family"]
    assert "bootstrap over families" in text(results, samples=related)
    assert "famil" not in text(results, evaluation={"families": True})
    copies = [
        [f"sub-000{n}", None, None, "North", "ASD", "duplicate", "Same.", True] for n in (0, 1)
    ]
    exclusions = pd.DataFrame(copies, columns=EXCLUSION_COLUMNS)
    said = text(results, samples=related, exclusions=exclusions)
    assert "famil" not in said
    assert "2 participants shared a scan" in said


def test_the_datasets_credit_is_given_word_for_word(results):
    assert describe(changed(results, credits=("Thank our funder.",))).credits == [
        "Thank our funder."
    ]


@pytest.mark.parametrize("how", ["packaged", "started_from", "reference"])
def test_any_use_of_the_packaged_model_credits_abide_with_its_terms(results, how):
    changes = {"model": {how: "abide-asd"}}
    if how == "reference":
        changes = {"predictions": results.predictions | {"abide-asd": results.predictions["idgcn"]}}
    (credit,) = describe(changed(results, **changes)).credits
    assert "Autism Brain Imaging Data Exchange" in credit
    assert "non-commercial" in credit
    assert describe(results).credits == []
