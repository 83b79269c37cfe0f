import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bids_idgcn.core.errors import DataError
from bids_idgcn.core.settings import EvaluationSettings
from bids_idgcn.evaluation.permutations import p_values, shuffles
from bids_idgcn.evaluation.splits import check_folds, fold_splits, half_splits
from tests.cohorts import make_samples


def tangled(seed):
    """Relatives, and people with several visits, some at another site."""
    random = np.random.default_rng(seed)
    people = make_samples(90).assign(family=random.integers(60, size=90).astype(str))
    again = people.sample(25, random_state=seed).assign(session_id="ses-2")
    again.loc[again.index[:5], "site"] = "site0"
    return pd.concat([people, again], ignore_index=True)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from(["kfold", "leave-site-out"]), st.integers(2, 6))
def test_no_person_or_family_is_on_both_sides(seed, cv, folds):
    samples = tangled(seed)
    splits = fold_splits(samples, EvaluationSettings(cv=cv, folds=folds), seed)
    for split in splits:
        assert not set(samples["family"][split.train]) & set(samples["family"][split.test])
    assert sorted(np.concatenate([split.test for split in splits])) == list(samples.index)
    first, second, *_ = half_splits(samples, seed)
    assert not set(samples["family"][first.train]) & set(samples["family"][second.train])


def test_folds_are_stratified_and_repeats_differ():
    samples = make_samples(103)
    splits = fold_splits(samples, EvaluationSettings(repeats=2), 0)
    counts = pd.crosstab([samples["site"], samples["label"]], splits[0].parts)
    assert (counts.max(axis=1) - counts.min(axis=1)).max() == 1
    assert (splits[0].parts != splits[5].parts).mean() > 0.5
    backwards = fold_splits(samples[::-1], EvaluationSettings(), 0)
    np.testing.assert_array_equal(backwards[0].parts[::-1], splits[0].parts)


def test_impossible_splits_are_named():
    with pytest.raises(DataError, match=r"5 folds need at least 5 unrelated controls.*are 4"):
        fold_splits(make_samples(8, sites=1), EvaluationSettings(), 0)
    with pytest.raises(DataError, match="two sites"):
        fold_splits(make_samples(20, sites=1), EvaluationSettings(cv="leave-site-out"), 0)
    with pytest.raises(DataError, match="leaves 0 unrelated controls"):
        fold_splits(make_samples(20), EvaluationSettings(), 0, np.ones((20, 1), int))
    with pytest.raises(DataError, match="one person at a time"):
        check_folds(make_samples(20), np.arange(20)[:, None])
    twins = make_samples(20).replace({"family": {"sub-00001": "sub-00000"}})
    with pytest.raises(DataError, match=r"relatives.*sub-00000, sub-00001"):
        check_folds(twins, np.arange(20)[:, None] % 2)


def test_shuffling_keeps_labels_within_site_fold_and_person():
    samples = pd.concat([make_samples(120), make_samples(30)], ignore_index=True)
    parts = fold_splits(samples, EvaluationSettings(), 0)[0].parts
    shuffled = samples.assign(label=shuffles(samples, parts, 1, 1)[0])
    assert (shuffled["label"] != samples["label"]).mean() > 0.25
    assert shuffled.groupby("participant_id")["label"].nunique().max() == 1
    before, after = (t.groupby(["site", parts])["label"].sum() for t in (samples, shuffled))
    assert before.equals(after)


def test_discordant_siblings_are_shuffled_too():
    samples = make_samples(40, sites=1).assign(family=(np.arange(40) // 2).astype(str))
    shuffled = shuffles(samples, np.zeros(40, int), 0, 1)[0]
    assert (shuffled.reshape(20, 2).sum(axis=1) == 1).all()
    assert (shuffled != samples["label"]).any()


def test_p_counts_the_real_outcome_and_ties():
    assert p_values(np.array([5, 2, 0.0]), np.array([1, 2, 3.0])).tolist() == [0.25, 0.75, 1]


def test_families_trade_labels_as_wholes_whatever_the_order_of_the_rows():
    samples = tangled(0).assign(site="one")
    anywhere = np.zeros(len(samples), int)

    def make_ups(labels):
        people = samples.assign(label=labels).groupby(["family", "participant_id"])["label"]
        return sorted(map(sorted, people.agg(tuple).groupby("family").agg(list)))

    for shuffled in shuffles(samples, anywhere, 0, 5):
        assert make_ups(shuffled) == make_ups(samples["label"])
        assert (shuffled != samples["label"]).mean() > 0.2
    forwards, backwards = (shuffles(own, anywhere, 0, 1)[0] for own in (samples, samples[::-1]))
    np.testing.assert_array_equal(forwards, backwards[::-1])
