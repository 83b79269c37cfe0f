import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from bids_idgcn.evaluation.confounding import assess_confounding
from bids_idgcn.evaluation.confounds_reference import fit_confounds
from bids_idgcn.evaluation.groups import groups_table
from tests.cohorts import make_samples

GIVEAWAYS = [
    ("sex", "1", "2", "sex"),
    ("sex", "men", "women", "sex"),
    ("sex", "M", None, "sex"),
    ("band", "unfiltered", "0.01-0.1 Hz", "frequency band"),
    ("strategy", "simple", "unknown", "denoising strategy"),
    ("pipeline", "fMRIPrep", "C-PAC", "preprocessing pipeline"),
    ("dataset", "a", "b", "dataset"),
    ("repetition_time", 2.0, 0.8, "repetition time"),
    ("mean_fd", 0.1, np.nan, "head motion"),
    ("handedness", "L", "R", "handedness"),
    ("iq", 110, 90, "iq"),
]


@pytest.mark.parametrize(("column", "control", "case", "words"), GIVEAWAYS)
def test_a_variable_that_is_the_diagnosis_is_named_and_learned(column, control, case, words):
    samples, covariates = make_samples(20, sites=1), ["handedness", "iq"]
    samples[column] = [case if label else control for label in samples["label"]]
    verdict = assess_confounding(samples[:10], None, covariates)
    assert verdict.telling == (column,)
    assert f"from {words} alone (AUC 1.00)" in verdict.reasons[0]
    predict = fit_confounds(samples[:10], samples["label"][:10], np.ones(10), covariates)
    assert roc_auc_score(samples["label"][10:], predict(samples[10:])) == 1


def test_codes_that_are_numbers_need_no_order():
    samples = make_samples(24, sites=1).assign(room=[1, 2, 3, 2] * 6)
    assert assess_confounding(samples, None, ["room"]).telling == ("room",)
    predict = fit_confounds(samples, samples["label"], np.ones(24), ["room"])
    assert roc_auc_score(samples["label"], predict(samples)) == 1


def test_cases_of_middle_age_among_younger_and_older_controls_are_confounded():
    age = np.linspace(6, 60, 90)
    samples = make_samples(90, labels=abs(age - 33) < 12).assign(age=age)
    assert assess_confounding(samples, None).telling == ("age",)


def test_the_verdict_lists_what_it_could_and_could_not_check():
    samples = make_samples(60).assign(sex="M", age=np.arange(60.0), mean_fd=np.nan)
    verdict = assess_confounding(samples, None)
    assert not verdict.confounded
    assert (verdict.available, verdict.constant) == (("site", "age"), ("sex",))
    assert {"mean_fd", "band"} <= set(verdict.unavailable)
    assert not assess_confounding(samples[samples["label"] == 1], None).confounded


def test_confounds_that_rival_the_model_are_named():
    samples = make_samples(300)
    samples["sex"] = np.where(np.arange(300) // 6 % 10 < 4 + 3 * samples["label"], "M", "F")
    headline = pd.DataFrame(
        {"method": ["idgcn", "confounds"], "metric": "auc", "value": 0.65, "ci_low": 0.6}
    )
    (reason,) = assess_confounding(samples, headline).reasons
    assert reason.endswith("The groups differ in: sex.")
    assert not assess_confounding(
        samples, headline.assign(value=[0.9, 0.65], ci_low=[0.8, 0.6])
    ).reasons


def test_the_reference_scores_a_level_or_a_gap_that_training_did_not_have():
    samples = make_samples(30).assign(age=np.arange(30.0), sex="M")
    predict = fit_confounds(samples, samples["label"], np.ones(30))
    assert np.isfinite(predict(samples.assign(site="new", age=np.nan, sex="F"))).all()


def test_the_table_of_groups_counts_each_person_once():
    random = np.random.default_rng(0)
    people = make_samples(60).assign(
        age=random.uniform(6, 30, 60), sex=random.choice(["F", "M"], 60), band="unfiltered"
    )
    table = groups_table(pd.concat([people, people[:20]]))
    assert table["variable"].unique().tolist() == ["site", "age", "sex"]
    age, female = table.query("variable == 'age'").iloc[0], table.query("level == 'F'").iloc[0]
    controls, cases = (own for _, own in people.groupby("label"))
    assert (age.cases_n, age.cases_mean, age.controls_sd, age.p) == pytest.approx(
        (
            30,
            cases["age"].mean(),
            controls["age"].std(),
            stats.mannwhitneyu(cases["age"], controls["age"]).pvalue,
        )
    )
    assert female.cases_mean == pytest.approx((cases["sex"] == "F").mean())
    assert female.p == pytest.approx(
        stats.fisher_exact(pd.crosstab(people["sex"], people["label"])).pvalue
    )


def test_one_group_is_described_without_a_test_and_no_labels_give_no_table():
    people = make_samples(9, labels=np.ones(9)).assign(age=np.arange(9.0))
    assert groups_table(people)["p"].isna().all()
    assert groups_table(people.assign(label=np.nan)) is None


def test_a_few_cases_who_moved_most_are_confounded():
    samples = make_samples(40, labels=np.arange(40) >= 35).assign(mean_fd=np.arange(40) / 100)
    assert "head motion alone (AUC 1.00)" in assess_confounding(samples, None).reasons[0]
