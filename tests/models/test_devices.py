import warnings

from sklearn.linear_model import LogisticRegression

from bids_idgcn.models.devices import single_threaded


def test_filters_that_scikit_learn_loses_come_back_without_noise(recwarn):
    before = list(warnings.filters)
    with single_threaded():
        warnings.resetwarnings()  # as two of its jobs do when they overlap
        LogisticRegression().fit([[0], [1]], [0, 1])
        warnings.warn("of interest", stacklevel=1)
    assert warnings.filters == before
    assert [str(found.message) for found in recwarn] == ["of interest"]
