import warnings

import pytest
import torch
from sklearn.linear_model import LogisticRegression

from bids_idgcn.core.errors import UsageError
from bids_idgcn.models import devices
from bids_idgcn.models.devices import choose_device, single_threaded


def test_filters_that_scikit_learn_loses_come_back_without_noise(recwarn):
    before = list(warnings.filters)
    with single_threaded():
        warnings.resetwarnings()  # as two of its jobs do when they overlap
        LogisticRegression().fit([[0], [1]], [0, 1])
        warnings.warn("of interest", stacklevel=1)
    assert warnings.filters == before
    assert [str(found.message) for found in recwarn] == ["of interest"]


@pytest.fixture
def card(monkeypatch):
    """A card whose trial kernel raises what the test puts in the list."""
    errors = []

    def trial(*_, **__):
        raise errors.pop()

    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", trial)
    devices._cuda_obstacle.cache_clear()
    yield errors
    devices._cuda_obstacle.cache_clear()


def test_a_card_on_which_no_kernel_runs_is_tried_once_and_not_chosen(card):
    card.append(RuntimeError("no kernel image is available\nmore"))
    reason = "a trial kernel failed (no kernel image is available)"
    assert choose_device("auto") == (torch.device("cpu"), reason)
    with pytest.raises(UsageError, match=r"--device cuda.*no kernel image"):
        choose_device("cuda")


def test_a_full_card_is_called_full(card):
    card.append(torch.OutOfMemoryError())
    with pytest.raises(UsageError, match="memory is full") as raised:
        choose_device("cuda")
    assert "--gpus" not in str(raised.value)


def test_tf32_is_off_during_the_work_whatever_the_caller_chose():
    torch.set_float32_matmul_precision("high")
    try:
        with single_threaded():
            assert torch.get_float32_matmul_precision() == "highest"
        assert torch.get_float32_matmul_precision() == "high"
    finally:
        torch.set_float32_matmul_precision("highest")
